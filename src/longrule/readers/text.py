"""The one place that decodes users' files, whichever program saved them."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from longrule.core.errors import UsageError, first_line

MAX_BYTES = 2**30
"""After decompression. The largest real corpus is 61 MB."""
MAX_NESTING = 100

_SAMPLE = 2**16
_PIECE = 2**25
_OBJECT_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
# No JSON value holds these, so they stand between two rows.
_ROW_SEAMS = (b"}\n{", b"}\r\n{", b"}\n\n{", b"}\r\n\r\n{")
# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_FORMATS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "a rich-text document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_FENCE = re.compile(r"\s*```\w* *\n")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_DECLARATION = re.compile(
    rb"""(?:<meta[^>]*charset|<\?xml[^>]*encoding|\#[^\n]*coding)\s*[=:]\s*["']?([\w-]+)""", re.IGNORECASE
)
# As browsers read these names.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_LATIN_ENCODINGS = ("cp1252", "cp1250", "mac_roman")
# What text looks like when read in the wrong one of those.
_GARBLED = re.compile(
    r"[^\x00-\x7f]{4}"  # a word with no plain letter
    r"|[a-z][À-ÖØ-ÞĂĄĆČĎĐĘĚĹĽŁŃŇŐŒŔŘŚŞŠŢŤŮŰŸŹŻŽ]"  # a capital after a small letter
    r"|[A-Za-z][ƒ‡‰\u02c6-\u02dd\u2039\u203a¡-¬¯-³¶\xb8¹¼-¿][a-z]"  # a symbol inside a word
    r"|[øè][áéíì]|ì[a-z]"  # Czech, read as Western
)

Warn = Callable[[str], None] | None
"""Told which encoding was guessed, if one was."""


class NotTextError(UsageError):
    """The file is binary, so a reader of whole folders may skip it."""


def read_text(path: Path, most: int | None = None) -> str:
    """The file's text, without a byte-order mark and with `\\n` line ends. `most` lowers the limit in bytes."""
    raw = read_bytes(path, most and most + 1)
    if most and len(raw) > most:
        raise UsageError(f"{path} is over the limit of {most:,} bytes. Check that it is the right file.")
    return _clean(_decode(raw, path))


def read_pieces(path: Path, warn: Warn = None) -> Iterator[tuple[int, str]]:
    """As `read_text`, but long UTF-8 JSONL comes in pieces of whole rows, each with the number of its first line.

    The limit in bytes then holds for a piece: lm-eval's log of one task can pass it.
    """
    with _opened(path) as stream:
        chunks, line, in_pieces = [stream.read(_PIECE)], 1, False
        if not (is_json := _OBJECT_START.match(chunks[0], 0, _SAMPLE)):
            _check_size(path.stat().st_size, path)
        while more := stream.read(_PIECE):
            if is_json and (end := 1 + max(map(chunks[-1].rfind, _ROW_SEAMS))):
                raw = b"".join([*chunks[:-1], chunks[-1][:end]])
                yield line, _utf8_piece(raw, path, line)
                chunks, line, in_pieces = [chunks[-1][end:]], line + raw.count(b"\n"), True
            chunks.append(more)
            _check_size(sum(map(len, chunks)), path)
    raw = b"".join(chunks)
    del chunks
    yield line, _utf8_piece(raw, path, line) if in_pieces else _clean(_decode(raw, path, warn))


def _utf8_piece(raw: bytes, path: Path, line: int) -> str:
    try:
        return _clean(raw.decode())
    except UnicodeDecodeError as error:
        raise _broken_character(path, "utf-8", line + raw.count(b"\n", 0, error.start)) from None


def _broken_character(path: Path, encoding: str, line: int) -> UsageError:
    return UsageError(
        f"{path} is {encoding.upper()} with a broken character on line {line}. "
        "Correct that line and save the file as UTF-8."
    )


def read_start(path: Path, limit: int, warn: Warn = None) -> tuple[str, bool]:
    """As `read_text`, for the lines in the first `limit` bytes; and whether that is the whole file."""
    raw = read_bytes(path, _SAMPLE + 1)
    if len(raw) > _SAMPLE:
        # A large binary file shows itself before the rest is read.
        _decode(raw, path, whole=False)
        raw = read_bytes(path, limit + 1)
    whole = len(raw) <= limit
    text = _clean(_decode(raw, path, warn, whole=whole))
    return text if whole else text[: text.rfind("\n") + 1] or text, whole


def unfenced(text: str) -> str:
    """Text pasted from a chat comes inside a Markdown fence. The lines keep their numbers."""
    opening = _FENCE.match(text)
    if opening and (inside := text[opening.end() :].rstrip()).endswith("\n```"):
        return "\n" * opening[0].count("\n") + inside.removesuffix("```")
    return text


def _clean(text: str) -> str:
    # DOS tools end a file with Ctrl-Z, and fixed-width exports leave stray zero bytes.
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "")
    # On Windows, a program that writes CRLF in text mode doubles the CR.
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text


