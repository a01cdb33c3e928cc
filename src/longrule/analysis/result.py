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
    cut_thinking: int = 0
    """Of those cut off: while still thinking."""
    refused: int = 0


class CategoryScore(Scored):
    category: str
    threshold: float | None = None


class LengthScore(Scored):
    note: str | None = None
    """Why there is no score."""


class Usage(BaseModel):
    """What one length took. Tokens and cost include replies that could not be scored."""

    length: int
    replies: int
    prompt_tokens: int
    """By our tokenizer."""
    counted_tokens: int | None
    """By the model or server; None unless it counted every reply."""
    unchecked: int
    """Replies that came without a count."""
    cached_tokens: int
    output_tokens: int
    thinking_tokens: int
    cost: float | None
    seconds_median: float | None
    seconds_p95: float | None
    first_token_median: float | None
    concurrency: int
    """The most requests that were in flight."""


class Weakest(BaseModel):
    task: str
    length: int
    score: float


class Summary(BaseModel):
    model: str
    label: str | None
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
    """The 13 tasks on RULER's corpora, with the answer prefix, without thinking, up to 4K or more."""
    prompt_tokens: int
    usage: list[Usage]
    cost: float | None
    """Dollars, with the first check and calibration; None where there is no price."""
    protocol: dict[str, Any]
    warnings: list[str]
    caveat: str = CAVEAT
