import errno
import multiprocessing
import os

import httpx
import pytest
from corpora.samples import ESSAYS, FILES, corpora, write
from filelock import FileLock

from longrule.core.errors import LongruleError
from longrule.core.options import DataOptions
from longrule.corpora import Corpora, download


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def left_in(cache):
    return [path.name for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize("first", ["dead", "wrong", "long", "short", "cut", "silent"])
def test_a_bad_first_mirror_is_passed_over_and_not_asked_again(mirrors, monkeypatch, first):
    if first == "silent":
        monkeypatch.setattr(download, "TIMEOUT", httpx.Timeout(1))
    requests = mirrors(first, "good")
    essays = corpora().essays()
    assert (essays.pieces, essays.source.origin, essays.source.note) == ((ESSAYS,), "official", "")
    assert [request.split("/")[1] for request in requests] == [first, "good", "good", "good"]


def test_a_redirect_is_followed(mirrors):
    mirrors("moved")
    assert corpora().qa("squad").source.origin == "official"


def test_when_all_mirrors_fail_each_cause_is_named_and_nothing_is_kept(mirrors, cache):
    mirrors("dead", "wrong", "long", "short")
    with pytest.raises(LongruleError) as caught:
        corpora().qa("squad")
    for words in ("HTTP 404", "checksum", "more than", "sent 5 bytes", "LONGRULE_DATA", "--corpus builtin"):
        assert words in str(caught.value)
    assert left_in(cache) == []


def test_a_trickling_mirror_is_given_up(mirrors, monkeypatch):
    monkeypatch.setattr(download, "GRACE_SECONDS", 0.1)
    mirrors("slow")
    with pytest.raises(LongruleError, match="slower than"):
        corpora().qa("squad")


def test_a_warm_cache_makes_no_request_and_takes_no_lock(mirrors, monkeypatch):
    requests = mirrors("good")
    first = corpora().essays(), corpora().qa("hotpotqa")
    requests.clear()
    monkeypatch.delattr(download, "FileLock")
    assert (corpora().essays(), corpora().qa("hotpotqa")) == first
    assert requests == []


def test_only_a_damaged_cache_file_is_fetched_again(mirrors, cache):
    requests = mirrors("good")
    junk = {"essays/b.txt": b"Second essaY.\n", "essays/.b.txt.part": b"x" * 99, "essays/extra.txt": b"Mine."}
    write(cache, FILES | junk)
    assert corpora().essays().pieces == (ESSAYS,)
    assert requests == ["/good/essays/b.txt"]


def test_a_mirror_with_its_own_bytes_stays_valid_in_the_cache(mirrors):
    requests = mirrors("dead", "padded")
    calls = []
    Corpora(DataOptions(), lambda *call: calls.append(call)).qa("hotpotqa")
    size = len(FILES["hotpotqa.json"]) + 1
    assert calls[-1] == ("hotpotqa", size, size)
    assert corpora().qa("hotpotqa").source.origin == "official"
    assert len(requests) == 2


def test_progress_counts_the_whole_corpus(mirrors):
    mirrors("good")
    calls = []
    Corpora(DataOptions(), lambda *call: calls.append(call)).essays()
    calls = [call for call in calls if call[0] == "essays"]
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == (("essays", 0, len(ESSAYS)), ("essays", len(ESSAYS), len(ESSAYS)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the child must inherit the injected pins")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_two_processes_download_once(mirrors):
    requests = mirrors("slow")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=lambda: corpora().qa("squad"), daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]
    assert requests == ["/slow/squad.json"]


def test_a_lock_that_is_never_released_ends_in_an_error(mirrors, cache, monkeypatch):
    mirrors("good")
    monkeypatch.setattr(download, "LOCK_SECONDS", 0.1)
    cache.mkdir()
    with FileLock(cache / ".squad.lock"), pytest.raises(LongruleError, match="Another process"):
        corpora().qa("squad")


def test_a_full_disk_is_named_and_blames_no_mirror(mirrors, cache, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    requests = mirrors("good", "good")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LongruleError, match=r"No space left.*LONGRULE_CACHE"):
        corpora().qa("squad")
    assert (len(requests), left_in(cache)) == (1, [])


def test_a_cache_that_cannot_be_made_is_named(mirrors, cache):
    mirrors("good")
    cache.write_text("a file in the way")
    with pytest.raises(LongruleError, match=r"Cannot save whole essays.*LONGRULE_CACHE"):
        corpora().essays()
