"""What a run folder holds. Any change here is a change of format: see docs/running.md."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from longrule.core.backend import Finish
from longrule.core.errors import Cause, SampleError
from longrule.core.options import PrefixMode, PromptStyle, Rule
from longrule.core.samples import WORDS, Key, Metric, OwnQuestion
from longrule.core.text import storable

FORMAT = 1


class Problem(BaseModel):
    cause: Cause | Literal["missing", "in_doubt", "unjudged"]
    """`missing`: another tool's file has no prediction for the sample.

    `in_doubt`: another model may have answered. It withdraws the sample's earlier attempts too.
    `unjudged`: the reply is sound, and the run's judge has given no verdict on it. Never stored.
    """
    message: str

    @classmethod
    def of(cls, error: SampleError) -> Self:
        return cls(cause=error.cause, message=storable(str(error)))


class Evidence(BaseModel, frozen=True):
    """What diagnosis and the report need from the prompt, which is not kept."""

    question: str = ""
    surroundings: tuple[str, str, str] | None = None
    """Before, needle, after: for the first needle whose answer is missing, or else the first answer's."""
    decoys: tuple[str, ...] = ()
    """Wrong candidates from the context that the reply holds."""
    example: tuple[str, ...] = ()
    """Names or words of the worked example that the reply holds."""
    copied: bool = False
    """The reply repeats the start of the context, or filler that holds no needle."""
    unsupported: bool = False
    """For a question: what the reply adds to it stands nowhere in the documents."""


class Judgement(BaseModel, frozen=True):
    """One try of a judge at one reply."""

    judge: str
    case: str
    """A hash of the question, its answers and the reply. Empty for the first check."""
    right: bool | None
    failure: str = ""
    """Why there is no verdict."""
    tokens: int = 0
    cost: float | None = None


class JudgeEntry(BaseModel, frozen=True):
    model: str
    id: str
    """A hash of all that decides its verdicts."""


class Record(BaseModel):
    """One attempt at one sample. It has a reply to score unless it has a problem."""

    task: str
    length: int
    index: int = Field(ge=0, lt=2**24)
    haystack: int | None = None
    """Records of one task and length that have the same one share a context, and are one observation."""
    question: OwnQuestion | None = None
    """With `--qa`. Release 1bc4391 did not keep it, and asked each question once."""
    answers: tuple[str, ...] = ()
    reply: str = ""
    finish: Finish | None = None
    problem: Problem | None = None
    depths: tuple[float, ...] = ()
    prompt_sha256: str = ""
    prompt_tokens: int = 0
    """Our count."""
    scale: float | None = None
    counted_tokens: int | None = None
    """The model's or server's count."""
    output_tokens: int | None = None
    cached_tokens: int | None = None
    thinking_tokens: int | None = None
    thinking: str = ""
    """How the thinking ended. `reply` holds only the final answer."""
    cut_thinking: bool = False
    """The reply ended before the thinking did."""
    cost: float | None = None
    seconds: float | None = None
    """Of the request that was answered, without earlier tries."""
    first_token_seconds: float | None = None
    reply_room: int = 0
    """The tokens that the reply had beyond its task's budget."""
    in_flight: int = 1
    batch: str | None = None
    """Our name for the batch that it was sent in."""
    repeats: bool = False
    simulated: bool = False
    evidence: Evidence = Evidence()
    judgement: Judgement | None = Field(None, exclude=True)
    """From the run's judge. It is stored apart."""

    @property
    def answered(self) -> bool:
        """The model need not be asked again."""
        return self.problem is None or self.problem.cause == "unjudged"

    @property
    def key(self) -> Key:
        return Key(self.task, self.length, self.index)


class TaskEntry(BaseModel):
    """Enough to score a task's records without its code, and to make its prompts with it."""

    family: str
    version: int
    category: str
    metric: Metric
    settings: dict[str, Any]
    changed: dict[str, Any] = {}
    """The user's own settings, which win at every length."""
    reply_budget: int
    examples: int
    chance: float | None = None

    # Release 1bc4391 stores `any` for own questions, and programs read that. Its replies are scored anew.
    @model_validator(mode="after")
    def _read_metric(self) -> Self:
        if self.metric == "any" and self.settings.get("dataset") == "own":
            self.metric = WORDS
        return self

    @model_serializer(mode="wrap")
    def _write_metric(self, usual: SerializerFunctionWrapHandler) -> Any:
        return usual(self) | {"metric": "any", "match": WORDS} if self.metric == WORDS else usual(self)


