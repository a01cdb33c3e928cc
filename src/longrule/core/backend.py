"""What the runner asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from longrule.core.errors import UsageError, unknown
from longrule.core.options import RunOptions
from longrule.core.rates import RateLimit
from longrule.core.samples import Message, Sample
from longrule.core.tokenizer import Tokenizer

Finish = Literal["stop", "length", "refusal"]
_USUAL_CONCURRENCY = 16
LOADING_OPTIONS = ("dtype", "device_map", "attention", "yarn", "yarn_original", "fast_path")
SERVER_OPTIONS = ("base_url", "api_key_env", "header", "extra_body")


@dataclass(frozen=True)
class ModelInfo:
    """What can be known of a model before it is asked anything."""

    window: int | None
    """Most tokens of prompt and reply together; None where the model does not say."""
    window_fix: str = ""
    """A sentence on how to get a larger window."""
    tokenizer: str | None = None
    """The model's own tokenizer, as `--tokenizer` would name it."""
    build: dict[str, Any] = field(default_factory=dict)
    """All that identifies the weights and can change a reply. A run resumes only if it is unchanged."""
    decoding: dict[str, Any] = field(default_factory=dict)
    """The decoding settings in force, with `greedy` true or false."""
    environment: dict[str, Any] = field(default_factory=dict)
    """Worth reporting, but free to change on resume: library versions, the device."""
    warnings: tuple[str, ...] = ()
    takes: Literal["ids", "text", "messages"] = "ids"
    """Which form of a `Request` is sent. With `messages` the server applies its own template."""
    continues: bool = True
    """It can go on from a given start of the assistant's turn."""
    stand_in: str | None = None
    """For `messages`: the tokenizer to calibrate on the server's counts, where `tokenizer` is not known."""
    remote: bool = False
    """A server, which takes several requests at once."""
    slots: int | None = None
    """How many requests the server works on at once, where more would only wait."""
    shared_tokens: int | None = None
    """The tokens that all requests in flight must share, where the server has such a limit."""
    provider: str | None = None
    """Its id in genai-prices."""
    simulated: bool = False
    paid: bool = False
    """Requests go to a vendor's own address."""
    replicas: int = 1
    """How many servers or workers there are. `slots` and `shared_tokens` are those of each."""
    takes_history: bool = False
    """For `messages`: it sends a request's earlier turns too."""
    claimed: int | None = None
    """The model's own window, where the server tells it apart from the one that it was started with."""

    @property
    def threads(self) -> bool:
        """Whether `complete` is called from several threads at once."""
        return self.remote or (self.slots or 1) > 1 or self.replicas > 1

    def capacity(self, options: RunOptions) -> tuple[int, int | None]:
        """The most requests, and the most tokens, in flight at one replica."""
        usual = min(_USUAL_CONCURRENCY, self.slots or _USUAL_CONCURRENCY)
        slots = (options.concurrency or usual) if self.remote or (self.slots or 1) > 1 else 1
        return slots, options.tokens_in_flight or self.shared_tokens


@dataclass(frozen=True)
class Request:
    """One prompt, in each form that a back end may need."""

    message: str
    """The user's turn."""
    prefix: str
    """The start of the assistant's turn; empty unless `--prefix assistant`."""
    text: str
    """The chat template's rendering of the message, then the prefix."""
    ids: Callable[[], list[int]]
    """The tokens of `text`, with at most one BOS. Send them as they are."""
    max_tokens: int
    """For thinking and answer together."""
    timeout: float = 600
    shared: int = 0
    """So many first characters of `message` are those of neighbouring requests too, and worth caching."""
    sample: Sample | None = None
    solve: Callable[[], list[str] | None] | None = None
    """Runs the task's solver on the prompt. Only a simulated model has a use for it."""
    top_logprobs: int = 0
    """Ask for so many of the likeliest tokens at each step, up to 20. A back end may ignore it, and a server refuse."""
    server: int | None = None
    """Where there are several addresses, the one that must answer."""
    history: tuple[Message, ...] = ()
    """The turns before `message`. `text` and `ids` hold them already."""

    def earlier_turns(self) -> list[dict[str, Any]]:
        return [turn._asdict() for turn in self.history]


class TokenChoice(NamedTuple):
    """One step of a reply. Tokens are spelled as the server spells them."""

    token: str
    logprob: float
    top: dict[str, float]
    """The log-probabilities of the likeliest tokens, likeliest first."""


