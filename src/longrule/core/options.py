"""Every setting of a command, once. The flags and their help are made from these classes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from longrule.core.errors import UsageError, unknown
from longrule.core.text import storable
from longrule.core.thinking import Thinking
from longrule.core.values import (
    Bars,
    Count,
    Decimal,
    JsonObject,
    Length,
    Lengths,
    LongPrice,
    Names,
    Percents,
    Points,
    Price,
    Repeated,
    Score,
    Seconds,
    Shard,
    Urls,
    Varied,
    Whole,
    read_sure_margin,
)

PromptStyle = Literal["chat", "base"]
PrefixMode = Literal["assistant", "user", "none"]
Rule = Literal["ruler", "relative", "custom"]
FileFormat = Literal["nvidia", "parquet", "kvpress", "kvpress-parquet"]


def flag(name: str) -> str:
    return "--from" if name == "from_dir" else "--" + name.replace("_", "-")


def explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = f"{flag(str(problem['loc'][0]))}: " if problem["loc"] else ""
    if problem["type"] == "value_error":
        return f"{where}{problem['msg'].removeprefix('Value error, ')}."
    if problem["loc"][:1] in (("base_url",), ("header",), ("extra_body",), ("option",)):
        return f"{where}{problem['msg']}."  # the value may hold a key
    return f"{where}{problem['msg']}, not {problem['input']!r}."


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _is_text(cls, value: Any) -> Any:
        for text in map(str, value if isinstance(value, tuple) else [value]):
            if storable(text) != text:
                raise ValueError("it is not UTF-8 text. Retype it, or rename the file")
        return value

    @classmethod
    def parse(cls, **values: Any) -> Self:
        """Validate, with errors that name the flag."""
        for name in values.keys() - cls.model_fields.keys():
            raise unknown("option", name, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            raise UsageError(explain(error)) from None

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of these options that are not at their default."""
        return [name for name in names if getattr(self, name) != type(self).model_fields[name].default]

    def refuse(self, names: Iterable[str], message: str) -> None:
        """For the first of these that is changed. `{flag}` in the message stands for it."""
        for name in self.changed(names):
            raise UsageError(message.replace("{flag}", flag(name)))


class DataOptions(Options):
    """Corpora"""

    corpus: Literal["official", "builtin"] = "official"
    """`builtin` is a generated encyclopedia: no download, but not comparable with published scores."""
    data_dir: Path | None = None
    """Read corpora from this folder and download nothing. Default: $LONGRULE_DATA."""
    haystack: Path | None = None
    """Your own documents, a file or a folder: in place of the essays, or for --qa."""
    qa: Path | None = None
    """Your own questions and answers, as Excel, CSV or JSONL. They become the only task."""


class PromptOptions(Options):
    """Prompts"""

    suite: str = "ruler"
    """ruler, hard, recall, quick, mrcr or graphwalks."""
    tasks: Names | None = None
    """Only these tasks, as a,b, from any suite or another package. `longrule tasks` lists them."""
    tasks_file: Path | None = None
    """NVIDIA's synthetic.yaml, in place of a suite. It may hold tasks of your own."""
    set: Names | None = None
    """Change a task's setting, as vt.num_hops=8. May be repeated."""
    lengths: Lengths | None = None
    """As 4k,8k,12000, or 1k:8k:15 for 15 even steps. Default: 4k to 128k by doubling, up to the model's window."""
    samples: Whole = Field(100, ge=1, le=1_000_000)
    """Samples for each task and length."""
    share: Whole = Field(1, ge=1, le=32)
    """Ask up to so many questions about one haystack, where the task allows, so that prefix caches hit."""
    seed: Whole = 0
    """Chooses the needles, their depths and the order of the questions."""
    tokenizer: str | None = None
    """A Hugging Face name, folder or tokenizer.json, or tiktoken:NAME. Default: the model's own."""
    prompt: PromptStyle = "chat"
    """`base` sends plain text, without a chat template, for base models."""
    prefix: PrefixMode | None = None
    """Where the answer prefix goes. Default: `assistant` if the back end can continue a turn, else `user`."""

    @property
    def asked_samples(self) -> int | None:
        """None leaves the number to the experiment and the source."""
        return self.samples if "samples" in self.model_fields_set else None


