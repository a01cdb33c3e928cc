"""A folder's batches during one command. Set-up requests stay with the ordinary executor."""

from collections.abc import Callable
from functools import cached_property

from longrule.core.events import Events
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.prompts.source import SampleSource
from longrule.runner.batch.account import Account
from longrule.runner.batch.collecting import Collector
from longrule.runner.batch.pricing import charge_batches
from longrule.runner.batch.sending import Sender
from longrule.runner.caller import Caller
from longrule.runner.plan import Plan
from longrule.runner.schedule import Schedule
from longrule.runner.thinking_room import ThinkingRoom
from longrule.store.batches import read_batches


class BatchExecutor:
    def __init__(self, plan: Plan, caller: Caller, source: SampleSource) -> None:
        self._plan, self._caller, self._source = plan, caller, source
        self.out = read_batches(plan.folder)
        self._ended: set[str] = set()
        self._carried = 0, 0.0

    @cached_property
    def account(self) -> Account:
        return Account(self._caller.model.backend, self._plan.folder, self._plan.load.retries)

    @property
    def waiting(self) -> int:
        """The samples that the vendor is still working on."""
        return sum(len(batch.waiting) for batch in self.out if batch.name not in self._ended)

    def collect(
        self, append: Callable[[Record], None], commit: Callable[[float], None], events: Events
    ) -> None:
        """`commit` makes the records last, and is given the cost that none of them holds."""
        folder = self._plan.folder
        for batch in [batch for batch in self.out if batch.waiting]:
            if batch.id is None:
                if not self.account.recover(batch, events):
                    batch.forget(folder)
                    self.out.remove(batch)
                    continue
                batch.save(folder)
            collector = Collector(self.account, self._plan, self._caller, self._source, append)
            if batch.id and collector.collect(batch, events):
                commit(collector.unrecorded_cost)
                batch.save(folder)
                self._ended.add(batch.name)

    def carry(self) -> None:
        """Count the earlier commands' batches against this one's limits."""
        charge_batches(self._caller.limits, self.out)
        self._carried = sum(batch.tokens for batch in self.out), sum(batch.cost for batch in self.out)

    def send(
        self,
        plan: Plan,
        schedule: Schedule,
        room: ThinkingRoom,
        scale: Callable[[Key], float | None],
        events: Events,
    ) -> None:
        Sender(self.account, plan, self._caller, self._source, room, self.out, self._carried).send(
            schedule, scale, events
        )
