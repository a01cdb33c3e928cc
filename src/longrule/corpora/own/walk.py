"""The files of a haystack folder, and what was passed over."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from longrule.corpora.folders import is_stray

_TOOL_FOLDERS = re.compile(r"node_modules|bower_components|__pycache__|site-packages|.*\.(?:egg|dist)-info")
_GENERATED = re.compile(r".*(?:\.lock|-lock\.json|-lock\.yaml|\.min\.js|\.min\.css|\.js\.map|\.svg)|go\.sum")
# These change during a run, and hold needles of their own.
_OUR_OUTPUT = ({"run.json", "records.jsonl"}, {"validation.jsonl", "settings.json"})
_NAMED = 3


class Skipped:
    """By reason, so that a thousand images make one note."""

    def __init__(self) -> None:
        self._items: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, reason: str, item: object) -> None:
        self._items[reason].append(str(item))

    def notes(self) -> Iterator[str]:
        for reason, items in self._items.items():
            named = "; ".join(item.rstrip(".") for item in items[:_NAMED])
            more = f"; and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
            yield f"Skipped in the haystack, as {reason}: {named}{more}."


def walk(root: Path, skipped: Skipped) -> Iterator[Path]:
    """In an order that is the same on every machine. Lazy, as a tree may hold far more than is needed."""
    stack, seen = [root], set()
    while stack:
        path = stack.pop()
        name = path.relative_to(root)
        if path != root and is_stray(path.name):
            skipped.add("hidden or temporary", name)
        elif path != root and (_TOOL_FOLDERS.fullmatch(path.name) or _GENERATED.fullmatch(path.name)):
            skipped.add("made by a tool", name)
        elif (real := os.path.realpath(path)) in seen:
            skipped.add("linked twice", name)
        elif os.path.isdir(path):  # noqa: PTH112
            seen.add(real)
            stack += reversed(_children(path, root, skipped))
        elif os.path.isfile(path):  # noqa: PTH113
            seen.add(real)
            yield path
        else:
            # Reading a named pipe would wait for ever.
            skipped.add("not an ordinary file", name)


def _children(folder: Path, root: Path, skipped: Skipped) -> list[Path]:
    try:
        names = {path.name for path in folder.iterdir()}
    except OSError as error:
        skipped.add("unusable", f"{folder} cannot be read: {error.strerror}. Check its permissions.")
        return []
    if folder != root and any(marks <= names for marks in ({"pyvenv.cfg"}, *_OUR_OUTPUT)):
        skipped.add("made by a tool", folder.relative_to(root))
        return []
    # macOS may store accents in file names decomposed.
    return [folder / name for name in sorted(names, key=lambda n: (unicodedata.normalize("NFC", n), n))]