class CorpusEntry(BaseModel):
    origin: str
    sha256: str
    note: str = ""
    edition: str = ""


class Protocol(BaseModel):
    """All that decides the replies. A run resumes only if what both sides name is the same."""

    model: str
    simulated: bool = False
    build: dict[str, Any]
    suite: str
    seed: int
    prompt: PromptStyle
    prefix: PrefixMode
    tokenizer_sha256: str
    template: str | None
    """The chat template, rendered around `{prompt}`; None if there is none or the server applies it."""
    template_sha256: str | None
    decoding: dict[str, Any]
    reasoning: dict[str, Any] = {"budget": 0}
    reply_room: int = 0
    share: int = 1
    """Most questions asked about one haystack."""
    corpora: dict[str, CorpusEntry]
    tasks: dict[str, TaskEntry]
    files: dict[str, str] = {}
    """With `--from`: the hash of each prompt file, by LENGTH/TASK."""


class Session(BaseModel):
    """One process that added to the run."""

    started: str
    ended: str | None = None
    shard: str | None = None
    """It tells apart the jobs of an array, which start in the same second."""
    environment: dict[str, Any]
    setup_tokens: int = 0
    """Spent on the first check, on calibration, and at most on failed tries."""
    setup_cost: float = 0


class Calibration(BaseModel):
    """How a server that applies its own template counts, against our tokenizer."""

    overhead: int
    """The tokens of the template."""
    kind: Literal["exact", "scaled", "unknown"] = "unknown"
    scales: dict[str, dict[int, float | None]] = {}
    """The server's tokens for one of ours, by task and length."""


class ProbeReply(BaseModel):
    text: str
    steps: list[tuple[str, dict[str, float]]] = []
    """Each token, and the log-probabilities of the likeliest, where the server offers them."""
    system: str | None = None
    """Its `system_fingerprint`."""


class Fingerprint(BaseModel):
    """How a server answers the fixed prompts."""

    rounds: list[list[ProbeReply]] = Field(min_length=1)
    """Each has a reply to every prompt."""
    chat: bool = False
    """The server applied its own template, which may hold the date, and was free to use its prefix cache."""

    @property
    def has_logprobs(self) -> bool:
        return all(any(reply.steps for reply in replies) for replies in self.rounds)

    @property
    def system(self) -> str | None:
        """None where it varies, as it does among the machines behind a gateway."""
        names = {reply.system for replies in self.rounds for reply in replies}
        return names.pop() if len(names) == 1 else None


class SearchedLength(BaseModel):
    length: int
    verdict: Literal["pass", "fail", "too close", "open", "unmeasured"]
    score: float | None = None
    low: float | None = None
    high: float | None = None
    observations: int = 0
    lost: int | None = None
    """The observations that lack a score. None from a planner that drew others in their place."""
    ran_out: bool = False
    """It had no samples left before the bets could decide."""


GUESS_CONFIDENCE = 0.8


class Estimate(BaseModel):
    """A best guess at where the score crosses the threshold, with a range. It is no verdict."""

    length: int
    """0 if under the shortest length, as for `low`. Either is the longest length if it lies beyond."""
    low: int
    high: int | None
    """None where it may lie beyond the longest length."""
    model: str
    """Of curves, in words."""
    tokens_to_settle: int | None = None
    """About how many more prompt tokens would certify an answer. None once the search has finished."""


CACHED_SHARE = 0.1
"""What a cached token counts for, in a search's choices and in its saving."""


