"""`gate --quick`: each model answers a few prompts in turn, and the variants are ranked by their drift."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from longrule import store
from longrule.analysis import drift
from longrule.analysis.drift import DriftResult
from longrule.api.commands import gate_command
from longrule.api.entrants import Entrant
from longrule.api.models import WrappedModel
from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.options import GateOptions
from longrule.core.records import Record
from longrule.core.samples import Key, Sample
from longrule.core.tokenizer import PROBE, SERVED
from longrule.experiments.grid import GridSchedule
from longrule.experiments.screen import Screen
from longrule.prompts.choice import choose_source
from longrule.prompts.source import SampleSource
from longrule.runner.caller import Caller
from longrule.runner.dispatch import Dispatcher
from longrule.runner.executors.logprobs import LogprobExecutor
from longrule.runner.forecast import Forecast, confirm_cost, forecast, joined
from longrule.runner.limits import LimitError, Limits
from longrule.runner.model import Model, connect, split_model
from longrule.runner.plan import Plan
from longrule.runner.resume import Done
from longrule.runner.retries import with_retries

_ENGINES = ("hf", "vllm", "sglang", "llamacpp")
_SHORTLIST = 3


@dataclass
class _Turn:
    """One model's part. It has no plan if it could not be reached."""

    entrant: Entrant
    connected: tuple[Model, Plan] | None = None
    replies: drift.Replies = field(default_factory=dict)
    error: str | None = None


def dry_run(entrants: Sequence[Entrant], events: Events) -> Forecast:
    with _planned(entrants, events) as (turns, _):
        return _forecast(turns)


def screen(entrants: Sequence[Entrant], events: Events, settings: GateOptions | None = None) -> DriftResult:
    """The first is the baseline. `settings` only go into the command that is suggested."""
    started = time.monotonic()
    with _planned(entrants, events) as (turns, source):
        baseline, *variants = turns
        assert baseline.connected
        (model, plan), ahead = baseline.connected, _forecast(turns)
        limits = Limits(Screen(entrants[0].options).budget(model, ahead), started)
        events.note(str(ahead))
        for warning in ahead.warnings:
            events.warn(warning)
        confirm_cost(ahead, limits.budget, events, paid=False)
        _take_turns(turns, source, limits, events)
    if not baseline.replies:
        raise LongruleError(f"The baseline {baseline.entrant.label} answered no prompt. {baseline.error}")
    ranking = drift.ranked(
        [
            drift.measure(
                turn.entrant.label,
                turn.connected[0].name if turn.connected else turn.entrant.label,
                baseline.replies,
                turn.replies,
                turn.error,
            )
            for turn in variants
        ]
    )
    shortlist = [variant.label for variant in ranking if variant.rank][:_SHORTLIST]
    by_label = {entrant.label: entrant for entrant in entrants}
    chosen = [entrants[0], *map(by_label.__getitem__, shortlist)]
    return DriftResult(
        baseline=entrants[0].label,
        variants=ranking,
        complete=not (plan.asked.too_long or any(turn.error for turn in turns)),
        tasks=list(source.specs),
        tokens=limits.tokens,
        shortlist=shortlist,
        command=gate_command(chosen, settings or GateOptions()) if shortlist else None,
        warnings=[f"{turn.entrant.label}: {turn.error}" for turn in turns if turn.error],
    )


def _engine(entrant: Entrant) -> str:
    if entrant.in_memory:
        loaded = isinstance(entrant.model, WrappedModel) or hasattr(entrant.model, "named_parameters")
        engine = "hf" if loaded else "function"
    elif len(str(entrant.model)) < 255 and store.is_run(Path(entrant.model)):
        raise UsageError(
            f"{entrant.model} is a run folder, which keeps no token probabilities. Name its model, or drop --quick."
        )
    else:
        engine = split_model(str(entrant.model))[0]
    if engine not in _ENGINES:
        raise UsageError(
            f"--quick needs token probabilities, which it reads from hf:, loaded models, vllm:, sglang: and "
            f"llamacpp:, and {entrant.label} is none of these. Drop --quick: the gate itself takes any model."
        )
    return engine


