"""What the runner asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from longrule.core.options import ModelOptions

Finish = Literal["stop", "length", "refusal"]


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


@dataclass(frozen=True)
class Reply:
    text: str
    """Only what the model wrote: neither the prompt nor the prefix."""
    finish: Finish = "stop"
    prompt_tokens: int | None = None
    """How many prompt tokens the model says it read, cached ones included."""
    output_tokens: int | None = None


class Backend(ABC):
    """A model. Raise `SampleError` to leave one sample unscored, `LongruleError` to stop the run."""

    def __init__(self, name: str, options: ModelOptions) -> None:
        self.name = name
        self.options = options

    @abstractmethod
    def describe(self) -> ModelInfo:
        """Must be cheap: a dry run calls it, and should load no weights."""

    def start(self, length: int) -> None:  # noqa: B027
        """Get ready for requests of up to `length` tokens. Called once, before the first."""

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """Decode greedily from exactly this prompt."""

    def close(self) -> None:  # noqa: B027
        """Free what `start` took."""
