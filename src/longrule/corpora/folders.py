"""Where corpora lie: in a user's data folder, or else in the cache."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from longrule.core.errors import UsageError, refuse_unreadable
from longrule.corpora.download import is_intact
from longrule.corpora.pins import PINS, WHOLE_ESSAYS

# Upstream's name for each file, then the name under which its authors publish it.
_FILE_NAMES = {
    "essays": (WHOLE_ESSAYS,),
    "squad": ("squad.json", "dev-v2.0.json"),
    "hotpotqa": ("hotpotqa.json", "hotpot_dev_distractor_v1.json"),
    "mmlu": ("mmlu/data.tar",),
}
_STRAY = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass(frozen=True)
class Located:
    """One corpus on disk."""

    path: Path
    """Its file, or the folder of essays."""
    files: tuple[Path, ...]
    official: bool
    lacking: int = 0
    """How many official essays are absent from a folder that holds no others."""
    unused: Path | None = None
    """Other essays in the same data folder."""


def data_folder(given: Path | None) -> Path | None:
    """The user's own folder, if they named one."""
    name = given or os.environ.get("LONGRULE_DATA", "").strip()
    return expand(name) if name else None


def cache_folder() -> Path:
    name = os.environ.get("LONGRULE_CACHE", "").strip()
    return expand(name) if name else user_cache_path("longrule", appauthor=False)


def expand(name: str | Path) -> Path:
    # Path.expanduser raises on a name such as ~draft.txt.
    return Path(os.path.expanduser(name))  # noqa: PTH111


def in_cache(name: str, folder: Path) -> Located:
    """The corpus in a cache that has been checked. Only pinned files count there."""
    files = tuple(folder / pin.path for pin in PINS[name])
    return Located(folder / "essays" if name == "essays" else files[0], files, official=True)


def cached_essays(folder: Path) -> str | None:
    """The name of the pins of the essays that a cache has begun to hold. NVIDIA's whole file comes first."""
    held = (name for name in ("whole essays", "essays") if os.path.lexists(folder / PINS[name][0].path))
    return next(held, None)


def find(name: str, folder: Path) -> Located | None:
    """The corpus in a user's folder."""
    try:
        if name == "essays" and (essays := _find_essays(folder)):
            return essays
        for path in (folder / (file + suffix) for file in _FILE_NAMES[name] for suffix in ("", ".gz")):
            if os.path.lexists(path):
                pin = PINS["whole essays" if name == "essays" else name][0]
                return Located(path, (path,), official=is_intact(path, pin))
        if name == "mmlu" and (path := folder / name).is_dir():
            tables = tuple(
                file for file in files_under(path) if file.name.lower().endswith((".csv", ".csv.gz"))
            )
            return Located(path, tables, official=False) if tables else None
    except OSError as error:
        refuse_unreadable(error)
    return None


def require(name: str, folder: Path) -> Located:
    """As `find`, but absence is an error."""
    if located := find(name, folder):
        return located
    expected = f"essays/*.txt or {WHOLE_ESSAYS}" if name == "essays" else _FILE_NAMES[name][0]
    problem = f"has no {expected}" if folder.is_dir() else "is not a folder"
    suite = " --suite ruler2" if name == "mmlu" else ""
    raise UsageError(
        f"The data folder {folder} {problem}. Correct --data-dir or LONGRULE_DATA, "
        f"fill the folder with `longrule data --data-dir {folder}{suite}`, or use --corpus builtin."
    )


def files_under(folder: Path) -> list[Path]:
    """All but hidden and system files, in an order that is the same on every machine."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse_unreadable):
        folders[:] = [name for name in folders if not is_stray(name)]
        files += (Path(parent, name) for name in names if not is_stray(name))
    # macOS may store accents in file names decomposed.
    return sorted(files, key=lambda path: ([unicodedata.normalize("NFC", p) for p in path.parts], path))


def _find_essays(folder: Path) -> Located | None:
    path = folder / "essays"
    found = files_under(path) if path.is_dir() else []
    files = tuple(file for file in found if file.name.lower().endswith((".txt", ".txt.gz")))
    if not files:
        return None
    pins = {folder / pin.path: pin for pin in PINS["essays"]}
    official = set(files) == set(pins) and all(is_intact(file, pins[file]) for file in files)
    lacking, whole = len(pins) - len(files) if set(files) < set(pins) else 0, folder / WHOLE_ESSAYS
    return Located(path, files, official, lacking, whole if whole.exists() else None)


def is_stray(name: str) -> bool:
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in _STRAY
