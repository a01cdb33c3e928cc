import gzip
import json

import pytest
from corpora.samples import ESSAYS, FILES, corpora, write

from longrule.core.errors import UsageError
from longrule.corpora.pins import FEW_ESSAYS_SHA256, PINS

REAL_PINS = dict(PINS)


def test_files_created_in_reverse_order_give_the_same_text(tmp_path):
    forward = corpora(data_dir=write(tmp_path / "one", FILES)).essays()
    backward = corpora(data_dir=write(tmp_path / "two", dict(reversed(FILES.items())))).essays()
    assert forward == backward
    assert forward.pieces == (ESSAYS,)


@pytest.mark.parametrize(
    "files",
    [
        {"PaulGrahamEssays.json": {"text": ESSAYS}},
        {"essays/all.txt.gz": gzip.compress(ESSAYS.encode())},
        {"essays/ALL.TXT": (ESSAYS + "\n").replace("\n", "\r\n").encode("utf-16")},
    ],
)
def test_the_same_essays_saved_another_way_are_a_copy_with_the_same_hash(mirrors, tmp_path, files):
    mirrors("good")
    copy = corpora(data_dir=write(tmp_path / "data", files)).essays().source
    assert (copy.origin, copy.sha256) == ("copy", corpora().essays().source.sha256)
    assert "official" in copy.note


def test_stray_files_do_not_spoil_the_official_essays(mirrors, tmp_path):
    mirrors("good")
    stray = dict.fromkeys(["essays/.DS_Store", "essays/._a.txt", "essays/Thumbs.db", "essays/a.txt~"], b"\0")
    assert corpora(data_dir=write(tmp_path, FILES | stray)).essays().source.origin == "official"


def test_two_sets_of_essays_give_a_warning(tmp_path):
    both = corpora(data_dir=write(tmp_path, FILES | {"PaulGrahamEssays.json": {"text": "More."}}))
    assert both.essays().pieces == (ESSAYS,)
    assert "PaulGrahamEssays.json is not used" in both.warnings[0]


@pytest.mark.parametrize(("folder", "problem"), [("", "has no essays"), ("typo", "is not a folder")])
def test_a_data_folder_never_downloads(mirrors, tmp_path, monkeypatch, folder, problem):
    requests = mirrors("good")
    monkeypatch.setenv("LONGRULE_DATA", str(tmp_path / folder))
    with pytest.raises(UsageError, match=problem):
        corpora().essays()
    assert requests == []


def test_the_flag_beats_the_variable_and_a_corpus_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGRULE_DATA", str(tmp_path / "typo"))
    loaded = corpora(data_dir=write(tmp_path, FILES))
    assert loaded.essays() is loaded.essays()
    assert loaded.qa("squad") is loaded.qa("squad")


def test_the_builtin_corpus_needs_no_files():
    builtin, names = corpora(corpus="builtin"), ["essays", "squad", "hotpotqa"]
    sources = [builtin.essays().source, builtin.qa("squad").source, builtin.qa("hotpotqa").source]
    assert [(source.name, source.origin) for source in sources] == [(name, "builtin") for name in names]


def test_the_real_essays_are_official(shared):
    source = corpora(data_dir=shared / "data").essays().source
    assert (source.origin, source.sha256) == ("official", FEW_ESSAYS_SHA256)


def test_the_pins_agree_with_their_sources(shared):
    manifest = json.loads((shared / "data" / "essays.manifest.json").read_text())
    first = [pin.mirrors[1] for pin in REAL_PINS["essays"]]
    assert [(m.url, m.size, m.sha256) for m in first] == [
        (e["url"], e["size"], e["sha256"]) for e in manifest
    ]
    sources = (shared / "data" / "SOURCES.md").read_text()
    for mirror in REAL_PINS["squad"][0].mirrors[1:] + REAL_PINS["hotpotqa"][0].mirrors[1:]:
        assert mirror.url in sources and f"{mirror.size:,}" in sources and mirror.sha256 in sources
