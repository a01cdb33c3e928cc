"""A result, as `--json` prints it. Scores are from 0 to 100, or None where there is none."""

from typing import Any

from pydantic import BaseModel

from longrule.analysis.modes import Mode
from longrule.analysis.observations import Score
from longrule.core.options import Rule
from longrule.core.records import Finding

CAVEAT = "RULER's tasks are synthetic: this is an upper bound on real-document work, not a guarantee."
OWN_CAVEAT = "The result holds for questions and documents like these, and is no guarantee for others."


def caveat(dataset: str | None) -> str:
    return CAVEAT.replace("RULER's tasks", f"The tasks of {dataset}") if dataset else CAVEAT


class Scored(BaseModel):
    length: int
    score: float | None = None
    low: float | None = None
    high: float | None = None


def bounds(score: Score | None) -> dict[str, Any]:
    """The fields of a `Scored`."""
    values = {"score": score.mean, "low": score.low, "high": score.high} if score else {}
    return {name: round(value, 4) for name, value in values.items()}


class Cell(Scored):
    task: str
    strict: float | None = None
    """The share of replies that give every answer and no wrong candidate."""
    chance: float | None = None
    """What guessing scores, where the task states it."""
    planned: int
    scored: int
    unscored: int
    """Tried, but the set-up failed."""
    empty: int = 0
    cut_off: int = 0
    cut_thinking: int = 0
    """Of those cut off: while still thinking."""
    refused: int = 0
    repeated: int = 0
    """Scored samples whose prompt an earlier one has. They add nothing to an interval."""
    lookalikes: int = 0
    """Misses that would score higher if look-alike hyphens and spaces were folded."""
    quirk_cost: float | None = None
    """For MRCR and GraphWalks: the points that the score lost to a quirk of the metric alone."""


class CategoryScore(Scored):
    category: str
    threshold: float | None = None


class LengthScore(Scored):
    strict: float | None = None
    note: str | None = None
    """Why there is no score."""


class DepthScore(Scored):
    """How often the retrieval tasks' needles were found, in one band of measured depth."""

    depth_from: float
    depth_to: float
    """Both in percent."""
    samples: int


class Failures(BaseModel):
    length: int
    scored: int
    modes: dict[Mode, int]
    """Every miss, by its failure mode."""


class HeatCell(Scored):
    depth: float
    """In percent, as asked for; of the first needle if there are several."""
    measured: list[float]
    """Each needle's mean measured depth, in percent."""
    scored: int


class MiddleTest(BaseModel):
    """Needles at 30 to 70% against those within 15% of either end."""

    middle: float
    ends: float
    p_value: float
    """One-sided, from permutations of whole samples, each with its scores at all lengths."""
    worse: bool


class Heatmap(BaseModel):
    cells: list[HeatCell]
    middle: MiddleTest | None
    """None if the grid has no needle in the middle, or none at the ends."""


class Reach(BaseModel):
    effective_length: int | None
    at_least: bool
    fails_at: list[int]
    depends_on_unscored: list[int]


class SweepCurve(BaseModel):
    value: str
    lengths: list[LengthScore]
    effective_length: int | None
    """Under the relative rule, against this curve's own score at the shortest length."""
    at_least: bool
    fails_at: list[int] = []
    depends_on_unscored: list[int] = []
    held: Reach
    """The same against its setting's one `threshold`, as the terminal and the page give it."""


class SettingEffect(BaseModel):
    """The best value against the worst, by their means over the lengths at which all values have a score."""

    best: str
    worst: str
    best_score: float
    worst_score: float
    p_value: float
    """Of so wide a range among the values, adjusted for the number of settings."""
    hurts: bool


class Sweep(BaseModel):
    task: str
    setting: str
    curves: list[SweepCurve]
    threshold: float | None = None
    """For all its values. Under the relative rule, 85% of the best of their scores at the shortest length."""
    effect: SettingEffect | None = None
    """None unless two values have scores at one length."""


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


