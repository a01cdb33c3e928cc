"""A gate's result, with what is left to do and what to know."""

from collections.abc import Iterator, Mapping, Sequence

from longrule import store
from longrule.analysis.gate.planner import stock
from longrule.analysis.gate.result import GatedLength, GatedVariant, GateResult
from longrule.analysis.notes import listed
from longrule.api.pairing import Contest, Pairing
from longrule.api.sides import LiveSide, StoredSide
from longrule.experiments.gate import stored
from longrule.experiments.gate.scores import Scores
from longrule.experiments.gate.summary import length_row, safe_up_to

_FLOOR = 20
"""A baseline that scores less has little to lose."""
_GO_ON = "Repeat the command to go on."


def conclude(
    pairing: Pairing, stopped: str | None, failed: Mapping[str, str], labels: Sequence[str]
) -> GateResult:
    """From the folders, as the last check of a server may have withdrawn samples. `failed` never took part."""
    baseline, known = pairing.baseline, pairing.baseline.reread()
    variants, warnings = {}, list[str]()
    for contest in pairing.contests:
        contest.gate, scores = pairing.new_gate(), contest.side.reread()
        contest.gate.advance(pairing.lookup(known, scores))
        variants[contest.side.label] = variant = _variant(contest, scores, pairing, stopped)
        warnings += _warnings(variant, contest, pairing)
    trials = pairing.contests[0].gate.trials
    for label, why in failed.items():
        rows = [GatedLength(length=trial.length, note=why) for trial in trials]
        variants[label] = GatedVariant(
            label=label, model=label, verdict="undecided", safe_up_to=0, tokens=0, lengths=rows, error=why
        )
    return GateResult(
        baseline=baseline.label,
        margin=pairing.settings.margin,
        tolerance=pairing.settings.tolerance,
        variants=[variants[label] for label in labels],
        baseline_model=baseline.manifest.protocol.model,
        baseline_folder=str(baseline.folder),
        baseline_tokens=sum(known.tokens[task, trial.length] for trial in trials for task in trial.tasks),
        simulated=any(side.manifest.protocol.simulated for side in (baseline, *pairing.live)),
        tasks=trials[0].tasks,
        next_step=stopped or _next_step(pairing),
        warnings=list(dict.fromkeys([*warnings, *baseline.manifest.warnings])),
    )


def _variant(contest: Contest, scores: Scores, pairing: Pairing, stopped: str | None) -> GatedVariant:
    side, trials, rows = contest.side, contest.gate.trials, []
    for trial in trials:
        lacking = not isinstance(pairing.baseline, LiveSide) and trial.is_open and pairing.is_stalled(trial)
        usual = "The baseline lacks samples." if lacking else stopped or _GO_ON
        rows.append(length_row(trial, pairing.obstacle(contest, trial.length) or usual))
    cells = [(task, trial.length) for trial in trials for task in trial.tasks]
    return GatedVariant(
        label=side.label,
        model=side.manifest.protocol.model,
        verdict=contest.gate.verdict,
        safe_up_to=safe_up_to(rows),
        tokens=sum(scores.tokens[cell] for cell in cells),
        cost=sum(scores.cost.get(cell, 0) for cell in cells) if scores.cost else None,
        folder=str(side.folder),
        lengths=rows,
        error=str(contest.error) if contest.error else None,
    )


def _next_step(pairing: Pairing) -> str | None:
    baseline = pairing.baseline
    if not (trials := [trial for contest in pairing.contests for trial in pairing.open_trials(contest)]):
        return None
    if pairing.has_failed_fast:
        return "Repeat the command without --fail-fast to settle the other lengths."
    stalled = [trial for trial in trials if pairing.is_stalled(trial)]
    if isinstance(baseline, LiveSide) or not stalled:
        return _GO_ON
    # Each return to the baseline costs its user a restart, so ask for all that is likely to be needed.
    wanted = pairing.keys(draw for trial in stalled for draw in stock(trial, growth=100))
    return stored.how_to_extend(baseline.folder, baseline.manifest, wanted)


def _warnings(variant: GatedVariant, contest: Contest, pairing: Pairing) -> Iterator[str]:
    name, rows = variant.label, variant.lengths
    # What merely waits for more samples is in the next step.
    waiting = {trial.length for trial in pairing.open_trials(contest)}
    for note in dict.fromkeys(row.note for row in rows if row.note and row.length not in waiting):
        if note != variant.error or any(row.pairs for row in rows):
            yield f"{name} is undecided at {listed(row.length for row in rows if row.note == note)}. {note}"
    if lost := sum(row.lost for row in rows if row.verdict != "undecided"):
        yield f"{lost:,} pairs of {name} lack a score. The verdicts hold whatever they would have scored."
    if weak := [row.length for row in rows if row.verdict == "no worse" and (row.baseline or 0) < _FLOOR]:
        yield f"The baseline itself scores under {_FLOOR} at {listed(weak)}, so no worse does not mean usable."
    if contest.side.unanswered:
        yield f"{name} found no needle even in the first check. If that is a surprise, check its set-up."
    if _is_the_baseline(contest.side, pairing.baseline):
        yield f'{name} has the baseline\'s model and address. For another server, write "MODEL --base-url URL".'
    yield from contest.side.manifest.warnings


def _is_the_baseline(side: LiveSide, baseline: StoredSide) -> bool:
    one, other = baseline.manifest, side.manifest
    same_server = isinstance(baseline, LiveSide) and bool(one.addresses) and one.addresses == other.addresses
    return same_server and not store.differences(one.protocol, other.protocol)