class HubOptions(Options):
    """Hugging Face models and tokenizers"""

    revision: str | None = None
    """A branch, tag or commit of the model on the hub."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model or tokenizer."""


class ModelOptions(HubOptions):
    """The model"""

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """hf: `auto` is float32 on the CPU and the checkpoint's own type elsewhere."""
    device_map: str | None = None
    """hf: cpu, cuda, cuda:1, mps, or auto to spread over all GPUs. Default: the best device present."""
    attention: str | None = None
    """hf: the attention implementation, such as sdpa, eager or flash_attention_2."""
    yarn: Decimal | None = Field(None, gt=1)
    """hf: stretch the window by this factor with YaRN."""
    yarn_original: Whole | None = Field(None, gt=0)
    """hf: the trained window that --yarn stretches. Default: from the model's config."""
    fast_path: Literal["auto", "on", "off"] = "auto"
    """hf: read a prompt in chunks where memory needs it. `auto` leaves a model that you have loaded alone."""
    beyond_window: bool = False
    """Also run lengths past the model's window."""
    option: Repeated | None = Field(None, repr=False)
    """An option of a plugin's back end, as NAME=VALUE. May be repeated."""


class ServerOptions(Options):
    """Servers and APIs"""

    base_url: Urls | None = Field(None, repr=False)
    """The server's address, such as http://localhost:8000/v1. Repeat it to share the load among several."""
    api_key_env: str | None = None
    """The environment variable that holds the key. Needed to send a vendor's key to another address."""
    header: Repeated | None = Field(None, repr=False)
    """An extra HTTP header, as 'Name: value'. May be repeated. A key in it is never recorded."""
    extra_body: JsonObject | None = Field(None, repr=False)
    """A JSON object to merge into every request. A null removes a field."""
    window: Length | None = None
    """The model's window, where the server does not tell it."""

    @property
    def address(self) -> str | None:
        """For a back end, which is made for one server."""
        return self.base_url[0] if self.base_url else None


class ReasoningOptions(Options):
    """Reasoning models"""

    reasoning: str | None = Field(None, coerce_numbers_to_str=True)
    """Let the model think, and drop the prefix: a budget (4096), an effort (low), or both (high:20000)."""
    no_reasoning: bool = False
    """Turn thinking off."""
    reply_room: Whole = Field(0, ge=0)
    """Extra reply tokens. A run adds them by itself if a chat model talks before it answers; 0 forbids that."""

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.reasoning is not None and self.no_reasoning:
            raise ValueError("--reasoning and --no-reasoning contradict each other. Drop one")
        _ = self.thinking
        return self

    @property
    def thinking(self) -> Thinking:
        return Thinking("off") if self.no_reasoning else Thinking.parse(self.reasoning)

    @property
    def room(self) -> int:
        """Reply tokens beyond the task's own budget. They come on top of the length."""
        return self.thinking.tokens + self.reply_room


class LoadOptions(Options):
    """Load, money and time"""

    concurrency: Whole | None = Field(None, ge=1, le=4096)
    """Most requests in flight, for each server or worker. Default: 16, or the server's slots if it has fewer."""
    tokens_in_flight: Length | None = None
    """Most tokens in flight, for each server or worker. A longer request goes alone."""
    requests_per_minute: Decimal | None = Field(None, gt=0)
    """Pace requests, retries included."""
    tokens_per_minute: Count | None = None
    """Pace by prompt and reply tokens."""
    retries: Whole = Field(6, ge=0, le=100)
    """How often a failed request is tried again. One that meets a rate limit waits instead."""
    timeout: Seconds | None = None
    """For one request, as 90s or 5m. Default: 10 minutes, and more for long prompts and replies."""
    price: Price | None = None
    """Dollars a million tokens, as INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]. Default: from genai-prices."""
    long_price: LongPrice | None = None
    """With --price: the rates for a prompt above so many tokens, as 272k:8,30."""
    max_cost: Decimal | None = Field(None, gt=0)
    """Stop before this command has spent so many dollars."""
    max_tokens: Count | None = None
    """Stop before this command has used so many tokens, as 20m (20,000,000)."""
    max_time: Seconds | None = None
    """Stop before this command has run so long, as 90s, 30m or 2h."""
    batch: bool = False
    """openai:, anthropic: and gemini: use the batch API, at half the price. Repeat the command to collect."""
    yes: bool = False
    """Do not ask before a run that may cost over $10."""
    no_first_check: bool = False
    """Skip the short test of the set-up that comes before a long run."""