def read_json(path: Path) -> Any:
    text = read_text(path)
    too_deep = UsageError(
        f"{path} is nested over {MAX_NESTING} levels deep. Check that it is the right file."
    )
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. {json_fix(text, error)}"
        ) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise UsageError(f"{path} holds a number with too many digits. Put it in quotes.") from None
    if nests_too_deep(value):
        raise too_deep
    return value


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's bytes, or the first `limit` of them, decompressed if it is gzip."""
    with _opened(path) as stream:
        if limit is not None:
            return stream.read(limit)
        _check_size(path.stat().st_size, path)
        chunks, size = [], 0
        while chunk := stream.read(2**22):
            _check_size(size := size + len(chunk), path)
            chunks.append(chunk)
        return b"".join(chunks)


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Use a part of it.")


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


def _decode(raw: bytes, path: Path, warn: Warn = None, *, whole: bool = True) -> str:
    """Unless `whole`, the bytes may end inside a character."""
    for magic, kind in _FORMATS.items():
        if raw.startswith(magic):
            raise NotTextError(f"{path} is {kind}, not plain text. Export its text as UTF-8.")
    encoding = next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None)
    encoding = encoding or _wide_encoding(raw) or ("iso2022_jp_ext" if _is_jis(raw) else "utf-8")
    guess = None
    try:
        text: str | None = codecs.getincrementaldecoder(encoding)().decode(raw, final=whole)
    except UnicodeDecodeError as error:
        if encoding != "utf-8" or _mostly_utf8(raw):
            line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
            raise _broken_character(path, encoding, line) from None
        text, guess = _decode_legacy(raw if whole else raw[: raw.rfind(b"\n") + 1] or raw)
    if text is None or _is_binary(text):
        raise NotTextError(f"{path} is binary, not text. If it does hold text, save it as UTF-8.")
    if guess and warn:
        warn(
            f"{path} is not UTF-8, so it was read as {guess}, which is a guess. To be sure, save it as UTF-8."
        )
    return text


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE]
    return len(_CONTROL.findall(sample)) > 1 + len(sample) // 100


def _wide_encoding(raw: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark: the reading in which the zero bytes belong to ASCII characters."""
    sample = raw[:_SAMPLE]
    # In these encodings each space brings a zero byte, so far more spaces mean 8-bit text.
    zeros = sample.count(0)
    if not zeros or sample.count(b" ") > max(2 * zeros, len(sample) // 20):
        return None
    plain: dict[str, int] = {}
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(sample)
        except UnicodeDecodeError:
            continue
        if not _is_binary(text) and (count := len(re.findall(r"[\t-\r -~]", text))):
            plain[encoding] = count
    return max(plain, key=plain.__getitem__, default=None)


def _is_jis(raw: bytes) -> bool:
    """This Japanese encoding uses only ASCII's bytes, so it would pass for UTF-8."""
    return b"\x1b$B" in raw[:_SAMPLE] and raw.isascii()


def _declared(raw: bytes) -> str | None:
    """The text in the encoding that a web page or a source file names for itself."""
    if not (match := _DECLARATION.search(raw[:2048])):
        return None
    with suppress(LookupError, ValueError):
        name = codecs.lookup(match[1].decode()).name
        if not name.startswith("utf"):
            return raw.decode(_SUPERSETS.get(name, name))
    return None


def _mostly_utf8(raw: bytes) -> bool:
    """Reading such a file in a legacy encoding would garble all its good characters."""
    text = raw.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken


def _decode_legacy(raw: bytes) -> tuple[str | None, str | None]:
    """The text, and its encoding if that was guessed."""
    if _is_binary(raw[:_SAMPLE].decode("latin-1")):
        return None, None
    if text := _declared(raw):
        return text, None
    # Only the lines with other bytes than ASCII tell encodings apart.
    sample = b"\n".join(line for line in raw.splitlines() if not line.isascii())
    # Detectors mistake lightly accented text for rarer code pages, so the common ones go first.
    for encoding in _LATIN_ENCODINGS:
        with suppress(UnicodeDecodeError):
            if _is_plausible(sample[:_SAMPLE].decode(encoding)):
                return raw.decode(encoding), encoding
    best = from_bytes(sample, preemptive_behaviour=False).best()
    with suppress(UnicodeDecodeError):
        if best:
            return raw.decode(best.encoding), best.encoding
    return None, None


def _is_plausible(text: str) -> bool:
    accented = len(text) - len(text.encode("ascii", "ignore"))
    return accented <= 2 + len(text) // 3 and len(_GARBLED.findall(text)) <= accented // 50


def json_fix(text: str, error: json.JSONDecodeError) -> str:
    start = text.lstrip()[:40]
    if not start:
        return "The file is empty. Copy it again."
    if start.startswith("version https://git-lfs"):
        return "It is a Git LFS pointer. Run `git lfs pull`."
    if start.startswith("<"):
        return "It looks like a web page. Download the raw file."
    rest = text[error.pos : error.pos + 3]
    if rest.startswith(("//", "/*", "#", "```")):
        return "JSON allows no comments or Markdown fences. Remove them."
    if rest.startswith(("]", "}")) and text[: error.pos].rstrip().endswith(","):
        return "Remove the comma before it."
    if rest.startswith(("'", "\u201c", "\u201d")):
        return 'JSON needs straight double quotes: ".'
    if error.msg == "Extra data":
        return "It must hold one JSON value, not one a line."
    return "Correct it there, or copy the file again if it was cut short."


def nests_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    return bool(level)
