"""The sentences of a result, shared by every format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from longrule.analysis.comparison.result import Side
from longrule.analysis.headline import RELATIVE_SHARE
from longrule.analysis.modes import LABELS, Mode
from longrule.analysis.notes import listed
from longrule.analysis.ranking.result import HeldSummary, Place
from longrule.analysis.result import Scored, Summary, SweepCurve
from longrule.core.lengths import STANDARD_LENGTHS, format_length
from longrule.core.records import CACHED_SHARE, Finding
from longrule.core.text import format_dollars, format_tokens
from longrule.scoring.datasets import GRADERS


def title(summary: Summary | Side) -> str:
    name = f"{summary.label} ({summary.model})" if summary.label else summary.model
    return f"SIMULATED: {name}" if summary.simulated else name


def usage_rows(summary: Summary) -> list[list[str]]:
    """A header, then a row a length. Columns that are empty throughout are left out."""

    def seconds(*values: float | None) -> str:
        return " / ".join(f"{value:.2f}" for value in values if value is not None)

    columns = {
        "length": [format_length(row.length) for row in summary.usage],
        "mean prompt": [f"{row.prompt_tokens // row.replies:,}" for row in summary.usage],
        "as counted": [
            f"{row.counted_tokens // row.replies:,}" if row.counted_tokens else "unchecked"
            for row in summary.usage
        ],
        "tokens in": [format_tokens(row.counted_tokens or row.prompt_tokens) for row in summary.usage],
        "tokens out": [format_tokens(row.output_tokens) for row in summary.usage],
        "cost": ["" if row.cost is None else format_dollars(row.cost) for row in summary.usage],
        "seconds: median / p95": [seconds(row.seconds_median, row.seconds_p95) for row in summary.usage],
        "to first token": [seconds(row.first_token_median) for row in summary.usage],
        "in flight": [str(row.concurrency) for row in summary.usage],
    }
    return [
        list(row)
        for row in zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True)
    ]


def interval(score: Scored) -> str:
    return f"{score.low:.1f} to {score.high:.1f}"


def effective(result: Summary | Side | SweepCurve | Place) -> str:
    length, open_lengths = result.effective_length, result.depends_on_unscored
    if length is None:
        return "cannot be told without the unscored samples" if open_lengths else "cannot be told"
    if not length:
        return f"under {format_length(result.lengths[0].length)}"
    words = ("at least " if result.at_least else "") + format_length(length)
    shorter = {"fails": result.fails_at, "may fail": open_lengths}
    buts = " and ".join(f"{verb} at {listed(lengths)}" for verb, lengths in shorter.items() if lengths)
    return f"{words} but {buts}" if buts else words


def _by_bin(summary: Summary, field: str) -> str:
    """As: bfs 12.0 at 8K, 4.0 at 16K; parents 2.0 at 8K."""
    rows: dict[str, list[str]] = {}
    for cell in summary.cells:
        if (value := getattr(cell, field)) is not None:
            rows.setdefault(cell.task, []).append(f"{value:.1f} at {format_length(cell.length)}")
    return "; ".join(f"{task} {', '.join(values)}" for task, values in rows.items())


def quirks(summary: Summary) -> str | None:
    if not (summary.dataset and (costs := [cell.quirk_cost for cell in summary.cells if cell.scored])):
        return None
    quirk = GRADERS[summary.protocol["tasks"][summary.cells[0].task]["metric"]].quirk
    cost = f"these points: {_by_bin(summary, 'quirk_cost')}" if any(costs) else "nothing here"
    return f"The makers' metric punishes {quirk}. That cost {cost}."


def beside_rows(summary: Summary) -> list[str | None]:
    """What a data set's score must not be read without."""
    costly = any(cell.quirk_cost for cell in summary.cells)
    return [chance(summary), quirks(summary) if costly else None] if summary.dataset else []


def benchmark(summary: Summary) -> str:
    return summary.dataset or ("RULERv2" if summary.protocol.get("suite") == "ruler2" else "RULER")


def credit(suite: str, dataset: str | None) -> str:
    if dataset:
        return f"Made by longrule. The tasks are those of OpenAI's {dataset}."
    whose = {"own": "The prompt is that of RULER's QA", "ruler2": "The tasks are those of NVIDIA's RULERv2"}
    return f"Made by longrule. {whose.get(suite, 'The tasks follow RULER (Hsieh et al. 2024)')}."


