"""Sending samples until none is left."""

from collections import Counter

from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.runner.attempt import attempt
from longrule.runner.ledger import Done
from longrule.runner.plan import Plan
from longrule.store import RunWriter

_GIVE_UP_AFTER = 3
"""Failures in a row at one length, after which its other samples would only fail too."""


def execute(plan: Plan, writer: RunWriter, done: Done, events: Events) -> None:
    left = Counter(key.length for key in plan.order() if key not in done)
    if not left:
        return
    plan.backend.start(max(left))
    failures: Counter[int] = Counter()
    samples = tokens = 0
    events.progress(0, 0, _tokens(left))
    for key in plan.order():
        if key in done or not left[key.length]:
            continue
        record = attempt(plan, plan.maker.make(key))
        writer.append(record)
        left[key.length] -= 1
        failures[key.length] = failures[key.length] + 1 if record.problem else 0
        if record.problem and failures[key.length] == _GIVE_UP_AFTER:
            events.warn(f"Giving up on {format_length(key.length)}: {record.problem.message}")
            left[key.length] = 0
        samples, tokens = samples + 1, tokens + key.length
        events.progress(samples, tokens, _tokens(left))


def _tokens(samples_by_length: Counter[int]) -> int:
    return sum(length * samples for length, samples in samples_by_length.items())
