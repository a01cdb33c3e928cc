"""Where samples come from: a generator, prompt files, or a data set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from longrule.core.backend import ModelInfo
from longrule.core.options import PrefixMode, PromptStyle
from longrule.core.records import Calibration, CorpusEntry, TaskEntry
from longrule.core.samples import Key, Sample
from longrule.corpora import Corpora
from longrule.prompts.framing import Framing
from longrule.tasks.base import AnyTask
from longrule.tasks.suites import TaskSpec


class SampleSource(ABC):
    """Makes any sample alone, from its key."""

    seed = 0
    share = 1
    lengths: tuple[int, ...] | None = None
    """Set if the source has samples at these lengths only."""
    is_published = False
    """Its samples are a data set's rows: they have a reply budget of their own, and are not fitted to a length."""

    def __init__(self, specs: Sequence[TaskSpec], corpora: Corpora, framing: Framing) -> None:
        self.specs = {spec.name: spec for spec in specs}
        self.corpora = corpora
        self.framing = framing
        self.calibration: Calibration | None = None
        self._tasks: dict[tuple[str, int | None], AnyTask] = {}

    @abstractmethod
    def make(self, key: Key, scale: float | None = None) -> Sample: ...

    @abstractmethod
    def count(self, name: str, length: int, asked: int | None, usual: int) -> int:
        """How many samples a cell gets, if the user has `asked` for so many, or else by default."""

    @abstractmethod
    def check(
        self, names: Sequence[str], lengths: Sequence[int], samples: int, *, repeats: bool = False
    ) -> None:
        """Refuse now what would fail in the middle of the run.

        `repeats`: the caller counts the repeats of a question as one, which other tools would not.
        """

    @abstractmethod
    def solve(self, sample: Sample) -> list[str] | None:
        """The answers, for a simulated model."""

    @abstractmethod
    def corpus_entries(self, names: Sequence[str]) -> dict[str, CorpusEntry]:
        """Loads the corpora of these tasks."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    @property
    def style(self) -> PromptStyle:
        return self.framing.style

    @property
    def prefix(self) -> PrefixMode:
        return self.framing.prefix

    def task(self, name: str, length: int | None = None) -> AnyTask:
        if (name, length) not in self._tasks:
            self._tasks[name, length] = self.specs[name].task(self.corpora, length)
        return self._tasks[name, length]

    def budget(self, name: str, length: int | None = None) -> int:
        return self.task(name, length).reply_budget

    def size(self, name: str, length: int, within: int | None = None) -> int:
        """The most tokens of a prompt and its reply. It is exact enough to tell whether they fit `within`."""
        return length

    def longest(self, lengths: Sequence[int], within: int | None = None) -> int:
        return max(self.size(name, length, within) for name in self.specs for length in lengths)

    def limit(self, name: str, length: int) -> int | None:
        """How many different samples a cell has, if they can run out."""
        return self.task(name).sample_limit()

    def chance(self, name: str, length: int) -> float | None:
        """What a guess scores, where that depends on the length or the data."""
        return None

    def check_model(self, info: ModelInfo) -> None:  # noqa: B027
        """Refuse one that cannot be sent these samples."""

    def questions(self, name: str, length: int) -> int:
        """How many samples in a row ask about one haystack."""
        return 1

    def own_questions(self, name: str) -> int | None:
        """How many the task has, if they are the user's. Sample n then asks the same as sample n plus so many."""
        return None

    def draw(self, name: str, length: int, number: int, samples: int | None = None) -> list[Key]:
        """The samples of one observation: a haystack's questions, or an own question's repeats among `samples`."""
        count, own = self.questions(name, length), self.own_questions(name)
        if own and count == 1:
            return [Key(name, length, n) for n in range(number, max(samples or 0, number + 1), own)]
        return [Key(name, length, number * count + i) for i in range(count)]

    def ready(self, *, offline: bool) -> list[str]:
        """The tasks; if `offline`, only those that need no download."""
        return [
            name for name in self.specs if not (offline and self.corpora.may_download(self.task(name).corpus))
        ]

    def task_entries(self) -> dict[str, TaskEntry]:
        return {name: spec.entry(self.corpora) for name, spec in self.specs.items()}

    def file_hashes(self) -> dict[str, str]:
        return {}

    def calibrate(self, calibration: Calibration) -> None:
        self.calibration, self.framing.overhead = calibration, calibration.overhead

    def expected(self, sample: Sample) -> int:
        """What the model should count."""
        overhead = self.framing.overhead
        return overhead + round((sample.tokens - overhead) * (sample.scale or 1))