def chance(summary: Summary) -> str | None:
    if summary.dataset:
        levels_by_bin = _by_bin(summary, "chance")
        return f"Always answering with an empty list scores: {levels_by_bin}." if levels_by_bin else None
    levels = {cell.task: cell.chance for cell in summary.cells if cell.chance}
    parts = ", ".join(f"{task} {level:.3g}" for task, level in levels.items() if level >= 1)
    return f"Guessing scores: {parts}." if parts else None


def claimed(summary: Summary, form: str = " (claimed: {})") -> str:
    return form.format(format_length(summary.claimed_length)) if summary.claimed_length else ""


def allowed_range(summary: Summary) -> str:
    shortest, longest = summary.effective_range
    first = f"under {format_length(summary.lengths[0].length)}"
    low = format_length(shortest) if shortest else first
    if longest is None:
        return f"{low} or more" if shortest else "any length"
    return f"only {low}" if longest == shortest else f"{low} to {format_length(longest)}"


def _counted(summary: Summary) -> Sequence[Scored]:
    """The curve that the effective length is read from."""
    return (summary.questions and summary.questions.lengths) or summary.lengths


def threshold_range(summary: Summary) -> tuple[float, float] | None:
    """A threshold that is a share of the first score is as unsure as that score."""
    base = _counted(summary)[0]
    if summary.rule != "relative" or summary.adaptive or isinstance(summary, HeldSummary):
        return None
    if summary.threshold is None or base.low is None or base.high is None:
        return None
    return RELATIVE_SHARE * base.low, RELATIVE_SHARE * base.high


def allowed(summary: Summary, words: str | None = None) -> str:
    """With the reason, where a length may pass although its whole interval is under the threshold."""
    words = words or allowed_range(summary)
    band, longest = threshold_range(summary), summary.effective_range[1]
    last = next((row for row in _counted(summary) if row.length == longest), _counted(summary)[-1])
    if band and last.high is not None and band[0] < last.high <= (summary.threshold or 0):
        return f"{words}, as the threshold itself could be as low as {band[0]:.1f}"
    return words


def rule(summary: Summary) -> str:
    if isinstance(summary, HeldSummary):
        return summary.rule_words
    if summary.rule == "ruler":
        kind = summary.protocol["prompt"] or "chat"
        return f"above {summary.threshold:g}, RULER's threshold for {kind} models"
    if summary.rule == "custom":
        return f"above {summary.threshold:g}, your threshold"
    figure = "" if summary.threshold is None else f"{summary.threshold:.1f}, which is "
    return f"above {figure}85% of the score at {format_length(summary.lengths[0].length)}"


def bar(summary: Summary) -> str:
    figure = f"the threshold of {summary.threshold:.1f}"
    if summary.rule == "relative":
        return f"{figure} (85% of its score at {format_length(summary.lengths[0].length)})"
    return figure


def spent(summary: Summary) -> str | None:
    return None if summary.cost is None else f"Cost: about {format_dollars(summary.cost)}."


def averages(summary: Summary) -> str | None:
    if summary.avg is None:
        return None
    lengths = tuple(row.length for row in summary.lengths)
    paper = "; the paper's cover 4K to 128K" if summary.protocol["suite"] == "ruler" else ""
    over = "" if lengths == STANDARD_LENGTHS else f" (over {', '.join(map(format_length, lengths))}{paper})"
    if summary.avg_range:
        over += ". With the unscored samples, Avg would be {:.1f} to {:.1f}.".format(*summary.avg_range)
    return (
        f"Avg {summary.avg:.1f}, wAvg (inc) {summary.wavg_inc:.1f}, wAvg (dec) {summary.wavg_dec:.1f}{over}"
    )


AVERAGES = (
    "Avg is the mean over the lengths; wAvg (inc) weights the long ones more, and wAvg (dec) the short."
)


def reply_counts(summary: Summary) -> str | None:
    labels = {
        "empty": "empty",
        "cut_off": "cut off at the reply budget",
        "cut_thinking": "cut off while thinking",
        "refused": "refused",
    }
    counts = {label: sum(getattr(cell, name) for cell in summary.cells) for name, label in labels.items()}
    parts = [f"{count:,} {label}" for label, count in counts.items() if count]
    return (
        f"Of {sum(cell.scored for cell in summary.cells):,} scored replies: {', '.join(parts)}."
        if parts
        else None
    )


def failures(summary: Summary) -> str | None:
    modes = sum((Counter(row.modes) for row in summary.failures), Counter[Mode]())
    parts = ", ".join(f"{count:,} {LABELS[mode]}" for mode, count in modes.most_common())
    return f"Of {modes.total():,} {'misses' if modes.total() > 1 else 'miss'}: {parts}." if modes else None