class ScaleOptions(Options):
    """Many GPUs and machines"""

    workers: Whole | None = Field(None, ge=1, le=1024)
    """Run so many replicas of the model, as Ray actors. Default with --ray: as many as its GPUs hold."""
    ray: str | None = None
    """The address of a Ray cluster, or `auto`. Default with --workers: a new one on this machine."""
    gpus_per_worker: Whole | None = Field(None, ge=0, le=64)
    """Default: 1 for hf: where there are GPUs, else 0. An hf: model is spread over its worker's GPUs."""
    shard: Shard | None = None
    """Run only part I of N, as 3/8, for a job array. `longrule merge` joins the parts."""

    @property
    def uses_workers(self) -> bool:
        return bool(self.workers or self.ray)


class RuleOptions(Options):
    """Effective length"""

    rule: Rule | None = None
    """`ruler`: the paper's threshold. `relative`: 85% of the score at the shortest length."""
    threshold: Score | None = Field(None, ge=0, lt=100)
    """Your own score to beat, from 0 to 100."""
    fail_under: Bars | None = None
    """Exit with 3 if Avg is under this score (80), or the effective length under this length (32k)."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.rule == "custom" and self.threshold is None:
            raise ValueError("--rule custom needs --threshold")
        if self.rule in ("ruler", "relative") and self.threshold is not None:
            raise ValueError(f"--rule {self.rule} sets its own threshold. Drop --rule or --threshold")
        return self


class JudgeOptions(Options):
    """The judge"""

    judge: str | None = Field(None, repr=False)
    """With --qa: a model that grades the replies. Quote it with its own options, as "MODEL --base-url URL"."""


class JudgingOptions(JudgeOptions):
    """What `score` takes for it."""

    max_cost: Decimal | None = Field(None, gt=0)
    """Stop before the judge has cost so many dollars."""
    yes: bool = False
    """Do not ask before grading that may cost over $10."""


class TaskOptions(DataOptions, PromptOptions):
    @model_validator(mode="before")
    @classmethod
    def _own_questions_are_a_suite(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("qa") and values.get("suite", "own") != "own":
            raise ValueError("--qa makes a task of its own. Drop --suite")
        if values.get("suite") == "own" and not values.get("qa"):
            raise ValueError("--suite own needs your questions. Name their file with --qa")
        return values | {"suite": "own"} if values.get("qa") else values


class GenerateOptions(ReasoningOptions, HubOptions, TaskOptions):
    """All that `generate` takes."""


class WriteOptions(Options):
    """The files"""

    out: Path = Path("prompts")
    """Prompts go to OUT/LENGTH/data/TASK/validation.jsonl, or in other formats to OUT/LENGTH/test/."""
    format: FileFormat = "nvidia"
    """`parquet` has NVIDIA's fields, for `datasets`. `kvpress` has that tool's columns, as JSONL or Parquet."""
    workers: Whole | None = Field(None, ge=1, le=1024)
    """Processes that make prompts. Default: one for each core, if the job is large."""
    dry_run: bool = False
    """Print the token count and stop."""


class OutputOptions(Options):
    """Output"""

    out: Path | None = None
    """The run folder. Default: runs/MODEL."""
    label: str | None = None
    """A name for the run, in results and in its default folder."""
    same_model: bool = False
    """Resume although the label, or what the server tells or how it answers, has changed. The result says so."""
    dry_run: bool = False
    """Print the tokens and the price by length, and stop."""
    no_report: bool = False
    """Do not write report.html at the end."""


class NeedleOptions(Options):
    """The grid and the needles"""

    depths: Percents | None = None
    """In percent, as 0,25,50. Default: --depth-steps from 0 to 100."""
    depth_steps: Whole = Field(11, ge=2, le=1000)
    """How many depths."""
    spacing: Literal["linear", "sigmoid"] = "linear"
    """`sigmoid` is dense at both ends."""
    repeats: Whole | None = Field(None, ge=1, le=1_000_000)
    """Samples in each cell; the same as --samples. Default: 3."""
    needles: Whole = Field(1, ge=1, le=100)
    """How many random needles: the first at the depth, the others evenly over the rest."""
    needle: Repeated | None = None
    """Your own needle. May be repeated."""
    question: str | None = None
    """The question about your needles."""
    answer: Repeated | None = None
    """Words of a needle that the reply must hold. May be repeated, for a share of the credit each."""


class SweepOptions(Options):
    """The sweep"""

    vary: Varied | None = None
    """A task's setting and its values, as vt.num_hops=2,4,8. May be repeated. `longrule tasks` lists them."""
    preset: Literal["paper"] | None = None
    """`paper` is the whole study of section 5 of RULER's paper."""


