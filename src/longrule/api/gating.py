"""`gate`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from longrule import store
from longrule.analysis.comparison.pairs import mismatches
from longrule.analysis.gate.result import GateResult
from longrule.api import running
from longrule.api.entrants import Entrant, Entry, entrants
from longrule.api.pairing import Pairing
from longrule.api.reporting import GATE_FILE, write_gate
from longrule.api.sides import LiveSide, StoredSide
from longrule.api.verdicts import conclude
from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.files import write_text
from longrule.core.options import GateOptions
from longrule.core.records import Manifest
from longrule.experiments.gate import PairedGate, stored
from longrule.experiments.gate.experiment import GateGuess
from longrule.runner.forecast import Forecast, confirm_cost, joined
from longrule.runner.limits import Budget, LimitError, Limits
from longrule.runner.retries import StoppedError
from longrule.tasks.datasets.suites import dataset_of

_BIN_MARGIN = 10
"""Three standard errors on 100 rows, for a harmless variant that changes a tenth of the scores."""


def _folder_of(entry: Entry) -> Path | None:
    model = entry["model"]
    return (
        Path(model)
        if isinstance(model, str | Path) and len(str(model)) < 255 and store.is_run(Path(model))
        else None
    )


def line_up(entries: Sequence[Entry], shared: Mapping[str, Any]) -> tuple[StoredSide | None, list[Entrant]]:
    """The stored baseline if there is one, and the models that will answer."""
    if len(entries) < 2:
        raise UsageError("Name the baseline and at least one variant: longrule gate BASELINE VARIANT.")
    if folder := next(filter(None, map(_folder_of, entries[1:])), None):
        raise UsageError(
            f"{folder} is a run folder, and only the baseline may be one. Name the variant's model, "
            "or use `longrule compare` on two finished runs."
        )
    if not (folder := _folder_of(entries[0])):
        return None, _apart(entrants(entries, shared), {})
    manifest = stored.read_baseline(folder)
    label = entries[0].get("label") or manifest.label or manifest.protocol.model
    live = entrants(entries[1:], stored.same_problems(manifest, shared))
    return StoredSide(label, folder, manifest), _apart(live, {folder.resolve(): "the baseline"})


def _apart(live: list[Entrant], owners: dict[Path, str]) -> list[Entrant]:
    """Two names or labels may be spelled alike in a path."""
    for entrant in live:
        try:
            folder = running.run_folder(PairedGate(entrant.options), entrant.spec())
        except LongruleError:
            continue  # it is reported when the model is connected
        if owner := owners.get(folder.resolve()):
            raise UsageError(
                f"{folder} belongs to {owner}, and would be {entrant.label}'s folder too. Give it another label, "
                'as "MODEL --label NAME", or pass --out.'
            )
        owners[folder.resolve()] = entrant.label
    return live


def _with_margin(settings: GateOptions, entrant: Entrant) -> tuple[GateOptions, list[str]]:
    """And a warning, if it is not the usual one."""
    if "margin" in settings.model_fields_set or not dataset_of(entrant.options):
        return settings, []
    return settings.model_copy(update={"margin": _BIN_MARGIN}), [
        f"A fall of up to {_BIN_MARGIN} points counts as no worse here, as chance alone moves a bin of 100 rows "
        "by several. --margin sets another."
    ]


def dry_run(
    entries: Sequence[Entry], shared: Mapping[str, Any], settings: GateOptions, events: Events
) -> Forecast:
    forecasts: list[Forecast] = []
    live = line_up(entries, shared)[1]
    settings, warnings = _with_margin(settings, live[0])
    for entrant in live:
        entrant = _at(entrant, [row.length for row in forecasts[0].lengths]) if forecasts else entrant
        forecasts.append(running.dry_run(PairedGate(entrant.options, settings), entrant.spec(), events))
    ahead = joined(forecasts)
    return GateGuess(**dict(ahead) | {"warnings": [*warnings, *ahead.warnings]})


def _at(entrant: Entrant, lengths: Sequence[int]) -> Entrant:
    """A variant is asked at the baseline's lengths, whatever its own window."""
    return entrant._replace(
        options=entrant.options.model_copy(update={"lengths": entrant.options.lengths or tuple(lengths)})
    )


