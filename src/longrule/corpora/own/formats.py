"""Which reader a haystack file needs."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.corpora.own import blocks
from longrule.corpora.own.html import html_blocks
from longrule.corpora.own.office import word_blocks, workbook_blocks
from longrule.corpora.own.pdf import pdf_blocks
from longrule.corpora.own.records import holds_documents, record_blocks
from longrule.readers.office import office_kind
from longrule.readers.text import read_start, starts_with

MOST_BYTES = 2**26
SLOW = 4
"""A character of HTML, PDF, Word or Excel counts so many times against the limit, as these are slow to read."""

_MARKDOWN = re.compile(r"md|markdown|mdx|rmd|qmd|rst")
_CODE = re.compile(
    r"py[ix]?|ipynb|[cm]?[jt]sx?|vue|svelte|[ch](?:pp|xx|c|h)?|cuh?|cs|java|kts?|scala|groovy|gradle|go|rs|zig"
    r"|swift|mm?|rb|php|p[lm]|lua|r|jl|dart|exs?|erl|hs|mli?|fs|clj|lisp|el|f(?:90)?|asm|s|s?v|vhdl?|sol|sql"
    r"|(?:ba|z|fi)?sh|ps1|bat|s?css|less|xml|json[c5]?|ya?ml|toml|ini|cfg|conf|tf|proto|cmake|mk|diff|patch"
    r"|csv|tsv|log"
)
_CODE_NAMES = re.compile(
    r"(?:gnu)?makefile|dockerfile|cmakelists\.txt|requirements.*\.txt|(?:gem|rake|just)file"
)
_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\n|\\n)")


def read_blocks(path: Path, room: int, warn: Callable[[str], None]) -> tuple[Iterator[blocks.Block], int]:
    """The file's blocks, and what each character costs. Text beyond `room` may be left out."""
    name = path.name.lower().removesuffix(".gz")
    suffix = Path(name).suffix[1:]
    if starts_with(path, b"%PDF-"):
        return pdf_blocks(path, room // SLOW, warn), SLOW
    if kind := office_kind(path):
        return (word_blocks if kind == "Word file" else workbook_blocks)(path), SLOW
    text, whole = read_start(path, MOST_BYTES, warn)
    if not whole:
        warn(f"Only the first {MOST_BYTES // 2**20} MiB of {path} are read.")
    if _PRIVATE_KEY.search(text):
        raise UsageError(f"{path} holds a private key, which must not reach a model. Remove the key.")
    if suffix in ("jsonl", "ndjson") or (suffix == "json" and holds_documents(text, path)):
        return record_blocks(text, path, warn), 1
    if suffix in ("html", "htm", "xhtml") or (not _CODE.fullmatch(suffix) and _PAGE.match(text)):
        return html_blocks(text), SLOW
    # Collapsing white space shortens a text, though seldom by a third.
    text = text[: room * 3 // 2 + 1000]
    if _MARKDOWN.fullmatch(suffix):
        return blocks.markdown(text), 1
    return (blocks.code if _CODE.fullmatch(suffix) or _CODE_NAMES.fullmatch(name) else blocks.guessed)(
        text
    ), 1