def memory(summary: Summary) -> str | None:
    parts = [
        f"{cell.task} {cell.score:.1f} ({interval(cell)})"
        for cell in summary.no_context
        if cell.score is not None
    ]
    return f"Without their documents, from memory or by guessing: {', '.join(parts)}." if parts else None


def _search_caveats(found: Finding, reach: int) -> Iterator[str]:
    """The lengths in doubt, those that fail short of `reach`, and the first that fails beyond it."""
    beyond = min(
        (row.length for row in found.lengths if row.verdict == "fail" and row.length > reach), default=0
    )
    for row in found.lengths:
        name = format_length(row.length)
        figures = "" if row.score is None else f"({row.score:.1f}, {row.low:.1f} to {row.high:.1f})"
        if row.verdict == "too close":
            yield f"{name} {'ran out of samples' if row.ran_out else 'is too close to call'} {figures}"
        elif row.verdict == "unmeasured" and row.lost and row.length > reach:
            yield f"{name} lost {row.lost:,} of {row.observations:,} samples"
        elif row.length < reach and row.score is not None and row.score < (found.threshold or 0):
            # Once a longer length passes, a shorter one gets no more samples, and may be left open.
            yield f"the shorter {name} {'fails' if row.verdict == 'fail' else 'may fail'} {figures}"
        elif row.length == beyond:
            yield f"{name} fails {figures}"


def search_answer(found: Finding) -> str:
    """As: 32K; 64K fails (79.1, 74.0 to 83.6); 24M tokens, 70 times fewer than the full protocol."""
    shortest, longest = found.effective_range
    first = f"under {format_length(found.candidates[0])}"
    length = found.effective_length
    if found.up_to and found.holds is False:
        parts = [f"under {format_length(found.up_to)}"]
    elif length is None and found.finished and not shortest and longest is None:
        parts = ["cannot be told"]
    elif length is None and not shortest and longest is None:
        parts = ["not settled: any length is still possible"]
    elif length is None:
        low = format_length(shortest) if shortest else first
        parts = [f"not settled: {low} " + (f"to {format_length(longest)}" if longest else "or more")]
    else:
        parts = [("at least " if found.at_least else "") + format_length(length) if length else first]
    parts += _search_caveats(found, length or shortest)
    spent = found.tokens - (1 - CACHED_SHARE) * found.cached_tokens
    cached = (
        f" ({format_tokens(found.cached_tokens)} cached, counted at a tenth)" if found.cached_tokens else ""
    )
    saving = found.full_tokens / spent if spent and length is not None and not found.too_close else 0
    fewer = f", {saving:.0f} times fewer than the full protocol" if saving >= 2 else ""
    return "; ".join([*parts, f"{format_tokens(found.tokens)} tokens{cached}{fewer}"])


def settling(summary: Summary, found: Finding) -> str | None:
    if not (found.estimate and (tokens := found.estimate.tokens_to_settle)):
        return None
    spent = found.tokens - (1 - CACHED_SHARE) * found.cached_tokens
    price = f" ({format_dollars(summary.cost * tokens / spent)})" if summary.cost and spent else ""
    return f"To settle it, repeat the command with roughly {format_tokens(tokens)} more tokens{price}."


def span(counts: Iterable[int], between: str = " to ") -> str:
    ordered = sorted(counts) or [0]
    return between.join(map(str, dict.fromkeys((ordered[0], ordered[-1]))))


def weakest(summary: Summary) -> str | None:
    if (cell := summary.weakest) and not summary.questions:
        return f"Weakest task: {cell.task}, {cell.score:.1f} at {format_length(cell.length)}."
    return None


def partial(summary: Summary) -> str | None:
    return f"Partial run: {'; '.join(summary.partial)}." if summary.partial else None


def baselines(summary: Summary) -> list[str | None]:
    return [memory(summary), chance(summary), quirks(summary)]


def judging(summary: Summary) -> str | None:
    if not (judge := summary.judge):
        return None
    right, wrong = (
        sum(len(row.samples) for row in judge.disagreements if row.judged_right == side)
        for side in (True, False)
    )
    price = "" if judge.cost is None else f" for about {format_dollars(judge.cost)}"
    differs = f"It counts {right:,} right and {wrong:,} wrong where the plain match does not."
    return (
        f"{judge.model} graded {judge.graded:,} replies{price}. "
        f"{differs if right or wrong else 'The plain match agrees on all.'}"
    )


def totals(summary: Summary) -> list[str | None]:
    return [reply_counts(summary), failures(summary), spent(summary), judging(summary)]
