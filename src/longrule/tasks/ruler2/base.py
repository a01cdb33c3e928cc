"""What RULERv2's tasks have in common: labelled items in random order, and no answer prefix."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from pydantic import Field

from longrule.core.seeds import Rng
from longrule.corpora import Corpora
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Stream

GROUP = 4
"""Items with one label, in the multi-value tasks."""
GAP = "\n\n"


class Form(NamedTuple):
    header: str
    request: str
    metric: str
    reply_budget: int
    """It holds a right reply, and some working where the model must solve."""


class Ruler2Settings(TaskSettings):
    reply_limit: int | None = Field(None, ge=1)
    """Lowers the reply budget, as short lengths do."""


S = TypeVar("S", bound=Ruler2Settings)


class Ruler2Task(Task[S]):
    def __init__(self, name: str, settings: S, corpora: Corpora) -> None:
        self.settings = settings
        self.metric = f"ruler2_{self.form.metric}"
        super().__init__(name, settings, corpora)

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @property
    def reply_budget(self) -> int:
        return min(self.form.reply_budget, self.settings.reply_limit or self.form.reply_budget)


def numbers(digits: int, rng: Rng) -> Iterator[str]:
    """None comes twice."""
    least = 10 ** (digits - 1)
    return (str(least + number) for number in rng.order(9 * least))


def titles(form: str, labels: Iterable[str], group: int = 1) -> Stream[str]:
    return Stream(form.format(id=label) for label in labels for _ in range(group))
