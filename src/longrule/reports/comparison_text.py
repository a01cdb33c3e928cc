"""The sentences and rows of a comparison, shared by every format. All are plain text."""

import json
from typing import Any

from longrule.analysis.comparison.result import Comparison, LengthChange, TaskChange
from longrule.analysis.notes import listed
from longrule.core.lengths import format_length
from longrule.core.text import counted
from longrule.reports import phrases

_VALUE_WIDTH = 60


def title(comparison: Comparison) -> str:
    text = "Noise floor: B against A" if comparison.noise_floor else "B against A"
    return f"SIMULATED: {text}" if comparison.simulated else text


def signed(points: float | None) -> str:
    return "" if points is None else f"{points:+.1f}" if round(points, 1) else "0.0"


def verdict(row: LengthChange) -> str:
    if row.verdict is None:
        return f"no verdict: {row.note}"
    return "undecided: it sits on the margin" if row.on_margin else row.verdict


def rows(comparison: Comparison) -> list[list[str]]:
    """A header, then a row for each of `comparison.lengths`."""

    def figures(row: LengthChange) -> list[str]:
        if row.verdict is None:
            return ["-"] * 5
        interval = f"{signed(row.low)} to {signed(row.high)}"
        flipped = f"{row.fell + row.rose:,}/{row.pairs:,}"
        return [f"{row.a:.1f}", f"{row.b:.1f}", signed(row.difference), interval, flipped]

    header = ["length", "A", "B", "B - A", "interval", "flipped", "verdict"]
    return [header, *([format_length(row.length), *figures(row), verdict(row)] for row in comparison.lengths)]


def headline(comparison: Comparison) -> str:
    wording = {
        "worse": "B is worse at",
        "no worse": "B is no worse at",
        "undecided": "Undecided at",
        None: "No verdict at",
    }
    groups = {key: [row.length for row in comparison.lengths if row.verdict == key] for key in wording}
    return " ".join(f"{wording[key]} {listed(lengths)}." for key, lengths in groups.items() if lengths)


def method(comparison: Comparison) -> str:
    margin = f"{-comparison.margin:g}" if comparison.margin else "0"
    return (
        f"Worse: the whole interval of B - A is below {margin}, the margin. No worse: all of it is above. "
        "The intervals hold at 95% for all lengths together."
    )


def effective_lengths(comparison: Comparison) -> str:
    if comparison.threshold is None:
        return (
            "Effective length: cannot be told. The relative rule needs A to have two or more lengths, "
            "and 85% of its score at the shortest to be above what guessing scores."
        )
    source = {
        "ruler": "RULER's threshold",
        "custom": "your threshold",
        "relative": f"85% of A's score at {format_length(comparison.a.lengths[0].length)}",
    }[comparison.rule]
    a, b = (phrases.effective(side) for side in (comparison.a, comparison.b))
    return f"Effective length: A {a}, B {b}. Both are held to {comparison.threshold:.1f}, {source}."


def moved(comparison: Comparison) -> list[str]:
    """A line a task, the largest fall first."""

    def place(change: TaskChange) -> str:
        where = "over all lengths" if change.length is None else f"at {format_length(change.length)}"
        return f"{signed(change.difference)} {where}"

    in_order = sorted(comparison.moved, key=lambda change: change.length or 0)
    return [
        f"{task}: {', '.join(place(change) for change in in_order if change.task == task)}"
        for task in dict.fromkeys(change.task for change in comparison.moved)
    ]


def brief(value: Any) -> str:
    text = "not set" if value is None else value if isinstance(value, str) else json.dumps(value)
    # The ends of a path or a name tell more than its middle.
    half = _VALUE_WIDTH // 2
    return text if len(text) <= _VALUE_WIDTH + 4 else f"{text[:half]}...{text[-half:]}"


def settings(comparison: Comparison) -> list[str]:
    """A line for each setting that differs."""
    return [f"{row.name}: {brief(row.a)} in A, {brief(row.b)} in B" for row in comparison.settings]


def next_steps(comparison: Comparison) -> list[str]:
    sides = {"A": comparison.a, "B": comparison.b}
    lines = [f"{letter} is incomplete." for letter, side in sides.items() if not side.complete]
    if any(row.verdict == "undecided" for row in comparison.lengths):
        lines.append(
            "To settle it, run `longrule gate` with A's folder and B's model. "
            "Adding samples and comparing again makes a wrong verdict likelier."
        )
    return lines


def findings(comparison: Comparison) -> list[str]:
    """The detail, apart from the lists that `moved` and `settings` give."""
    lines = [effective_lengths(comparison)]
    if comparison.pairs:
        fell = sum(row.fell for row in comparison.lengths)
        lines.append(
            f"{comparison.flipped:,} of {counted(comparison.pairs, 'sample')} flipped "
            f"({comparison.flipped_share:.1f}%): {fell:,} fell and {comparison.flipped - fell:,} rose."
        )
        spans = [(row.low, row.high) for row in comparison.lengths]
        if all(low <= 0 <= high for low, high in spans if low is not None and high is not None):
            lines.append("The mean scores are not distinguishable: every interval includes 0.")
        if not comparison.moved and comparison.worse and len(comparison.tasks) > 1:
            lines.append(
                "The fall shows in the mean. Once the number of tasks and lengths is allowed for, "
                "each task alone has too few samples to prove its part."
            )
        elif not comparison.moved:
            lines.append("No single task moved by more than chance explains.")
    if comparison.noise_floor:
        lines.append(
            "No recorded setting differs, so this is the noise floor, "
            "unless something changed that longrule cannot see, such as a server's own flags."
        )
    return [*lines, *comparison.left_out]
