"""A ranking, as `--json` prints it."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from longrule.analysis.result import LengthScore, Summary
from longrule.core.options import Rule
from longrule.core.records import Estimate


class Place(BaseModel):
    """One model's row."""

    label: str
    effective_length: int | None
    """Under the one threshold. 0 if no length passes; None if it cannot be told."""
    effective_range: tuple[int, int | None]
    at_least: bool
    fails_at: list[int] = []
    depends_on_unscored: list[int] = []
    estimate: Estimate | None = None
    holds: bool | None = None
    """Both are a search's own, if it had the one threshold."""
    avg: float | None
    """Over the ranking's `avg_lengths`. A search has none."""
    avg_range: tuple[float, float] | None = None
    cost: float | None
    """Of measuring it, in dollars."""
    request_cost: float | None
    seconds: float | None
    """Of one request at the ranking's `request_length`: the mean dollars, and the median time."""
    lengths: list[LengthScore]
    """Its curve over the ranking's `tasks`."""


class Contrast(BaseModel):
    """Two models, of which `a` is ranked higher. All contrasts hold together, 95% of the time, if `paired`."""

    a: str
    b: str
    paired: bool
    ahead: list[str]
    """Those that lead beyond chance, on average or at some length. Empty if the two cannot be told apart."""
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    """Of Avg, as a - b."""
    more_questions: int | None = None
    """With `--qa`: about how many more would tell them apart, if they scored alike."""


class Base(BaseModel):
    """The best score at the shortest length, from which the relative rule takes its threshold."""

    label: str
    length: int
    score: float
    low: float
    high: float


class Failure(BaseModel):
    label: str
    error: str


class Ranking(BaseModel):
    models: Sequence[Summary]
    """In the order given, less those that failed. Each has its own rule's figures."""
    rule: Rule
    threshold: float | None
    base: Base | None
    ranking: list[Place]
    """Best first: by effective length, then by Avg."""
    tasks: list[str]
    """Those that all have."""
    avg_lengths: list[int]
    """Those at which all have a score."""
    request_length: int | None
    """The longest at which all have replied."""
    contrasts: list[Contrast]
    failed: list[Failure] = []
    complete: bool
    simulated: bool
    advice: str = ""
    warnings: list[str] = []
    labels: list[str] = Field(exclude=True)
    """Of `models`."""

    def place(self, label: str) -> Place:
        return next(place for place in self.ranking if place.label == label)


class HeldSummary(Summary):
    """A model's result with the ranking's threshold in place of its own."""

    rule_words: str
