"""It reads the prompt with the task's solver, and loses facts by a stated rule."""

import math
from collections.abc import Callable
from itertools import takewhile

import numpy as np

from longrule.core.backend import SERVER_OPTIONS, Backend, ModelInfo, Reply, Request
from longrule.core.errors import SampleError, UsageError
from longrule.core.lengths import STANDARD_LENGTHS, parse_length
from longrule.core.options import RunOptions
from longrule.core.samples import NO_CONTEXT, NONE, Sample
from longrule.core.seeds import Rng

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LOST = "???"
"""Any word could hold an answer as a substring."""


def decay(depth: float, length: int) -> float:
    """The chance that `sim:decay` recalls a fact: lowest in the middle, and falling with length."""
    return min(1.0, max(0.05, math.exp(-4 * min(depth, 1 - depth) * math.log2(length / 4096 + 1))))


def _parse_curve(text: str) -> dict[int, float]:
    points = text.removeprefix("curve:").split(",")
    try:
        if "=" in text:
            curve = {parse_length(length): float(score) for length, score in (p.split("=") for p in points)}
        else:
            curve = dict(zip(STANDARD_LENGTHS[: len(points)], map(float, points), strict=True))
        if all(0 <= score <= 100 for score in curve.values()):
            return dict(sorted(curve.items()))
    except ValueError:
        pass
    raise UsageError(
        f"sim:{text} is not a simulated model. Use sim:perfect, sim:decay, "
        "or scores from 0 to 100 by length, as in sim:4k=95,32k=88,128k=60."
    )


def _recalled(sample: Sample, answers: list[str], recalls: Callable[[float], bool]) -> list[str]:
    if sample.facts == "optional":
        # A lost needle looks like an absent one, and an absent one cannot be lost.
        return answers if all(recalls(needle.depth) for needle in sample.needles) else [NONE]
    if not sample.needles:
        return [answer for answer in answers if recalls(0.5)]
    kept = [recalls(needle.depth) for needle in sample.needles]
    if sample.facts == "all":
        return answers if all(kept) else []
    if sample.facts == "chain":
        return answers[: len(list(takewhile(bool, kept)))]
    return [answer for answer, keep in zip(sample.answers, kept, strict=True) if keep and answer in answers]


class SimulatedBackend(Backend):
    accepts = SERVER_OPTIONS  # so that a command for a server can be tried out

    def __init__(self, name: str, options: RunOptions) -> None:
        super().__init__(name, options)
        self._curve = None if name == "decay" else {1: 100.0} if name == "perfect" else _parse_curve(name)

    def describe(self) -> ModelInfo:
        return ModelInfo(
            window=None,
            tokenizer=TOKENIZER,
            decoding={"greedy": True},
            simulated=True,
            warnings=("This is a simulated model: its scores follow a rule, and measure nothing.",),
        )

    def complete(self, request: Request) -> Reply:
        sample = request.sample
        if sample is None or request.solve is None:
            raise SampleError("rejected", "A simulated model can answer only longrule's own samples.")
        answers = request.solve()
        if answers is None:
            # No program can answer a real question, so it is taken as answered if its documents are there.
            answers = list(sample.answers[:1]) if sample.context_text else []
        if sample.key.length != NO_CONTEXT:
            answers = self._lose(sample, answers)
        text = ", ".join(answers) or _LOST
        if self.options.thinking.mode == "on":
            text = f"<think>Simulated.</think>{text}"
        return Reply(text, prompt_tokens=sample.tokens, output_tokens=min(request.max_tokens, len(text) // 3))

    def _lose(self, sample: Sample, answers: list[str]) -> list[str]:
        rng, length = Rng("sim", self.name, self.options.seed, *sample.key), sample.key.length
        if self._curve is None:
            return _recalled(sample, answers, lambda depth: rng.uniform() < decay(depth, length))
        score = np.interp(math.log2(length), np.log2(list(self._curve)), list(self._curve.values()))
        return answers if 100 * rng.uniform() < score else []