def gate(
    entries: Sequence[Entry], shared: Mapping[str, Any], settings: GateOptions, events: Events
) -> GateResult:
    baseline, live = line_up(entries, shared)
    options = live[0].options
    settings, warnings = _with_margin(settings, live[0])
    limits = Limits(
        Budget(options.max_cost, options.max_tokens, options.max_time, options.yes), time.monotonic()
    )
    with ExitStack() as stack:
        if baseline is None:
            baseline = first = LiveSide(live.pop(0), settings, limits, events, is_baseline=True)
            stack.callback(_close, first)
            live = [_at(entrant, first.session.plan.lengths) for entrant in live]
        sides, failed = _connect(baseline, live, settings, limits, events, stack)
        folder = home(shared, sides[0].folder)
        (folder / GATE_FILE).unlink(missing_ok=True)  # an error must not leave an old verdict to be read
        pairing = Pairing(baseline, sides, settings, options.lengths, events)
        stopped = _conduct(pairing, limits, events)
        for contest in pairing.contests:
            contest.error = _close(contest.side) or contest.error
        if isinstance(baseline, LiveSide):
            baseline.close()
    result = conclude(pairing, stopped, failed, [entrant.label for entrant in live])
    result.warnings[:0] = warnings
    write_text(folder / GATE_FILE, result.model_dump_json(indent=2) + "\n")
    if not options.no_report:
        try:
            events.note(f"Report: {write_gate(result, folder / 'report.html')[0]}")
        except LongruleError as error:
            events.warn(str(error))  # the verdicts are worth printing all the same
    return result


def _conduct(pairing: Pairing, limits: Limits, events: Events) -> str | None:
    """Why it ended early, if it did."""
    try:
        if pairing.advance():
            _agree(pairing.live, limits, events)
            pairing.run()
    except KeyboardInterrupt:
        return "Interrupted. Repeat the command to go on."
    except StoppedError:
        return str(limits.out_of_time())
    except LongruleError as error:
        # If the baseline fails late, the verdicts so far still stand.
        begun = any(contest.side.scores.tokens for contest in pairing.contests)
        if isinstance(error, UsageError) or not (begun or isinstance(error, LimitError)):
            raise
        return str(error)
    finally:
        pairing.cancel()
    return None


def home(shared: Mapping[str, Any], variant: Path) -> Path:
    """Where the gate's own files go: --out, or else beside the first variant's folder."""
    return Path(shared["out"]) if shared.get("out") else variant.with_name(f"gate-{variant.name}")


def _close(side: LiveSide) -> LongruleError | None:
    """The last check of a server may find that its model has changed."""
    try:
        side.close()
    except LongruleError as error:
        return error
    return None


def _connect(
    baseline: StoredSide,
    live: list[Entrant],
    settings: GateOptions,
    limits: Limits,
    events: Events,
    stack: ExitStack,
) -> tuple[list[LiveSide], dict[str, str]]:
    """The variants that can take part, and why each other cannot."""
    sides, failed = [], []
    for entrant in live:
        try:
            side = LiveSide(entrant, settings, limits, events, is_baseline=False)
        except LongruleError as error:
            failed.append((entrant, error))
            if len(failed) == len(live):
                raise failed[0][1] from None
            events.warn(f"Going on without {entrant.label}. {error}")
            continue
        stack.callback(_close, side)
        _refuse_other_problems(baseline, side.session.plan.asked, side.label)
        sides.append(side)
    return sides, {entrant.label: str(error) for entrant, error in failed}


def _refuse_other_problems(baseline: StoredSide, asked: Manifest, label: str) -> None:
    if (judge := baseline.manifest.judge) and judge != asked.judge:
        raise UsageError(
            f"{judge.model} graded the baseline in {baseline.folder}. Give the gate the same --judge."
        )
    tasks = [task for task in asked.grid if task in baseline.manifest.protocol.tasks]
    if causes := list(mismatches(baseline.manifest, asked, tasks)):
        raise UsageError(
            f"{label} would get other problems than the baseline in {baseline.folder}: {'; '.join(causes[:3])}. "
            "Drop those options, and the gate takes the baseline's."
        )


def _agree(sides: Sequence[LiveSide], limits: Limits, events: Events) -> None:
    ahead = GateGuess(**dict(joined([side.ahead for side in sides])))
    dearest = max(sides, key=lambda side: side.session.model.info.paid)
    events.note(str(ahead))
    for warning in ahead.warnings:
        events.warn(warning)
    budget = dearest.experiment.budget(dearest.session.model, ahead)
    confirm_cost(ahead, budget, events, paid=dearest.session.model.info.paid)
    limits.budget = budget._replace(agreed=True)
