"""Fetch and check corpora ahead of a run, for `longrule data`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from longrule.core.errors import LongruleError
from longrule.corpora import folders
from longrule.corpora.download import Progress, fetch, fetch_essays, is_intact
from longrule.corpora.mmlu import read_mmlu
from longrule.corpora.pins import PINS
from longrule.corpora.prose import read_essays
from longrule.corpora.questions import read_questions
from longrule.corpora.types import Origin


@dataclass(frozen=True)
class CorpusStatus:
    name: str
    path: Path
    ok: bool
    origin: Origin | None
    sha256: str | None
    """As a run records it. Like `origin`, None unless `ok`."""
    detail: str
    """What the corpus holds, or the problem and its fix."""


def prepare(
    folder: Path | None,
    *,
    check_only: bool,
    names: Sequence[str] = ("essays", "squad", "hotpotqa"),
    progress: Progress | None = None,
) -> list[CorpusStatus]:
    """Fetch what the folder lacks, then read each corpus as a run would.

    The default folder is $LONGRULE_DATA, else the cache. Only in the cache is a file ever replaced.
    """
    own = folders.data_folder(folder)
    return [_prepare(name, own, check_only, progress) for name in names]


def _prepare(name: str, own: Path | None, check_only: bool, progress: Progress | None) -> CorpusStatus:
    folder = own or folders.cache_folder()
    path = folders.in_cache(name, folder).path
    try:
        located = (_own if own else _cached)(name, folder, check_only, progress)
        path = located.path
        return _describe(name, located)
    except LongruleError as error:
        return CorpusStatus(name, path, ok=False, origin=None, sha256=None, detail=str(error))


def _own(name: str, folder: Path, check_only: bool, progress: Progress | None) -> folders.Located:
    found = folders.find(name, folder)
    if not check_only and found is None and name == "essays":
        fetch_essays(folder, repair=False, progress=progress)
    elif not check_only and (found is None or found.lacking):
        fetch(name, folder, repair=False, progress=progress)
    located = folders.require(name, folder)
    if located.lacking:
        raise LongruleError(
            f"{located.path} lacks {located.lacking} of the {len(PINS[name])} essays. "
            f"Fetch the rest with `longrule data --data-dir {folder}`."
        )
    return located


def _cached(name: str, folder: Path, check_only: bool, progress: Progress | None) -> folders.Located:
    if name == "essays" and check_only:
        name = folders.cached_essays(folder) or "whole essays"
    elif name == "essays":
        name = fetch_essays(folder, repair=True, progress=progress)
    elif not check_only:
        fetch(name, folder, repair=True, progress=progress)
    for pin in PINS[name]:
        if not is_intact(path := folder / pin.path, pin):
            problem = "is damaged" if os.path.lexists(path) else "has not been downloaded"
            suite = " --suite ruler2" if name == "mmlu" else ""
            raise LongruleError(f"{pin.path} {problem}. Fetch it with `longrule data{suite}`.")
    return folders.in_cache(name, folder)


def _describe(name: str, located: folders.Located) -> CorpusStatus:
    warnings: list[str] = []
    if name == "essays":
        prose = read_essays(located, warnings.append)
        words = sum(len(piece.split()) for piece in prose.pieces)
        source, counts = prose.source, [(len(located.files), "file"), (words, "word")]
    elif name == "mmlu":
        exam = read_mmlu(located)
        source, counts = exam.source, [(len(exam.asked), "question"), (len(exam.filler), "filler question")]
    else:
        qa = read_questions(name, located, warnings.append)
        source, counts = qa.source, [(len(qa.questions), "question"), (len(qa.documents), "document")]
    holds = ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for count, noun in counts)
    return CorpusStatus(name, located.path, True, source.origin, source.sha256, ". ".join([holds, *warnings]))
