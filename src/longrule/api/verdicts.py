"""A gate's result, with what is left to do and what to know."""

import math
from collections.abc import Iterator, Mapping, Sequence

from longrule import store
from longrule.analysis.gate.planner import stock
from longrule.analysis.gate.result import GatedLength, GatedVariant, GateResult
from longrule.analysis.gate.trial import PairedTrial
from longrule.analysis.notes import listed
from longrule.api.pairing import Contest, Pairing
from longrule.api.sides import LiveSide, StoredSide
from longrule.core.samples import Key
from longrule.experiments.gate import stored
from longrule.experiments.gate.scores import Scores
from longrule.experiments.gate.summary import length_row, safe_up_to

_FLOOR = 20
"""A baseline that scores less has little to lose."""
_ASKING = ("prompt", "prefix", "tokenizer_sha256", "template_sha256", "reasoning", "reply_room")
"""How a model is asked, which moves its score too."""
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
        warnings=list(dict.fromkeys([*warnings, *_judged(pairing), *baseline.manifest.warnings])),
    )


def _variant(contest: Contest, scores: Scores, pairing: Pairing, stopped: str | None) -> GatedVariant:
    side, trials, rows = contest.side, contest.gate.trials, []
    for trial in trials:
        usual = "The baseline lacks samples." if _owed(pairing, contest, trial) else stopped or _GO_ON
        own = trial.pairs == sum(side.manifest.questions.get(task, math.inf) for task in trial.tasks)
        source, most = side.session.source, side.session.plan.most(trial.length)
        spent = source.is_published and any(source.limit(task, trial.length) == most for task in trial.tasks)
        rows.append(length_row(trial, pairing.obstacle(contest, trial.length) or usual, own=own, rows=spent))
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


def _owed(pairing: Pairing, contest: Contest, trial: PairedTrial) -> list[Key]:
    """What a stored baseline must answer before the trial can go on. A live one is asked by a repeat."""
    baseline = pairing.baseline
    if isinstance(baseline, LiveSide) or pairing.obstacle(contest, trial.length):
        return []
    if trial.is_open and pairing.is_stalled(trial):
        # Each return to the baseline costs its user a restart, so ask for all that is likely to be needed.
        return pairing.keys(stock(trial, growth=100))
    return baseline.scores.unscored(trial.length) if trial.verdict == "undecided" and trial.is_swamped else []


def _next_step(pairing: Pairing) -> str | None:
    baseline, contests = pairing.baseline, pairing.contests
    waiting = any(map(pairing.open_trials, contests))
    if waiting and pairing.has_failed_fast:
        return "Repeat the command without --fail-fast to settle the other lengths."
    if owed := [
        key for each in contests for trial in each.gate.trials for key in _owed(pairing, each, trial)
    ]:
        return stored.how_to_extend(baseline.folder, baseline.manifest, owed)
    return _GO_ON if waiting else None


def _warnings(variant: GatedVariant, contest: Contest, pairing: Pairing) -> Iterator[str]:
    name, rows = variant.label, variant.lengths
    # What merely waits for more samples is in the next step.
    waiting = {trial.length for trial in pairing.open_trials(contest)}
    for note in dict.fromkeys(row.note for row in rows if row.note and row.length not in waiting):
        if note != variant.error or any(row.pairs for row in rows):
            yield f"{name} is undecided at {listed(row.length for row in rows if row.note == note)}. {note}"
    if lost := sum(row.lost for row in rows if row.verdict != "undecided"):
        yield f"{lost:,} pairs of {name} lack a score. The verdicts hold whatever they would have scored."
    if whole := [row.length for row in rows if row.whole_bin]:
        yield (
            f"At {listed(whole)}, {name} was asked every row, and its verdict is for those rows as answered. "
            "The interval shows how far it could differ on other rows like them."
        )
    if weak := [row.length for row in rows if row.verdict == "no worse" and (row.baseline or 0) < _FLOOR]:
        yield f"The baseline itself scores under {_FLOOR} at {listed(weak)}, so no worse does not mean usable."
    if contest.side.unanswered:
        yield f"{name} found no needle even in the first check. If that is a surprise, check its set-up."
    if _is_the_baseline(contest.side, pairing.baseline):
        yield f'{name} has the baseline\'s model and address. For another server, write "MODEL --base-url URL".'
    ours, theirs = pairing.baseline.manifest.protocol, contest.side.manifest.protocol
    asked = ours.model_copy(update={field: getattr(theirs, field) for field in _ASKING})
    if changes := "; ".join(map(str, store.differences(ours, asked))):
        yield f"{name} is asked otherwise than the baseline, and its verdicts include that: {changes}."
    if _kept_running(contest.side, pairing.baseline):
        yield f"{name} answers the fixed prompts exactly as the stored baseline did. Was the server restarted?"
    yield from contest.side.manifest.warnings


def _judged(pairing: Pairing) -> Iterator[str]:
    side = pairing.live[0]
    if judge := side.manifest.judge:
        yield f"{judge.model} graded the replies. `longrule score {side.folder}` shows where the plain match differs."


def _kept_running(side: LiveSide, baseline: StoredSide) -> bool:
    """Other weights or another cache change the log-probabilities, if only in the last digits."""
    old, new = (
        [replies for taken in each.manifest.fingerprints if taken.has_logprobs for replies in taken.rounds]
        for each in (baseline, side)
    )
    return not isinstance(baseline, LiveSide) and any(replies in old for replies in new)


def _is_the_baseline(side: LiveSide, baseline: StoredSide) -> bool:
    one, other = baseline.manifest, side.manifest
    same_server = isinstance(baseline, LiveSide) and bool(one.addresses) and one.addresses == other.addresses
    return same_server and not store.differences(one.protocol, other.protocol)