class QuestionScore(BaseModel):
    length: int
    scored: int = 0
    right: int = 0
    invented: int = 0
    """Answers to a question that has none."""
    right_depths: list[float] = []
    missed_depths: list[float] = []
    """Where its document lay, in percent."""

    @property
    def share(self) -> float:
        return self.right / self.scored


class QuestionRow(BaseModel):
    number: int
    """In the file's order, from 1."""
    question: str
    answers: tuple[str, ...]
    answerable: bool
    without_documents: bool | None = None
    """Whether it was answered rightly so. None if it was not asked."""
    lengths: list[QuestionScore] = []
    lost_at: list[int] = []
    """Where half of its tries or more fail, and more than at the shortest length."""


class ByQuestion(BaseModel):
    rows: list[QuestionRow]
    checked_without_documents: bool
    known: list[int]
    """Answered without any document."""
    missed: list[int]
    """Wrong in most tries at the shortest length."""
    left_out: list[int] = []
    """Of the effective length and its threshold."""
    lengths: list[Scored] = []
    """The scores without those, if there are any."""


class Disagreement(BaseModel):
    """A reply on which the judge and the plain match differ."""

    question: str
    answers: tuple[str, ...]
    reply: str
    judged_right: bool
    samples: list[tuple[int, int]]
    """The length and index of each that gave it."""


class JudgeSummary(BaseModel):
    model: str
    graded: int
    """Samples that have a verdict."""
    tokens: int
    cost: float | None
    """Dollars, apart from the model's `cost`."""
    disagreements: list[Disagreement]


class Summary(BaseModel):
    model: str
    label: str | None
    simulated: bool
    cells: list[Cell]
    categories: list[CategoryScore]
    lengths: list[LengthScore]
    avg: float | None
    avg_range: tuple[float, float] | None = None
    """Avg if every unscored sample is wrong, and if every one is right. None if that makes no difference."""
    wavg_inc: float | None
    wavg_dec: float | None
    rule: Rule
    threshold: float | None
    effective_length: int | None
    effective_range: tuple[int, int | None]
    at_least: bool
    """The longest length tested passes."""
    fails_at: list[int] = []
    """Lengths that fail although a longer one passes."""
    depends_on_unscored: list[int] = []
    """Lengths that pass or fail by what the unscored samples would have scored."""
    claimed_length: int | None
    weakest: Weakest | None
    """At the first length that fails, or else at the longest."""
    complete: bool
    """Every sample that was asked for has a score."""
    waiting: int = 0
    """The samples that are still in a vendor's batches."""
    shard_complete: bool | None = None
    """With --shard: every sample of this shard has a score."""
    partial: list[str]
    """How the run falls short of the whole suite at the standard lengths."""
    comparable: bool
    """The 13 tasks on RULER's corpora, with the answer prefix, without thinking, up to 4K or more.

    For MRCR, GraphWalks and RULERv2: official files and unchanged tasks, on a chat model.
    """
    prompt_tokens: int
    depths: list[DepthScore]
    failures: list[Failures]
    no_context: list[Cell]
    """The QA questions without their documents, at length 0. They are in no mean."""
    questions: ByQuestion | None = None
    """With `--qa`."""
    judge: JudgeSummary | None = None
    heatmap: Heatmap | None
    """For `longrule niah`."""
    sweeps: list[Sweep] = []
    search: Finding | None = None
    """The result of `longrule find`, if the folder has one."""
    adaptive: bool = False
    """The scores are the search's own. Cells have counts only, as their sizes depend on their scores."""
    stated: bool = False
    """The scores are as another tool's summary states them, so none has an interval."""
    usage: list[Usage]
    cost: float | None
    """Dollars, with the first check and calibration; None where there is no price."""
    protocol: dict[str, Any]
    warnings: list[str]
    caveats: list[str] = []
    """Those warnings that only restate the protocol. A terminal shows them with --verbose."""
    dataset: str | None = None
    """MRCR or GraphWalks, where the samples are its rows and the lengths its bins."""
    caveat: str = CAVEAT