def _require_same_prompts(baseline: Model, label: str, variant: Model) -> None:
    ours, theirs = baseline.framing, variant.framing
    one, other = ours.tokenizer, theirs.tokenizer
    if one.fingerprint.startswith(SERVED) == other.fingerprint.startswith(SERVED):
        same = one.fingerprint == other.fingerprint
    else:
        same = one.encode(PROBE) == other.encode(PROBE)
    if not same:
        raise UsageError(
            f"{label} has another tokenizer than the baseline, so their token probabilities cannot be compared. "
            "Drop --quick, or that model."
        )
    if (ours.template, ours.prefix) != (theirs.template, theirs.prefix):
        raise UsageError(
            f"{label} would read other prompts than the baseline: its chat template or its prefix differs. "
            "Give all the models the same --tokenizer, --prompt, --prefix and --no-reasoning, or drop --quick."
        )


@contextmanager
def _planned(entrants: Sequence[Entrant], events: Events) -> Iterator[tuple[list[_Turn], SampleSource]]:
    """All that can be refused is refused here, before any weights are loaded."""
    if len(entrants) < 2:
        raise UsageError("Name the baseline and at least one variant.")
    if len(engines := sorted(set(map(_engine, entrants)))) > 1:
        raise UsageError(
            f"--quick compares models on one kind of back end, as {' and '.join(engines)} may spell the same "
            "token differently. Serve the baseline as the variants are served, or drop --quick."
        )
    first, *_ = (Screen(entrant.options) for entrant in entrants)
    open_source = choose_source(first.options, events, first.tasks())
    with ExitStack() as stack:

        def connected(entrant: Entrant) -> Model:
            spec = entrant.spec()
            stack.enter_context(closing(spec.backend))
            return connect(spec, entrant.options)

        baseline = connected(entrants[0])
        source = open_source(baseline.framing)
        plan = first.plan(baseline, source, Path())
        turns = [_Turn(entrants[0], (baseline, plan))]
        for entrant in entrants[1:]:
            turns.append(turn := _Turn(entrant))
            try:
                model = connected(entrant)
            except UsageError as error:
                raise UsageError(f"{entrant.label}: {error}") from None
            except LongruleError as error:
                turn.error = str(error)
                continue
            _require_same_prompts(baseline, entrant.label, model)
            own = Screen(entrant.options.model_copy(update={"lengths": plan.lengths}))
            turn.connected = model, own.plan(model, source, Path())
            turn.error = next(iter(turn.connected[1].asked.too_long.values()), None)
        yield turns, source


def _forecast(turns: Sequence[_Turn]) -> Forecast:
    ahead = joined([forecast(turn.connected[1], Done()) for turn in turns if turn.connected])
    ahead.warnings += [f"{turn.entrant.label}: {turn.error}" for turn in turns if not turn.connected]
    return ahead


def _take_turns(turns: Sequence[_Turn], source: SampleSource, limits: Limits, events: Events) -> None:
    samples: dict[Key, Sample] = {}
    stopped = None
    for place, turn in enumerate(turns):
        if not turn.connected or (place and not turns[0].replies):
            continue
        if stopped:
            turn.error = stopped
            continue
        model, plan = turn.connected
        executor = LogprobExecutor(model, source, samples)
        events.note(f"{turn.entrant.label} ({place + 1} of {len(turns)})")
        try:
            _answer(turn, executor, plan, turns[0].replies if place else None, limits, events)
        except KeyboardInterrupt:
            turn.error = stopped = "Interrupted."
        except LimitError as error:
            turn.error = stopped = f"Stopped before {error.limit}. Raise it, or lower --samples."
        except LongruleError as error:
            turn.error = str(error)
        turn.replies = dict(executor.replies)
        # The next model needs the memory. A server stays open, as the prompts may use its tokenizer.
        if not model.info.remote:
            model.backend.close()


def _answer(
    turn: _Turn,
    executor: LogprobExecutor,
    plan: Plan,
    wanted: Collection[Key] | None,
    limits: Limits,
    events: Events,
) -> None:
    def note_problem(record: Record) -> None:
        if record.problem:
            turn.error = turn.error or record.problem.message

    skipped = Done(
        Record(task=key.task, length=key.length, index=key.number)
        for key in plan.order()
        if wanted is not None and key not in wanted
    )
    limits.before_a_try()
    with_retries(partial(executor.start, executor.source.longest(plan.lengths)), plan.load.retries)
    caller = Caller(executor.model, executor, plan.load, limits)
    make = partial(executor.prepare, scale=None, reply_room=0)
    Dispatcher(caller, executor.source, GridSchedule(plan, skipped, events), make, note_problem).run()