class Finding(BaseModel):
    """What `find` concluded. It is stored, because it depends on the planner that chose the samples."""

    tasks: list[str]
    candidates: list[int]
    rule: Rule
    threshold: float | None
    tolerance: float
    strict: bool
    monotone: bool = False
    up_to: int | None = None
    holds: bool | None = None
    """The verdict at `up_to`."""
    estimate: Estimate | None = None
    guarantee: str
    finished: bool
    too_close: bool
    effective_length: int | None
    effective_range: tuple[int, int | None]
    at_least: bool
    lengths: list[SearchedLength]
    samples: dict[str, dict[int, int]]
    """How many it drew, by task and length."""
    tokens: int
    """Of their prompts."""
    cached_tokens: int = 0
    full_tokens: int
    """Of the paper's 500 samples for each task and candidate length, or as many as a task has."""
    concurrency: list[tuple[int, int]] = []
    """Batches read, and the requests in flight from then on. A resumed search needs them to take the same path."""

    @model_validator(mode="after")
    def _mark_ran_out(self) -> Self:
        """Older folders do not say so, but nothing else is too close from outside the tolerance."""
        for row in self.lengths:
            if row.lost is None and row.verdict == "too close" and row.score is not None:
                row.ran_out = abs(row.score - (self.threshold or 0)) > self.tolerance
        return self


class Manifest(BaseModel):
    """run.json"""

    format: int = FORMAT
    protocol: Protocol
    imported: str | None = None
    """Whose files the replies were read from. Of the protocol, only the tasks and `simulated` then hold."""
    stated: dict[tuple[str, int], float] = Field({}, exclude=True)
    """By task and length, where those files hold only scores. Never stored."""
    label: str | None = None
    snapshot: str | None = None
    """The build that the replies name."""
    answered_by: str | None = None
    """Another model, to which the service has routed the one that was asked for."""
    chosen: dict[str, Any] = {}
    """The options that were chosen for the user. Later commands keep them."""
    addresses: list[str] = []
    """Of every server that has answered, without secrets."""
    same_model: list[str] = []
    """The differences that --same-model has overruled."""
    calibration: Calibration | None = None
    tokenizer: str
    tokenizer_revision: str | None = None
    markers: list[tuple[str, str]] | None = None
    """What opens and closes thinking in the chat template, beyond the known pairs. None in an older folder."""
    window: int | None
    """The longest length that the model, as it was set up, can take."""
    claimed: int | None = None
    """The model's own window, where its server tells that apart."""
    options: dict[str, Any]
    """Of the latest command."""
    grid: dict[str, dict[int, int]]
    """Samples asked for, by task and length."""
    finding: Finding | None = None
    gated: dict[str, dict[int, int]] = {}
    """How many samples `gate` has asked for, by task and length."""
    judge: JudgeEntry | None = None
    """Of the latest command. Its verdicts take the place of the match on own questions."""
    room_raised: bool = False
    """So a reply that was cut off with less room than the protocol's has no score."""
    no_context: dict[str, int] = {}
    """Samples asked for without their documents, by task. Their records have length 0."""
    questions: dict[str, int] = {}
    """How many the user's file has, by task. Samples whose indices differ by a multiple are one observation."""
    dataset: str | None = None
    """The title of the published data set whose rows the samples are. Its lengths are its makers' bins."""
    chances: dict[str, dict[int, float]] = {}
    """What a guess scores, by task and length, where it depends on the length."""
    too_long: dict[int, str] = {}
    """Lengths that were asked for and do not fit the window, with the reason."""
    warnings: list[str] = []
    sessions: list[Session] = []
    fingerprints: list[Fingerprint] = []
    """The server's, and one more for each that --same-model has let in."""

    @property
    def lengths(self) -> list[int]:
        return sorted({length for cells in self.grid.values() for length in cells})

    def judged_by(self, judge: JudgeEntry | None) -> Self:
        """A search's answer rests on the scores that it saw."""
        stale = self.finding and judge != self.judge and self.finding.model_copy(update={"finished": False})
        return self.model_copy(update={"judge": judge, "finding": stale or self.finding})

    @property
    def has_foreign_prompts(self) -> bool:
        """They came from files, and not from the seed."""
        return bool(self.imported or self.protocol.files)

    @property
    def has_answer_prefix(self) -> bool:
        """Without one, where a prefix would go changes nothing."""
        return not (self.dataset or all(t.family.startswith("ruler2_") for t in self.protocol.tasks.values()))

    @model_validator(mode="after")
    def _grid_is_whole(self) -> Self:
        if (
            not (self.grid or self.finding or self.gated)
            or not all(self.grid.values())
            or self.grid.keys() - self.protocol.tasks.keys()
        ):
            raise ValueError("grid must give lengths for tasks of the protocol")
        return self
