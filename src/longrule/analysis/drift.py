"""How far a variant's token probabilities lie from the baseline's. It ranks variants, and is never a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from longrule.core.backend import TokenChoice
from longrule.core.samples import Key

NOISE_FLOOR = 0.002
"""In nats a token. Ten times what rounding to bfloat16 gave: see docs/gate.md."""
Replies = Mapping[Key, Sequence[TokenChoice]]


class LengthDrift(BaseModel):
    length: int
    drift: float | None
    """The KL divergence from the baseline, in nats a token, as a mean over the prompts."""
    prompts: int
    parted: int
    """The prompts on which the two chose another token."""
    steps: int
    """The tokens that were compared."""


class VariantDrift(BaseModel):
    label: str
    model: str
    rank: int | None = None
    """1 drifts least. None if it lacks a prompt that the baseline answered, as its mean would be of others."""
    drift: float | None
    """The mean over the lengths."""
    drifts_from: int | None
    """The shortest length at which the drift is above the noise floor."""
    lengths: list[LengthDrift]
    error: str | None = None
    """Why it lacks prompts."""


class DriftResult(BaseModel):
    """As `gate --quick --json` prints it."""

    quick: Literal[True] = True
    baseline: str
    noise_floor: float = NOISE_FLOOR
    variants: list[VariantDrift]
    """Least drift first."""
    complete: bool
    """Every model answered every prompt."""
    tasks: list[str]
    tokens: int
    shortlist: list[str]
    """The labels of the variants to give to the gate."""
    command: str | None
    """The gate for them. None if there are none, or if a model is an object in Python."""
    warnings: list[str] = []


def divergence(baseline: Mapping[str, float], variant: Mapping[str, float]) -> float:
    """A lower bound on KL(baseline, variant), from the log-probabilities of each one's likeliest tokens.

    KL is the sum of p log(p / q) - p + q, and no term is negative, so unlisted tokens can be left out.
    A token that one list lacks gets the probability nearest the other's that it can have there.
    """
    total, least_p, least_q = 0.0, min(baseline.values()), min(variant.values())
    for token in {**baseline, **variant}:
        log_p = baseline[token] if token in baseline else min(least_p, variant[token])
        log_q = variant.get(token, min(least_q, log_p))
        total += math.exp(log_p) * (log_p - log_q - 1) + math.exp(log_q)
    return max(0.0, total)


def _common_start(
    baseline: Sequence[TokenChoice], variant: Sequence[TokenChoice]
) -> Iterator[tuple[TokenChoice, TokenChoice]]:
    """Up to and including the step where they part. After it they would go on from different texts."""
    for ours, theirs in zip(baseline, variant, strict=False):
        yield ours, theirs
        if ours.token != theirs.token:
            return


def _at_length(length: int, baseline: Replies, variant: Replies) -> LengthDrift:
    keys = sorted(key for key in baseline if key.length == length and key in variant)
    starts = [list(_common_start(baseline[key], variant[key])) for key in keys]
    drifts = [fmean(divergence(ours.top, theirs.top) for ours, theirs in start) for start in starts]
    return LengthDrift(
        length=length,
        drift=fmean(drifts) if drifts else None,
        prompts=len(keys),
        parted=sum(ours.token != theirs.token for *_, (ours, theirs) in starts),
        steps=sum(map(len, starts)),
    )


def measure(label: str, model: str, baseline: Replies, variant: Replies, error: str | None) -> VariantDrift:
    rows = [_at_length(length, baseline, variant) for length in sorted({key.length for key in baseline})]
    drifts = {row.length: row.drift for row in rows if row.drift is not None}
    return VariantDrift(
        label=label,
        model=model,
        drift=fmean(drifts.values()) if baseline.keys() <= variant.keys() else None,
        drifts_from=next((length for length, drift in drifts.items() if drift > NOISE_FLOOR), None),
        lengths=rows,
        error=error,
    )


def ranked(variants: Sequence[VariantDrift]) -> list[VariantDrift]:
    drifts = [variant.drift for variant in variants if variant.drift is not None]
    placed = [
        variant
        if (own := variant.drift) is None
        else variant.model_copy(update={"rank": 1 + sum(drift < own for drift in drifts)})
        for variant in variants
    ]
    return sorted(placed, key=lambda variant: variant.rank or math.inf)
