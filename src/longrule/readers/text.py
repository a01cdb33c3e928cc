"""The one place that decodes users' files, whichever program saved them."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import chardet

from longrule.core.errors import UsageError, first_line

MAX_BYTES = 2**30
"""After decompression. The largest real corpus is 61 MB."""

_PIECE = 2**25
_WHOLE_ROW = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{ *".*\}\s*\n')
_FENCE = re.compile(r"\s*```\w* *\n")
_ERA = chardet.EncodingEra
# Without the rare code pages, for which a short text with one accent would be mistaken.
_CANDIDATES: dict[str, Any] = {
    "encoding_era": _ERA.MODERN_WEB | _ERA.LEGACY_ISO | _ERA.LEGACY_MAC,
    "exclude_encodings": ["mac-latin2", "mac-iceland", "mac-turkish"],
}

Warn = Callable[[str], None] | None
"""Told which encoding was guessed, if one was."""


class NotTextError(UsageError):
    """The file is binary, so a reader of whole folders may skip it."""


def line_error(path: Path, line: int, problem: str) -> UsageError:
    return UsageError(f"{path}, line {line}: {problem}")


def read_text(path: Path, most: int | None = None) -> str:
    """The file's text, without a byte-order mark and with `\\n` line ends. `most` lowers the limit in bytes."""
    return _decode(read_bytes(path, most), path, None)


def read_start(path: Path, size: int, warn: Warn = None) -> tuple[str, bool]:
    """As `read_text`, for the lines in the first `size` bytes; and whether that is the whole file."""
    with _opened(path) as stream:
        raw, whole = stream.read(size), not stream.read(1)
    text = _decode(raw, path, warn, "strict" if whole else "ignore")
    return text if whole else text[: text.rfind("\n") + 1] or text, whole


def read_pieces(path: Path, warn: Warn = None) -> Iterator[tuple[int, str]]:
    """As `read_text`, but JSONL comes in pieces of whole rows, each with the number of its first line.

    The limit in bytes then holds for a piece: lm-eval's log of one task can pass it.
    """
    with _opened(path) as stream:
        raw, line = stream.read(_PIECE), 1
        if not _WHOLE_ROW.match(raw):
            yield line, _decode(_rest(stream, raw, MAX_BYTES, path), path, warn)
            return
        while raw := raw + stream.readline(MAX_BYTES):
            _check_size(len(raw), MAX_BYTES, path)
            yield line, _decode(raw, path, warn, first=line)
            raw, line = stream.read(_PIECE), line + raw.count(b"\n")


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Decompressed, if the file is gzip."""
    with _opened(path) as stream:
        return _rest(stream, b"", most or MAX_BYTES, path)


def starts_with(path: Path, mark: bytes) -> bool:
    with _opened(path) as stream:
        return stream.read(len(mark)) == mark


def unfenced(text: str) -> str:
    """Text pasted from a chat comes inside a Markdown fence. The lines keep their numbers."""
    opening = _FENCE.match(text)
    if opening and (inside := text[opening.end() :].rstrip()).endswith("\n```"):
        return "\n" * opening[0].count("\n") + inside.removesuffix("```")
    return text


def _rest(stream: BufferedIOBase, start: bytes, most: int, path: Path) -> bytes:
    _check_size(path.stat().st_size, most, path)
    raw = bytearray(start)
    while more := stream.read(2**22):
        raw += more
        _check_size(len(raw), most, path)
    return bytes(raw)


def _check_size(size: int, most: int, path: Path) -> None:
    if size > most:
        raise UsageError(f"{path} is over the limit of {most:,} bytes. Check the path, or use a part of it.")


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is a damaged gzip file: {first_line(error)}. Copy it again.") from None
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a folder. Name a file.") from None
    except OSError as error:
        cause = error.strerror or first_line(error)
        raise UsageError(f"{path} cannot be read: {cause}. Check the path and its permissions.") from None


def _decode(raw: bytes, path: Path, warn: Warn, errors: str = "strict", first: int = 1) -> str:
    found = chardet.detect(raw, max_bytes=len(raw) or 1, prefer_superset=True, **_CANDIDATES)["encoding"]
    # chardet names no encoding for a coloured log, or for text that starts like a binary format, as "BMW" does.
    encoding = found or "utf-8"
    binary = NotTextError(f"{path} is binary, not plain text. Export its text as UTF-8.")
    if raw.startswith((b"%PDF-", b"{\\rtf")) or (not found and b"\0" in raw):
        raise binary
    try:
        text = raw.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = first + raw[: error.start].decode(encoding, "replace").count("\n")
        broken = f"{path} has a broken character on line {line}. Correct it, and save the file as UTF-8."
        raise UsageError(broken) if found else binary from None
    if warn and not encoding.lower().startswith("utf") and not raw.isascii():
        warn(
            f"{path} is not UTF-8, so it was read as {encoding}, which is a guess. To be sure, save it as UTF-8."
        )
    # DOS tools end a file with Ctrl-Z, and fixed-width exports leave stray zero bytes.
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "")
    # On Windows, a program that writes CRLF in text mode doubles the CR.
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text
