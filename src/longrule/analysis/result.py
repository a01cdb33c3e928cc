"""A result, as `--json` prints it. Scores are from 0 to 100, or None where there is none."""

from typing import Any

from pydantic import BaseModel

from longrule.core.options import Rule

CAVEAT = "RULER's tasks are synthetic: this is an upper bound on real-document work, not a guarantee."


class Scored(BaseModel):
    length: int
    score: float | None = None
    low: float | None = None
    high: float | None = None


class Cell(Scored):
    task: str
    planned: int
    scored: int
    unscored: int
    """Tried, but the set-up failed."""
    empty: int = 0
    cut_off: int = 0
    refused: int = 0


class CategoryScore(Scored):
    category: str
    threshold: float | None = None


class LengthScore(Scored):
    note: str | None = None
    """Why there is no score."""


class Weakest(BaseModel):
    task: str
    length: int
    score: float


class Summary(BaseModel):
    model: str
    cells: list[Cell]
    categories: list[CategoryScore]
    lengths: list[LengthScore]
    avg: float | None
    wavg_inc: float | None
    wavg_dec: float | None
    rule: Rule
    threshold: float | None
    effective_length: int | None
    effective_range: tuple[int, int | None]
    at_least: bool
    """The longest length tested passes."""
    claimed_length: int | None
    weakest: Weakest | None
    """At the first length that fails, or else at the longest."""
    complete: bool
    """Every sample that was asked for has a score."""
    partial: list[str]
    """How the run falls short of the whole suite at the standard lengths."""
    comparable: bool
    """The tasks, corpora and prompts are those of the published scores."""
    prompt_tokens: int
    protocol: dict[str, Any]
    warnings: list[str]
    caveat: str = CAVEAT