class SearchOptions(Options):
    """The search"""

    tolerance: Points = Field(1, gt=0, le=20)
    """A length within so many points of the threshold may be called either way."""
    strict: bool = False
    """95% confidence for the whole search, for about twice the tokens."""
    refine: Whole = Field(0, ge=0, le=8)
    """Halve the gap between the last length that passes and the first that fails so many times."""
    monotone: bool = False
    """Assume that scores do not recover with length, so that one length that fails settles all longer ones."""
    up_to: Length | None = None
    """Ask only whether the model holds at this length, such as 128k."""


class GateOptions(Options):
    """The gate"""

    margin: Annotated[float, BeforeValidator(read_sure_margin)] = 2
    """The fall in score, in points, that still counts as no worse. For MRCR and GraphWalks the default is 10."""
    tolerance: Points = Field(1, ge=0.1, le=20)
    """A fall within so many points of the margin may be called either way."""
    fail_fast: bool = False
    """Stop at the first "worse"."""
    quick: bool = False
    """Only rank the variants, by how far their token probabilities drift on a few prompts. It gives no verdict."""


class RunOptions(
    OutputOptions,
    JudgeOptions,
    RuleOptions,
    ScaleOptions,
    LoadOptions,
    ReasoningOptions,
    ServerOptions,
    ModelOptions,
    TaskOptions,
):
    """All that `run` takes."""

    no_context: bool = False
    """Also ask the QA questions without their documents."""
    from_dir: Path | None = None
    """Send the prompt files of this folder, in NVIDIA's layout, unchanged."""

    @model_validator(mode="after")
    def _scale_makes_sense(self) -> Self:
        if self.gpus_per_worker is not None and not self.uses_workers:
            raise ValueError("--gpus-per-worker needs --workers or --ray")
        if self.judge and not self.qa:
            raise ValueError("--judge grades only your own questions. Name them with --qa, or drop it")
        if self.long_price and not self.price:
            raise ValueError("--long-price needs --price, for the shorter prompts")
        if self.shard and self.fail_under:
            raise ValueError("A shard is only a part of the run. Give --fail-under to `longrule merge`")
        return self

    @property
    def tier(self) -> str | None:
        """The service tier that is asked for."""
        body = json.loads(self.extra_body or "{}")
        return str(body.get("service_tier") or body.get("serviceTier") or "").lower() or None


_FOR_ALL = {
    *TaskOptions.model_fields,
    *RuleOptions.model_fields,
    *JudgeOptions.model_fields,
    *(
        "out",
        "dry_run",
        "no_report",
        "max_cost",
        "max_tokens",
        "max_time",
        "yes",
        "shard",
        "no_context",
        "from_dir",
    ),
} - {"tokenizer", "prompt", "prefix"}
PER_MODEL = tuple(name for name in RunOptions.model_fields if name not in _FOR_ALL)
"""What one of several models may have for itself. The problems, the rule and the budget are the same for all."""
RIVALS = ({"reasoning", "no_reasoning"}, {"rule", "threshold"}, {"samples", "repeats"})
"""Two ways to set one thing. The more specific of two sources replaces both."""
