"""What batches cost."""

from collections.abc import Iterable
from dataclasses import replace

from longrule.runner.limits import Limits
from longrule.runner.model import Model
from longrule.store.batches import StoredBatch

_SHARE = 0.5
"""Of every rate, at all three vendors."""


def at_batch_price(model: Model) -> Model:
    """A batch has no tier, whichever the account's ordinary requests have."""
    usual = model.pricer
    return (
        replace(model, pricer=lambda used: _SHARE * usual(used._replace(tier="default"))) if usual else model
    )


def charge_batches(limits: Limits, batches: Iterable[StoredBatch]) -> None:
    """Those of earlier commands count too, or each repeat to collect them would have the whole budget anew."""
    for batch in batches:
        limits.charge(batch.tokens, batch.cost)
