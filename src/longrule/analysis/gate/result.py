"""A gate's result, as `--json` prints it. Scores and differences are in points."""

from typing import Literal

from pydantic import BaseModel, Field

Verdict = Literal["worse", "no worse", "undecided"]


class TaskDifference(BaseModel):
    task: str
    baseline: float
    difference: float
    low: float
    high: float
    """A plain 95% interval, as a guide: it does not allow for the gate's stopping, nor for the number of tasks."""
    pairs: int


class GatedLength(BaseModel):
    length: int
    verdict: Verdict = "undecided"
    difference: float | None = None
    """The variant's mean over the tasks, less the baseline's."""
    low: float | None = None
    high: float | None = None
    pairs: int = 0
    baseline: float | None = None
    """Its score on these pairs."""
    lost: int = 0
    """Pairs that lack a score. The verdict and the interval hold whatever they would have scored."""
    whole_bin: bool = False
    """Every row of a published bin was asked, and the verdict is for those. The interval is for rows like them."""
    tasks: list[TaskDifference] = []
    mostly: list[str] = []
    """If it is worse: the one or two tasks that make up most of the fall, if there are such."""
    note: str | None = None
    """Why it is undecided."""


class GatedVariant(BaseModel):
    label: str
    model: str
    verdict: Verdict
    safe_up_to: int
    """The longest length that is no worse, with all shorter ones; 0 if none."""
    tokens: int
    """Of all its samples in the folder that the gate asks about."""
    cost: float | None = None
    folder: str | None = None
    lengths: list[GatedLength] = Field(min_length=1)
    error: str | None = None
    """What ended its part early."""


class GateResult(BaseModel):
    baseline: str
    """Its label."""
    margin: float
    tolerance: float
    variants: list[GatedVariant] = Field(min_length=1)
    baseline_model: str
    baseline_folder: str | None = None
    baseline_tokens: int = 0
    simulated: bool = False
    tasks: list[str]
    next_step: str | None = None
    """What would settle what is undecided."""
    warnings: list[str] = []

    @property
    def verdict(self) -> Verdict:
        return overall([variant.verdict for variant in self.variants])


def overall(verdicts: list[Verdict]) -> Verdict:
    return "worse" if "worse" in verdicts else "undecided" if "undecided" in verdicts else "no worse"
