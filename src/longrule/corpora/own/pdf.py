"""The text layer of a PDF."""

import io
import logging
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from longrule.core.errors import UsageError, first_line
from longrule.corpora.own.blocks import Block, prose
from longrule.readers.office import EXTRA
from longrule.readers.text import read_bytes

_LIGATURE = re.compile("[\ufb00-\ufb06]")
_HYPHENATED = re.compile(r"(?<=[a-z])-\n(?=[a-z])")


def pdf_blocks(path: Path, room: int, warn: Callable[[str], None]) -> Iterator[Block]:
    """Stops at the page that passes `room` characters, as pages are slow to read."""
    pages = []
    for page in _pages(path):
        pages.append(page.strip())
        if (room := room - len(pages[-1])) < 0:
            break
    if not any(pages):
        raise UsageError(f"{path} is a PDF with no text, probably a scan. Run OCR on it first.")
    if blank := pages.count(""):
        warn(f"{path} has no text on {blank} of {len(pages)} pages. If they are scans, run OCR on it.")
    text = _HYPHENATED.sub("", "\n".join(filter(None, pages)))
    return prose(_LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def _pages(path: Path) -> Iterator[str]:
    try:
        import pypdf
    except ImportError:
        raise UsageError(f"{path} is a PDF, which {EXTRA}") from None
    # It logs every flaw that it mends.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    stream = io.BytesIO(read_bytes(path))
    try:
        for page in pypdf.PdfReader(stream).pages:
            yield page.extract_text()
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError) as error:
        raise UsageError(f"{path} is a protected PDF: {first_line(error)}. Save an open copy.") from None
    except Exception as error:  # a damaged file raises errors of any type
        raise UsageError(f"{path} is a damaged PDF: {first_line(error)}. Copy or export it again.") from None
