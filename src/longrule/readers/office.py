"""Word files and Excel workbooks are zip archives of XML. They are unpacked here, within a limit."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from longrule.core.errors import UsageError, first_line
from longrule.readers.text import NotTextError, starts_with

MOST_UNPACKED = 2**25
"""Of XML. Pictures are never unpacked, and do not count."""
EXTRA = "needs an extra: pip install '.[documents]' in a clone."

Kind = Literal["Word file", "workbook"]
_FOLDERS: dict[str, Kind] = {"word/": "Word file", "xl/": "workbook"}
_SUFFIXES: dict[str, Kind] = {".docx": "Word file", ".xlsx": "workbook", ".xlsm": "workbook"}
_MOST_PARTS = 10_000
_SIMPLE_FIELD = re.compile(rb"""</?w:fldSimple(?:[^<>"']|"[^<"]*+"|'[^<']*+')*+>""")
"""Round the text of a cross-reference or a date in Word, which mammoth would drop with it."""


def office_kind(path: Path) -> Kind | None:
    """By content, or by name if the archive is too damaged to tell."""
    if not path.is_file():
        return None  # a pipe can be read only once
    if starts_with(path, b"\xd0\xcf\x11\xe0"):
        raise NotTextError(
            f"{path} is an old or password-protected Office file. Save an open copy as .docx or .xlsx."
        )
    if not starts_with(path, b"PK\x03\x04"):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return _SUFFIXES.get(path.suffix.lower())
    return next((kind for start, kind in _FOLDERS.items() if any(n.startswith(start) for n in names)), None)


def over_limit(path: Path) -> UsageError:
    return UsageError(
        f"{path} unpacks to over {MOST_UNPACKED // 2**20} MiB without its pictures, which is the limit. "
        "Split it, or save it as plain text or CSV."
    )


@contextmanager
def unpacked(path: Path, kind: Kind) -> Iterator[io.BytesIO]:
    """A copy that is safe to give to a library, whose errors and warnings are handled too."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield _copy(path)
    except UsageError:
        raise
    except ImportError:
        raise UsageError(f"{path} is a {kind}, which {EXTRA}") from None
    except Exception as error:  # a damaged file raises errors of any type
        raise UsageError(f"{path} is a damaged {kind}: {first_line(error)}. Save it again.") from None


def _copy(path: Path) -> io.BytesIO:
    """A part may lie about its size, and a library that reads it whole would inflate all of it."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as stored:
        parts = archive.infolist()
        texts = {part for part in parts if part.filename.lower().endswith((".xml", ".rels"))}
        if len(parts) > _MOST_PARTS or sum(part.file_size for part in texts) > MOST_UNPACKED:
            raise over_limit(path)
        for part in parts:
            stored.writestr(part.filename, _xml(archive, part) if part in texts else b"")
    return copy


def _xml(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is not compressed as Office does it")  # and others inflate without a bound
    with archive.open(part) as stream:
        xml = stream.read(part.file_size)
    if b"<!ENTITY" in xml.replace(b"\0", b""):
        raise ValueError("it declares XML entities, which Office never does")
    return _SIMPLE_FIELD.sub(b"", xml)
