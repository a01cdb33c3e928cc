"""What such a task provides in place of drafts."""

from abc import abstractmethod
from typing import Any, ClassVar

from longrule.core.errors import UsageError
from longrule.core.samples import Draft
from longrule.corpora.datasets.rows import Problem
from longrule.tasks.base import S, Task

USUAL_BINS = (8192, 16384, 32768, 65536, 131072)


class DatasetTask(Task[S]):
    bins: ClassVar[tuple[int, ...]]
    """The lengths that its makers' files have."""
    idle_reply: ClassVar[str | None] = None
    """One that earns a score without reading."""
    is_conversation: ClassVar[bool] = False

    @abstractmethod
    def part(self, length: int) -> str:
        """The name of the files that hold this bin."""

    @abstractmethod
    def parse(self, row: dict[str, Any]) -> Problem: ...

    @abstractmethod
    def expected(self, length: int) -> tuple[int, int]:
        """The bin's rows, and the most tokens of one, for a dry run that has no files."""

    def draft(self, seed: int, index: int) -> Draft:
        raise UsageError(f"{self.name} is a published data set, and has only its own rows.")

    def solve(self, body: str) -> None:
        return None