@dataclass(frozen=True)
class Reply:
    text: str
    """Only what the model wrote: neither the prompt nor the prefix."""
    finish: Finish = "stop"
    prompt_tokens: int | None = None
    """How many prompt tokens the model says it read, cached ones included."""
    output_tokens: int | None = None
    """Thinking included."""
    thinking: str = ""
    """Thinking that came apart from the text. Thinking in tags stays in `text`, for the runner to remove."""
    thinking_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    """Dollars, where the service bills each reply."""
    first_token_seconds: float | None = None
    snapshot: str | None = None
    """The build that answered, where replies name it. A run stops if it changes."""
    logprobs: tuple[TokenChoice, ...] = ()
    """For each generated token, if `top_logprobs` asked for them and the server offers them."""
    system_fingerprint: str | None = None
    """What the server calls its configuration."""
    rate_limits: tuple[RateLimit, ...] = ()
    """Where the service tells them with its reply."""
    tier: str | None = None
    """The service tier that is billed, such as flex or priority."""
    requests: int = 1
    """How many it took to get the whole reply. Each bills the prompt."""
    answered_by: str | None = None
    """Another model, to which the service has routed the one that was asked for."""
    warnings: tuple[str, ...] = ()

    def with_known_count(self) -> "Reply":
        """A count of 0 is a server's way to give none."""
        return replace(self, prompt_tokens=self.prompt_tokens or None)


class BackendSettings(BaseModel):
    """Subclass it to give a back end options of its own, which users set with `--option NAME=VALUE`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def parse_settings(kind: type[BackendSettings], options: RunOptions) -> BackendSettings:
    lines = options.option or ()
    if lines and not kind.model_fields:
        raise UsageError("This back end has no options of its own. Drop --option.")
    values = dict(line.partition("=")[::2] for line in lines)
    for name in values.keys() - kind.model_fields.keys():
        raise unknown("option of this back end named", name, kind.model_fields)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else "NAME"
        raise UsageError(f"--option {name}=VALUE: {problem['msg']}.") from None


class Backend(ABC):
    """A model. Raise `SampleError` to leave one sample unscored, `LongruleError` to stop the run.

    A `RetryError` from any method has the runner call it again.
    """

    accepts: tuple[str, ...] | None = None
    """Which of the loading and server options it applies. The others are refused. None: the usual ones."""
    elsewhere: ClassVar[str] = "Set it where the model is loaded"
    """What to do about a refused option."""
    settings_type: type[BackendSettings] = BackendSettings
    negotiates = False
    """The runner may make it anew with other options, to suit what the service refuses and how the model thinks."""

    def __init__(self, name: str, options: RunOptions) -> None:
        self.name = name
        self.options = options

    @cached_property
    def settings(self) -> Any:
        """For the back end alone: a plugin may have another use for the name, or not call `__init__`."""
        return parse_settings(self.settings_type, self.options)

    @property
    def addresses(self) -> tuple[str, ...]:
        """Of its servers, which are then fingerprinted. They may hold secrets."""
        return ()

    @abstractmethod
    def describe(self) -> ModelInfo:
        """Must be cheap: a dry run calls it, and should load no weights."""

    def least_thinking(self) -> Literal["off", "low"] | None:
        """For a back end that `negotiates`: what to ask of a model that is known to think unasked."""
        return None

    def tokenizer(self) -> Tokenizer | None:
        """The server's own, for use when neither the user nor `describe` names one."""
        return None

    def choose_tokenizer(
        self, named: Callable[[], Tokenizer], warn: Callable[[str], None], *, resumed: bool
    ) -> Tokenizer:
        """A server may put its own in place of the one that `named` loads. `resumed`: the run began with that one."""
        return named()

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:  # noqa: B027
        """Told once, after `describe`. Raise `UsageError` if its ids would mean something else to the model."""

    def count(self, request: Request) -> int | None:
        """The prompt's tokens as the service counts them, where it does that free of charge."""
        return None

    def start(self, length: int) -> None:  # noqa: B027
        """Get ready for requests of up to `length` tokens. Called once, before the first."""

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """Decode greedily from exactly this prompt."""

    def close(self) -> None:  # noqa: B027
        """Free what `start` took."""
