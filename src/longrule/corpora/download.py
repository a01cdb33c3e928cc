"""Fetch pinned files, so that each is either whole and checked or absent."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from longrule.core.errors import LongruleError, first_line
from longrule.corpora.package import MirrorError, packed
from longrule.corpora.pins import PACKAGE, PINS, Mirror, Pin

Progress = Callable[[str, int, int], None]
"""Takes the corpus name, the bytes done and the bytes in all."""

TIMEOUT = httpx.Timeout(30, connect=10)
GRACE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 10_000
"""After the grace period, a mirror that trickles more slowly than this is given up."""
LOCK_SECONDS = 3600.0

_WAYS_OUT = "set LONGRULE_DATA to a folder that holds the corpora, or use --corpus builtin"


class DownloadError(LongruleError):
    """No mirror delivered."""


def is_intact(path: Path, pin: Pin) -> bool:
    """Whether the file has the official bytes."""
    try:
        if not path.is_file() or path.stat().st_size not in {mirror.size for mirror in pin.mirrors}:
            return False
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return False
    return any(digest == mirror.sha256 for mirror in pin.mirrors)


def fetch(name: str, folder: Path, *, repair: bool, progress: Progress | None = None) -> None:
    """Download the corpus's absent files into the folder and, with `repair`, its damaged ones."""

    def wanted() -> list[Pin]:
        if repair:
            return [pin for pin in PINS[name] if not is_intact(folder / pin.path, pin)]
        return [pin for pin in PINS[name] if not os.path.lexists(folder / pin.path)]

    # Checked before locking, so that a warm cache may be read-only.
    if not wanted():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f".{name}.lock", timeout=LOCK_SECONDS):
            # Another process may have done the work while this one waited.
            _fetch_all(name, wanted(), folder, progress or (lambda *_: None))
    except Timeout:
        raise LongruleError(
            f"Another process is still downloading {name} into {folder}. Let it finish or stop it."
        ) from None
    except OSError as error:
        raise LongruleError(
            f"Cannot save {name} in {folder}: {error.strerror or first_line(error)}. "
            "Make room or allow writing there, or choose another folder with "
            f"{'LONGRULE_CACHE' if repair else '--data-dir'}."
        ) from None


def fetch_essays(folder: Path, *, repair: bool, progress: Progress | None = None) -> str:
    """NVIDIA's whole file, or else the 49 that have other mirrors. Returns the name of their pins."""
    try:
        fetch("whole essays", folder, repair=repair, progress=progress)
    except DownloadError:
        fetch("essays", folder, repair=repair, progress=progress)
        return "essays"
    return "whole essays"


def _fetch_all(name: str, pins: Sequence[Pin], folder: Path, progress: Progress) -> None:
    done, total = 0, sum(pin.mirrors[0].size for pin in pins)
    failures: Counter[int] = Counter()

    def report(size: int, expected: int) -> None:
        # A later mirror's file may differ in size from the first one's.
        progress(name, done + size, total + expected - pin.mirrors[0].size)

    with _client(name) as client:
        for pin in pins:
            causes = []
            # A dead host goes to the back, or each of 49 essays would wait for its time-out.
            for rank, mirror in sorted(enumerate(pin.mirrors), key=lambda item: failures[item[0]]):
                try:
                    with closing(_chunks(client, mirror, pin)) as chunks:
                        _save(chunks, mirror, folder / pin.path, report)
                    break
                except MirrorError as error:
                    failures[rank] += 1
                    causes.append(f"\n  {mirror.url}: {error}")
            else:
                raise DownloadError(
                    f"Could not download {pin.path}:{''.join(causes)}\nTry again later, {_WAYS_OUT}."
                )
            done += pin.mirrors[0].size


def _client(name: str) -> httpx.Client:
    try:
        return httpx.Client(timeout=TIMEOUT, follow_redirects=True)
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise LongruleError(
            f"Could not download {name}: {first_line(error)}. "
            f"Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE, {_WAYS_OUT}."
        ) from None


def _save(chunks: Iterable[bytes], mirror: Mirror, path: Path, report: Callable[[int, int], None]) -> None:
    path.parent.mkdir(exist_ok=True)
    # The lock makes a fixed name safe, and what a killed process left is then overwritten.
    part = path.with_name(f".{path.name}.part")
    try:
        with part.open("wb") as file:
            _receive(chunks, mirror, file.write, report)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _chunks(client: httpx.Client, mirror: Mirror, pin: Pin) -> Generator[bytes, None, None]:
    if mirror.url == PACKAGE:
        yield packed(pin.path)
        return
    size, start = 0, time.monotonic()
    try:
        with client.stream("GET", mirror.url) as response:
            if response.status_code != 200:
                raise MirrorError(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                size += len(chunk)
                if time.monotonic() - start > GRACE_SECONDS + size / SLOWEST_BYTES_PER_SECOND:
                    raise MirrorError(f"slower than {SLOWEST_BYTES_PER_SECOND:,} bytes a second")
                yield chunk
    except httpx.TimeoutException:
        raise MirrorError("timed out") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise MirrorError(first_line(error)) from None


def _receive(
    chunks: Iterable[bytes], mirror: Mirror, write: Callable[[bytes], int], report: Callable[[int, int], None]
) -> None:
    digest, size = hashlib.sha256(), 0
    report(0, mirror.size)
    for chunk in chunks:
        if (size := size + len(chunk)) > mirror.size:
            raise MirrorError(f"sent more than the expected {mirror.size:,} bytes")
        digest.update(chunk)
        write(chunk)
        report(size, mirror.size)
    if size != mirror.size:
        raise MirrorError(f"sent {size:,} bytes, not the expected {mirror.size:,}")
    if digest.hexdigest() != mirror.sha256:
        raise MirrorError(f"wrong checksum (sha256 {digest.hexdigest()[:12]}, not {mirror.sha256[:12]})")
