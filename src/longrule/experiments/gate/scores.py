"""One model's scores, as a gate looks them up."""

from collections import Counter
from collections.abc import Iterable

from longrule import scoring
from longrule.analysis.observations import Observation
from longrule.analysis.tally import prompt_id
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key

_GRAVE = ("too_long", "cut", "out_of_memory")
"""The next sample of that length would fare no better."""


class Scores:
    def __init__(self, manifest: Manifest, records: Iterable[Record]) -> None:
        self.obstacles: dict[int, str] = {}
        """Why a length can go no further."""
        self.tokens: Counter[tuple[str, int]] = Counter()
        self.cost: dict[tuple[str, int], float] = {}
        self._metrics = {name: task.metric for name, task in manifest.protocol.tasks.items()}
        self._scores: dict[Key, float | None] = {}
        self._prompts: set[tuple[str, int, int]] = set()
        for record in records:
            self.add(record, fresh=False)

    def add(self, record: Record, *, fresh: bool = True) -> None:
        """A sample counts once, by its first scored record."""
        if self._scores.get(record.key) is not None or record.task not in self._metrics:
            return
        cell = record.task, record.length
        if record.finish:
            self.tokens[cell] += (record.counted_tokens or record.prompt_tokens) + (record.output_tokens or 0)
        if record.cost is not None:
            self.cost[cell] = self.cost.get(cell, 0) + record.cost
        if record.problem:
            self._scores[record.key] = None
            if fresh and record.problem.cause in _GRAVE:
                self.obstacles.setdefault(record.length, record.problem.message)
        elif (prompt := prompt_id(record)) is not None and (*cell, prompt) in self._prompts:
            self._scores[record.key] = None  # it is no new evidence
            self.obstacles.setdefault(record.length, f"{record.task} repeats its prompts. Use other --tasks.")
        else:
            self._scores[record.key] = scoring.of_record(self._metrics[record.task], record)
            if prompt is not None and not record.question:  # its repeats are one observation already
                self._prompts.add((*cell, prompt))

    def lacking(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if key not in self._scores]

    def unscored(self, length: int) -> list[Key]:
        return [key for key, score in self._scores.items() if key.length == length and score is None]

    def observation(self, keys: list[Key]) -> Observation | None:
        """Of one draw's samples; None until each has been tried."""
        return None if self.lacking(keys) else Observation.of([self._scores[key] for key in keys])
