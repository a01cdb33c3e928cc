"""All that is settled before the first request, as plain data."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from longrule.core.records import Manifest, Protocol
from longrule.core.samples import Key
from longrule.core.seeds import digest
from longrule.prompts.source import SampleSource
from longrule.runner.model import Model
from longrule.runner.prices import Tokens

_BARE_QUESTION_TOKENS = 300


class Quota(NamedTuple):
    """What one task gets at one length."""

    samples: int
    questions: int
    """So many in a row share a haystack."""
    most: Tokens
    """Of one sample."""
    price: float | None


class Load(NamedTuple):
    slots: int
    """The most requests in flight, over all replicas."""
    tokens: int | None
    """Likewise for tokens."""
    retries: int
    timeout: float | None
    requests_per_minute: float | None
    tokens_per_minute: int | None


@dataclass(frozen=True)
class Plan:
    folder: Path
    asked: Manifest
    """The run.json of a folder that held this command's samples alone."""
    cells: dict[tuple[str, int], Quota]
    lengths: tuple[int, ...]
    """Those that will be run."""
    load: Load
    first_check: bool
    adaptive: bool = False
    """The cells are bounds, and the folder does not owe their samples."""
    shard: str | None = None
    same_model: bool = False
    asked_samples: int | None = None
    """Where it is adaptive: each own question that is drawn is asked as often as a grid of so many asks it."""

    def repeats(self, task: str) -> float:
        """How often a question is asked in one draw, on average."""
        return max(1, (self.asked_samples or 0) / self.asked.questions.get(task, math.inf))

    def most(self, length: int) -> int:
        """The samples that every task has at this length, or at any if it is not planned."""
        own = [quota.samples for (_, at), quota in self.cells.items() if at == length]
        return min(own or (quota.samples for quota in self.cells.values()))

    def wanted(self, task: str, length: int) -> int:
        """The cell's samples in this shard, as one bit each."""
        quota = self.cells[task, length]
        every = (1 << quota.samples) - 1
        if self.shard is None:
            return every
        # Arrays from 0 and from 1 both cover every part. A cell depends on no other, so a sharded run can grow.
        index, shards = map(int, self.shard.split("/"))
        first = (index - zlib.crc32(f"{task}/{length}".encode())) % shards
        turn = "0" * (quota.questions * (shards - 1)) + "1" * quota.questions
        return (int(turn * (quota.samples // len(turn) + 1), 2) << first * quota.questions) & every

    def order(self) -> Iterator[Key]:
        """One sample of every cell, then the next, so that any start of the run is a fair smaller run."""
        cells = [(*cell, quota, f"{self.wanted(*cell):b}"[::-1]) for cell, quota in self.cells.items()]
        for first in range(max(quota.samples for quota in self.cells.values())):
            for task, length, quota, wanted in cells:
                # A haystack's questions go together, while the cache still holds it.
                if first % quota.questions == 0 and wanted[first : first + 1] == "1":
                    last = min(quota.samples, first + quota.questions)
                    yield from (Key(task, length, n) for n in range(first, last))


def most_tokens(model: Model, source: SampleSource, task: str, length: int) -> Tokens:
    budget = source.budget(task, length)
    prompt = source.size(task, length) - budget if length else _BARE_QUESTION_TOKENS
    # At worst every shared prompt misses the cache, and pays to be written to it.
    return Tokens(
        prompt, budget + model.room, cache_writes=prompt if source.questions(task, length) > 1 else 0
    )


def quota(model: Model, source: SampleSource, task: str, length: int, samples: int) -> Quota:
    most = most_tokens(model, source, task, length)
    return Quota(samples, source.questions(task, length), most, model.pricer(most) if model.pricer else None)


def protocol(model: Model, source: SampleSource, suite: str, ready: Sequence[str]) -> Protocol:
    """`ready` has the tasks whose corpora may be loaded."""
    framing, thinking = model.framing, model.framing.thinking
    reasoning: dict[str, Any] = {"budget": thinking.tokens}
    if thinking.mode != "default":
        reasoning |= {"mode": thinking.mode, "effort": thinking.effort}
    return Protocol(
        model=model.name,
        simulated=model.info.simulated,
        build=model.info.build,
        suite=suite,
        seed=source.seed,
        prompt=source.style,
        prefix=source.prefix,
        tokenizer_sha256=framing.tokenizer.fingerprint,
        template=framing.template,
        template_sha256=digest(framing.tokenizer.template or "") if framing.template else None,
        decoding=model.info.decoding,
        reasoning=reasoning,
        share=source.share,
        reply_room=model.reply_room,
        corpora=source.corpus_entries(ready),
        tasks=source.task_entries(),
        files=source.file_hashes(),
    )
