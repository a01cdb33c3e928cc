"""What a task family provides. A task never sees a tokenizer."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from longrule import scoring
from longrule.core.samples import Draft, Metric, Sample
from longrule.core.seeds import Rng
from longrule.corpora import Corpora
from longrule.corpora.types import Source
from longrule.scoring import plugged

CorpusName = Literal["essays", "squad", "hotpotqa", "mmlu", "own"]


class TaskSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=TaskSettings)


class Task(ABC, Generic[S]):
    """A family with its settings. Making one must not load a corpus."""

    settings_type: ClassVar[type[TaskSettings]]
    category: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it with any change to the prompts, so that old and new samples never mix."""
    metric: Metric = "all"
    """A built-in one, or the name of an entry point in `longrule.metrics`."""
    few_words: ClassVar[bool] = False
    """A few random words fill the prompt, so two tokenizers differ by another ratio on every sample."""

    def __init__(self, name: str, settings: S, corpora: Corpora) -> None:
        if not scoring.is_built_in(self.metric):
            plugged.load(self.metric)  # so that no reply is paid for that cannot be scored
        self.name = name
        self.settings = settings
        self.corpora = corpora

    @property
    @abstractmethod
    def reply_budget(self) -> int: ...

    @abstractmethod
    def draft(self, seed: int, index: int) -> Draft: ...

    @abstractmethod
    def solve(self, body: str) -> list[str] | None:
        """The answers, read from the prompt alone; None where no program can tell."""

    def questions_per_haystack(self, most: int, length: int) -> int:
        """How many questions can share a context while each stays a fair draw of the task."""
        return 1

    def shared_drafts(self, seed: int, haystack: int, count: int, length: int) -> list[Draft]:
        """`count` problems with the same head and, at every size, the same context."""
        raise NotImplementedError

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        """The wrong candidates of the context that the reply holds."""
        return []

    @property
    def corpus(self) -> CorpusName | None:
        """The corpus that the prompts draw on, if any."""
        return "essays" if getattr(self.settings, "type_haystack", None) == "essay" else None

    def source(self) -> Source | None:
        """Loads the corpus."""
        if self.corpus is None:
            return None
        if self.corpus == "mmlu":
            return self.corpora.mmlu().source
        return (self.corpora.essays() if self.corpus == "essays" else self.corpora.qa(self.corpus)).source

    def sample_limit(self) -> int | None:
        """How many different samples there are, if they can run out."""
        return None

    @property
    def examples(self) -> int:
        """Worked examples in each prompt."""
        return int(getattr(self.settings, "example", False))

    @property
    def chance(self) -> float | None:
        """What a guess scores, from 0 to 100; None where that is not stated."""
        return None

    def rng(self, seed: int, index: int) -> Rng:
        # The variants of a sweep, named TASK@SETTING=VALUE, draw the same needles as far as they can.
        return Rng(seed, self.name.partition("@")[0], index)


AnyTask = Task[Any]
