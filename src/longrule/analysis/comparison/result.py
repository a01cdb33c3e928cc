"""A comparison, as `--json` prints it. Differences are B - A, in points of a score from 0 to 100."""

from typing import Any, Literal

from pydantic import BaseModel

from longrule.analysis.result import Scored
from longrule.core.options import Rule

Verdict = Literal["worse", "no worse", "undecided"]


class Side(BaseModel):
    """One of the two runs."""

    model: str
    label: str | None
    simulated: bool
    complete: bool
    lengths: list[Scored]
    """The run's own curve over the shared tasks."""
    effective_length: int | None
    """Of that curve, against A's threshold. 0 if none passes; None if it cannot be told."""
    effective_range: tuple[int, int | None]
    at_least: bool
    fails_at: list[int] = []
    depends_on_unscored: list[int] = []


class LengthChange(BaseModel):
    """The mean over the shared tasks, on the samples that both runs scored."""

    length: int
    verdict: Verdict | None = None
    note: str | None = None
    """Why there is no verdict. The figures are then None too."""
    a: float | None = None
    b: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    """The intervals of all lengths hold together, 95% of the time, whatever the unscored samples would score."""
    pairs: int = 0
    unpaired: int = 0
    """Samples that a run asked for and that lack a score in one run or both."""
    fell: int = 0
    rose: int = 0
    """Pairs in which B scored lower, and higher."""
    more_samples: int | None = None
    """If undecided: about how many more samples a task would decide it."""
    on_margin: bool = False
    """If undecided: the whole interval is within a point of the margin, and no practical number of samples would."""


class TaskChange(BaseModel):
    """A task that moved by more than chance explains, allowing for all the task tests."""

    task: str
    length: int | None
    """None for the mean over the compared lengths."""
    a: float
    b: float
    difference: float
    p_value: float
    """Two-sided, and adjusted for the number of tests."""


class SettingChange(BaseModel):
    name: str
    a: Any
    b: Any


class Comparison(BaseModel):
    a: Side
    b: Side
    simulated: bool
    """Either run is."""
    margin: float
    tasks: list[str]
    """Those that both runs have."""
    lengths: list[LengthChange]
    moved: list[TaskChange]
    """The largest fall first."""
    settings: list[SettingChange]
    noise_floor: bool
    """No recorded setting differs, and the models were not in memory."""
    pairs: int
    flipped: int
    flipped_share: float | None
    """In percent: the pairs whose two scores differ."""
    rule: Rule
    threshold: float | None
    """A's, to which both effective lengths are held."""
    left_out: list[str]
    """A sentence for each kind of thing that was not compared."""
    worse: bool
    """At some length."""
    complete: bool
    """Both runs are complete, and every row of `lengths` has a verdict."""
    unmet: str | None = None
    """Why B is under --fail-under, if it is."""
    warnings: list[str]
