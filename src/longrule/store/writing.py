"""The one writer of a run folder."""

import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from longrule.core.errors import LongruleError, UsageError
from longrule.core.files import write_text, writing
from longrule.core.records import Manifest, Record
from longrule.readers.text import read_text
from longrule.store.reading import MANIFEST, RECORDS, is_run, was_resaved

_SYNC_SECONDS = 1.0
_LONGEST_LINE = 2**24


class RunWriter:
    """Holds the folder's lock, which the system frees however the process ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / RECORDS
        self._synced = 0.0

    def __enter__(self) -> Self:
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder} is a file. Give --out a folder.")
        with ExitStack() as stack, writing(self._path):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.folder / ".lock", timeout=0))
            except Timeout:
                raise LongruleError(
                    f"Another longrule process is writing to {self.folder}. Wait for it, or choose another --out."
                ) from None
            if self._path.exists() and self._path.stat().st_size:
                self._mend()
            self._file = stack.enter_context(self._path.open("ab", buffering=0))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack, suppress(OSError):
            os.fsync(self._file.fileno())

    def _mend(self) -> None:
        """Make the file end with a whole line, in the encoding that we append."""
        if not is_run(self.folder):
            raise UsageError(
                f"{self.folder} has {RECORDS} but no {MANIFEST}. Restore it, or choose another --out."
            )
        if was_resaved(self._path):
            write_text(self._path, read_text(self._path))
        with self._path.open("rb+") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _LONGEST_LINE))
            if last := file.read().rpartition(b"\n")[2]:
                try:
                    Record.model_validate_json(last)
                    file.write(b"\n")
                except ValidationError:
                    file.truncate(size - len(last))

    def save(self, manifest: Manifest) -> None:
        write_text(self.folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")

    def append(self, record: Record) -> None:
        line = memoryview(record.model_dump_json(exclude_defaults=True).encode() + b"\n")
        with writing(self._path):
            while line:
                line = line[self._file.write(line) :]
            # Unbuffered writes survive kill -9; this bounds what a power cut can take.
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def sync(self) -> None:
        with writing(self._path):
            os.fsync(self._file.fileno())

    def clear(self) -> None:
        """Forget the attempts of a set-up that never gave a reply."""
        with writing(self._path):
            self._file.truncate(0)
