"""Samples whose replies are kept as log-probabilities, for the screen."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

from longrule.core.backend import Reply, Request, TokenChoice
from longrule.core.errors import LongruleError
from longrule.core.samples import Key, Sample
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import Outcome, Try, attempt
from longrule.runner.executors.local import LocalExecutor
from longrule.runner.model import Model

_TOP_TOKENS = 20
"""The most that vLLM gives by default."""
_STEPS = 32
"""Enough for an answer, even behind a short sentence. What a model adds after that would dilute the drift."""


class LogprobExecutor(LocalExecutor):
    def __init__(self, model: Model, source: SampleSource, samples: dict[Key, Sample]) -> None:
        """`samples` is shared among the models, so that each is made once."""
        super().__init__(model, source)
        self.replies: dict[Key, tuple[TokenChoice, ...]] = {}
        self._samples = samples

    def prepare(self, key: Key, scale: float | None, reply_room: int) -> Try:
        if key not in self._samples:
            sample = self.source.make(key, scale)
            self._samples[key] = replace(sample, budget=min(sample.budget, _STEPS))
        return partial(self._try, self._samples[key])

    def complete(self, request: Request) -> Reply:
        return super().complete(replace(request, top_logprobs=_TOP_TOKENS))

    def _try(self, sample: Sample, timeout: float) -> Outcome:
        record, reply = attempt(self.model, self.source, sample, self.complete, timeout)
        if isinstance(reply, Reply) and not record.problem:
            # With the chosen token alone, nothing bounds the others.
            if not (steps := tuple(takewhile(lambda step: len(step.top) > 1, reply.logprobs))):
                raise LongruleError(
                    f"{self.model.name} sent no log-probabilities of its likeliest tokens. Update the server, "
                    "turn its speculative decoding off, or drop --quick."
                )
            self.replies[sample.key] = steps
        return record, reply
