"""Finding the files of NVIDIA's layout, from any folder in it or above it."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from longrule.core.errors import UsageError, refuse_unreadable, unknown
from longrule.core.lengths import format_length, parse_length

MAX_FOLDER_DEPTH = 6
MAX_ENTRIES = 100_000
SPLITS = ("validation", "test")
_LEAST_LENGTH = 128
_ROWS = re.compile(r"\.jsonl(\.gz)?$", re.IGNORECASE)
_ANY_ROWS = re.compile(r"\.(jsonl|ndjson)(\.\w+)*$", re.IGNORECASE)
_ANY_DATA = re.compile(r"\.(jsonl?|ndjson|csv|tsv|parquet|txt)(\.\w+)*$", re.IGNORECASE)
_NAMED = 5
_MANY_ROWS = 10


def files_under(path: Path, suffix: re.Pattern[str] = _ROWS) -> list[Path]:
    """The file itself, or those of the folder that have the suffix and are not hidden."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path] if suffix.search(path.name) else []
    found, entries, visited = [], 0, set()
    for root, folders, names in os.walk(path, onerror=refuse_unreadable, followlinks=True):
        folder = Path(root)
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:
            raise UsageError(f"{path} holds over {MAX_ENTRIES:,} files. Name the folder of one model.")
        again = folder.resolve() in visited
        visited.add(folder.resolve())
        ends = again or len(folder.parts) - len(path.parts) == MAX_FOLDER_DEPTH
        folders[:] = [] if ends else sorted(name for name in folders if not name.startswith("."))
        found += [folder / n for n in sorted(names) if suffix.search(n) and n[0] != "." and not again]
    return found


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


def is_flat(folder: Path, instead: str) -> bool:
    """It is a LENGTH folder that holds its files itself, without the usual folder `instead`."""
    return (
        folder.name not in ("data", "pred") and bool(named_length(folder)) and not (folder / instead).is_dir()
    )


def unread(path: Path, read: Collection[Path], tasks: Collection[str]) -> list[Path]:
    """The other files under `path` that look like a task's rows."""

    def looks_so(file: Path) -> bool:
        name, folder = file.name.partition(".")[0], folder_of(file).name
        if file.name == "records.jsonl" or folder == "settings":
            return False
        is_task = name in tasks or name.rpartition("-")[0] in tasks or (name in SPLITS and folder in tasks)
        return is_task or bool(_ANY_ROWS.search(file.name)) or (folder == "pred" and ".json" in file.suffixes)

    return [file for file in files_under(path, _ANY_DATA) if file not in read and looks_so(file)]


def name_unread(files: Sequence[Path], layout: str) -> list[str]:
    names = ", ".join(map(str, files[:_NAMED]))
    more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return [f"Not read: {names}{more}. To count, a file must be named as {layout}."] if files else []


def require_one(folders: Iterable[Path], what: str) -> None:
    first, *others = dict.fromkeys(folders)
    if others:
        raise UsageError(f"There are {what} in both {first} and {others[0]}, which must not mix. Name one.")


def root_of(folder: Path) -> Path:
    """The folder that holds the lengths."""
    if named_length(folder) is None:
        return folder
    return folder.parents[1] if folder.name in ("data", "pred") else folder.parent


def model_name(root: Path) -> str:
    return (root.parent if root.name in ("synthetic", "pred") else root).name


def unknown_task(path: Path, name: str, known: Iterable[str]) -> UsageError:
    return UsageError(
        f"{path}: {unknown('task', name, known)} For a task of your own, name its synthetic.yaml with "
        "--tasks-file; move any other file away."
    )


def length_fault(length: int, stated: Iterable[int], *, qa: bool) -> str | None:
    """A score under the wrong length is a wrong number. `stated` holds each row's `length`, or 0."""
    if not (sizes := [size for size in stated if size]):
        return None
    least, most = min(sizes), max(sizes)
    # NVIDIA's QA prompts may fill only half, but not many of them in a row.
    full = 1 / 3 if qa and len(sizes) < _MANY_ROWS else 1 / 2
    if not full * length < most <= 1.05 * length:
        span = f"up to {most:,} tokens, so they are not"
    elif least <= length / (5 if qa else 3):
        span = f"{least:,} to {most:,} tokens, so some are not"
    else:
        return None
    return f"the rows give lengths of {span} of length {format_length(length)}."


def check_stated_length(length: int, stated: Iterable[int], file: Path, *, qa: bool) -> None:
    if fault := length_fault(length, stated, qa=qa):
        raise UsageError(f"{file}: {fault} Move the rows, or correct the folder's name or --lengths.")
