"""Why the model missed: the mix of failure modes, and some of the samples."""

from collections import Counter
from collections.abc import Sequence

from longrule import scoring
from longrule.analysis.modes import LABELS
from longrule.analysis.result import Miss
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.core.samples import NO_CONTEXT, WORDS
from longrule.reports import colours, plots
from longrule.reports.blocks import Chart, FailedSample, FailedSamples, LegendEntry, Section, Table, Value
from longrule.reports.literal import clipped

_SHOWN = 12
_ANSWERS = 20
_CHARACTERS = 600
_AROUND = 200


def by_mode(run: Run) -> Section | None:
    rows = {row.length: row for row in run.summary.failures}
    modes = [mode for mode in LABELS if any(row.modes.get(mode) for row in rows.values())]
    if not modes:
        return Section("Failures", ["No scored sample was missed."]) if rows else None
    lengths = run.manifest.lengths
    gaps = [length for length in lengths if length not in rows]
    layers = {
        LegendEntry(LABELS[mode], colours.MODES[mode]): {
            n: 100 * row.modes[mode] / row.scored for n, row in rows.items() if mode in row.modes
        }
        for mode in modes
    }
    chart = Chart(
        "failures",
        "Failure modes by length",
        lambda figure: plots.stacks(figure, lengths, layers, gaps),
        [*layers, plots.GAP] if gaps else list(layers),
        "The modes are stacked from the bottom in the order of the legend.",
    )
    counts = {LABELS[mode]: {n: row.modes.get(mode, 0) for n, row in rows.items()} for mode in modes}
    counts["all misses"] = {n: sum(row.modes.values()) for n, row in rows.items()}
    counts["scored samples"] = {n: row.scored for n, row in rows.items()}
    table = Table(
        "failures",
        "Misses by failure mode",
        ["The reply", *map(format_length, lengths)],
        [
            [label, *(f"{row[n]:,}" if n in row else Value("no score", tone="gap") for n in lengths)]
            for label, row in counts.items()
        ],
        [
            {"length": n, "mode": mode, "misses": row.modes.get(mode, 0), "scored": row.scored}
            for n, row in rows.items()
            for mode in modes
        ],
        strong=len(modes),
    )
    line = "A miss is a sample that scores under 100. Rules sort each by its reply and its prompt."
    return Section("Failures", [line], [chart, table])


def varied(misses: Sequence[Miss], limit: int) -> list[Miss]:
    """Each pick is of the mode, then the task, then the length that has been shown least."""
    in_order = sorted(misses, key=lambda miss: (miss.task, miss.index))
    left = sorted(in_order, key=lambda miss: (miss.mode == "other", not miss.surroundings, -miss.length))
    chosen: list[Miss] = []
    shown = Counter[tuple[str, object]]()
    while left and len(chosen) < limit:
        miss = min(left, key=lambda m: (shown["mode", m.mode], shown["task", m.task], shown["at", m.length]))
        shown.update([("mode", miss.mode), ("task", miss.task), ("at", miss.length)])
        left.remove(miss)
        chosen.append(miss)
    return chosen


def _example(miss: Miss, run: Run) -> FailedSample:
    metric = run.manifest.protocol.tasks[miss.task].metric
    given = [] if metric == WORDS else scoring.found(miss.reply, miss.answers)
    answers = [(clipped(answer, _AROUND), answer in given) for answer in dict.fromkeys(miss.answers)]
    if len(answers) > _ANSWERS:
        answers[_ANSWERS:] = [(f"and {len(answers) - _ANSWERS:,} more", False)]
    depth = f", {100 * miss.depths[0]:.0f}% deep" if len(miss.depths) == 1 else ""
    surroundings = None
    if miss.surroundings:
        before, needle, after = miss.surroundings
        surroundings = before[-_AROUND:], clipped(needle, 2 * _CHARACTERS), after[:_AROUND]
    any_will_do = metric in ("any", WORDS) and len(answers) > 1
    return FailedSample(
        mode=LABELS[miss.mode],
        where=f"{miss.task} at {format_length(miss.length)}, sample {miss.index}{depth}, scored {miss.score:.0f}",
        question=clipped(miss.question, _CHARACTERS),
        surroundings=surroundings,
        expected="Any of" if any_will_do else "Expected",
        answers=answers,
        reply=clipped(miss.reply.strip(), _CHARACTERS),
    )


def samples(run: Run) -> Section | None:
    chosen = varied(run.misses, _SHOWN)
    if not chosen:
        return None
    total = sum(cell.modes.total() for (_, length), cell in run.cells.items() if length != NO_CONTEXT)
    line = (
        f"{len(chosen)} of {total:,} misses, chosen for variety and not in proportion. "
        "The longrule show command prints any sample's whole prompt."
    )
    return Section("Failed samples", [line], [FailedSamples([_example(miss, run) for miss in chosen])])
