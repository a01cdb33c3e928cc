"""Finding the files of NVIDIA's layout, from any folder in it or above it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from longrule.core.errors import UsageError, unknown
from longrule.core.lengths import format_length, parse_length

MAX_FOLDER_DEPTH = 6
MAX_ENTRIES = 100_000
SPLITS = ("validation", "test")
_LEAST_LENGTH = 128
_ROWS = re.compile(r"\.jsonl(\.gz)?$", re.IGNORECASE)


def files_under(path: Path, suffix: re.Pattern[str] = _ROWS) -> list[Path]:
    """The file itself, or those of the folder that have the suffix and are not hidden."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path] if suffix.search(path.name) else []
    found, entries, visited = [], 0, set()
    for root, folders, names in os.walk(path, onerror=_unreadable, followlinks=True):
        folder = Path(root)
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:
            raise UsageError(f"{path} holds over {MAX_ENTRIES:,} files. Name the folder of one model.")
        again = folder.resolve() in visited
        visited.add(folder.resolve())
        ends = again or len(folder.parts) - len(path.parts) == MAX_FOLDER_DEPTH
        folders[:] = [] if ends else sorted(name for name in folders if not name.startswith("."))
        found += [folder / n for n in sorted(names) if suffix.search(n) and n[0] != "." and not again]
    return found


def _unreadable(error: OSError) -> None:
    raise UsageError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")


def stem(path: Path) -> str:
    return _ROWS.sub("", path.name)


def folder_of(path: Path) -> Path:
    """With its whole path, because the names above it give the task and the length."""
    return Path(os.path.normpath(path.absolute())).parent


def named_length(folder: Path) -> int | None:
    """Of LENGTH, LENGTH/data or LENGTH/pred."""
    with suppress(ValueError):
        length = parse_length((folder.parent if folder.name in ("data", "pred") else folder).name)
        return length if length >= _LEAST_LENGTH else None
    return None


def require_one(folders: Iterable[Path], what: str) -> None:
    first, *others = dict.fromkeys(folders)
    if others:
        raise UsageError(f"There are {what} in both {first} and {others[0]}, which must not mix. Name one.")


def root_of(folder: Path) -> Path:
    """The folder that holds the lengths."""
    if named_length(folder) is None:
        return folder
    return folder.parents[1] if folder.name in ("data", "pred") else folder.parent


def unknown_task(path: Path, name: str, known: Iterable[str]) -> UsageError:
    return UsageError(
        f"{path}: {unknown('task', name, known)} For a task of your own, name its synthetic.yaml with "
        "--tasks-file; move any other file away."
    )


def check_stated_length(length: int, longest: int, where: Path) -> None:
    """A score under the wrong length is a wrong number. `longest` is the greatest `length` of the rows."""
    if longest and not length / 2 < longest <= 1.05 * length:
        raise UsageError(
            f"{where}: the rows give lengths of up to {longest:,} tokens, so they are not of length "
            f"{format_length(length)}. Correct the folder's name, or --lengths."
        )
