import pytest
from corpora.samples import FILES, corpora, write

from longrule.corpora import prepare


def test_a_prepared_folder_serves_a_run_offline(mirrors, tmp_path):
    requests = mirrors("good")
    statuses = prepare(tmp_path / "new" / "data", check_only=False)
    assert [(status.ok, status.origin, status.detail) for status in statuses] == [
        (True, "official", "3 files, 5 words"),
        (True, "official", "2 questions, 2 documents"),
        (True, "official", "1 question, 3 documents"),
    ]
    requests.clear()
    assert corpora(data_dir=tmp_path / "new" / "data").qa("squad").source.sha256 == statuses[1].sha256
    assert requests == []


@pytest.mark.parametrize("folder", [None, "data"])
def test_checking_neither_asks_nor_writes(mirrors, tmp_path, folder):
    requests = mirrors("good")
    statuses = prepare(folder and tmp_path / folder, check_only=True)
    assert all(not status.ok and "longrule data" in status.detail for status in statuses)
    assert (requests, list(tmp_path.iterdir())) == ([], [])


def test_a_users_files_are_kept_and_one_failure_hides_nothing(mirrors, tmp_path, monkeypatch):
    requests = mirrors("good")
    mine = {"PaulGrahamEssays.json": b'{"text": "Mine."}', "squad.json": b"{broken"}
    monkeypatch.setenv("LONGRULE_DATA", str(write(tmp_path / "data", mine)))
    essays, squad, hotpotqa = prepare(None, check_only=False)
    assert (essays.origin, squad.ok, hotpotqa.origin) == ("copy", False, "official")
    assert "line 1: not valid JSON at column 2" in squad.detail
    assert requests == ["/good/hotpotqa.json"]
    assert {name: (tmp_path / "data" / name).read_bytes() for name in mine} == mine


def test_an_interrupted_fetch_fails_the_check_and_is_completed(mirrors, tmp_path):
    mirrors("good")
    write(tmp_path, {"essays/a.txt": FILES["essays/a.txt"]})
    assert "lacks 2" in corpora(data_dir=tmp_path).essays().source.note
    assert "lacks 2 of the 3" in prepare(tmp_path, check_only=True)[0].detail
    assert prepare(tmp_path, check_only=False, names=["essays"])[0].origin == "official"


def test_a_damaged_cache_is_reported_then_repaired(mirrors, tmp_path):
    mirrors("good")
    write(tmp_path / "cache", FILES | {"squad.json": b"{}"})
    assert "damaged" in prepare(None, check_only=True)[1].detail
    assert all(status.ok for status in prepare(None, check_only=False))
