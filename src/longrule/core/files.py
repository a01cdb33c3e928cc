"""Writing files so that a crash or a full disk leaves the old one whole."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from longrule.core.errors import LongruleError, first_line


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write to `path` into an error that names the fix."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise LongruleError(
                f"The disk is full, so {path} could not be written. All that was saved before is intact: "
                "free some space and repeat the command."
            ) from error
        raise LongruleError(
            f"{path} could not be written: {error.strerror or first_line(error)}. Choose another place with --out."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "replace"))
