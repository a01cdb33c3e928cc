"""Files of `--haystack`, by their names as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from urllib.parse import unquote

_ENDING = r"\.(?:txt|md|pdf|html?|docx?|rtf|odt)"
_REFERENCE = re.compile(rf"https?://\S+|[^\n]{{0,200}}{_ENDING}", re.IGNORECASE)
_SUFFIX = re.compile(r"(?<=[^/])\.[a-z][a-z\d]{0,4}$")
_PLACE = re.compile(
    r"[\s,;:(\[#-]+(?:pp?\.?|pages?|sec(?:tion)?\.?|clause|chapter|§)[ =]*\d[\d\s.,\u2013-]*[)\]]?",
    re.IGNORECASE,
)
_SEPARATORS = (r"[;\n|,+&]| and ", r"[;\n|,]", r"[;\n|]")
_BLANK = re.compile(r"\W*(?:n/?a|none|unknown|tb[cd]|no (?:file|document|source))?\W*", re.IGNORECASE)
_LONGEST = 1000


def could_be_name(cell: str) -> bool:
    return len(cell) <= _LONGEST


def looks_like_name(cell: str) -> bool:
    return could_be_name(cell) and bool(_REFERENCE.fullmatch(_PLACE.sub("", cell)))


def names_nothing(cell: str) -> bool:
    """A dash or N/A, as people fill a cell that they have no name for."""
    return could_be_name(cell) and bool(_BLANK.fullmatch(cell))


def without_suffix(name: str) -> str:
    return name[: found.start()] if (found := _SUFFIX.search(name.lower())) else name


def _parts(name: str) -> tuple[str, ...]:
    """Without case, accents, spaces and punctuation, but 1.2 is not 12."""
    letters = unicodedata.normalize("NFKD", unquote(name)).casefold()
    parts = (re.findall(r"\d+|[^\W\d_]", part) for part in re.split(r"[/\\]", letters))
    return tuple(filter(None, map(" ".join, parts)))


def _words(name: str) -> list[str]:
    bare = (c for c in unicodedata.normalize("NFKD", unquote(name)) if not unicodedata.combining(c))
    return re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", "".join(bare).casefold())


class Names:
    def __init__(self, files: Iterable[str]) -> None:
        self._files = list(files)
        self._words = {file: _words(without_suffix(file.rpartition("/")[2])) for file in self._files}
        self._by_last: defaultdict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for file in self._files:
            for parts in filter(None, {_parts(file), _parts(without_suffix(file))}):
                self._by_last[parts[-1]].append((parts, file))

    def listed(self, cell: str) -> list[str]:
        """The names in a cell, without page numbers. A comma may part two names, or be in one."""
        for text in (cell, _PLACE.sub("", cell)):
            # A path is known by its end, so a whole list would pass for its last name.
            whole = [] if re.search(r"[/\\]", text) else [[text]]
            for names in (*whole, *(re.split(separator, text) for separator in _SEPARATORS)):
                if (names := [name.strip() for name in names if name.strip()]) and all(
                    map(self.matches, names)
                ):
                    return names
        return [name.strip() for name in re.split(_SEPARATORS[-1], _PLACE.sub("", cell)) if name.strip()] or [
            cell
        ]

    def matches(self, name: str) -> list[str]:
        """The files that fit best. Another extension is taken only if it is a document's, as .doc for .docx."""
        if name in self._files:
            return [name]
        for typed in filter(None, map(_parts, (name, re.sub(f"(?i){_ENDING}$", "", name)))):
            if fits := {file: _common(typed, parts) for parts, file in self._by_last.get(typed[-1], ())}:
                return [file for file, fit in fits.items() if fit == max(fits.values())]
        # People leave out a year or a version, as in "handbook" for "Staff Handbook 2024".
        some = _words(re.sub(f"(?i){_ENDING}$", "", name))
        return [file for file, every in self._words.items() if some and _in_order(some, every)]

    def nearest(self, name: str) -> list[str]:
        stems = {without_suffix(file.rpartition("/")[2]).lower(): file for file in self._files}
        typed = without_suffix(re.split(r"[/\\]", name)[-1]).lower()
        return [stems[stem] for stem in get_close_matches(typed, stems, n=3, cutoff=0)]


def _in_order(some: list[str], every: list[str]) -> bool:
    rest = iter(every)
    return all(word in rest for word in some)


def _common(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """How many of two paths' last parts agree."""
    return next(
        (n for n, (a, b) in enumerate(zip(one[::-1], other[::-1], strict=False)) if a != b),
        min(len(one), len(other)),
    )
