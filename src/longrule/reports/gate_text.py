"""A gate's result in words, and as a terminal shows it."""

from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table

from longrule.analysis.gate.result import GatedLength, GatedVariant, GateResult
from longrule.analysis.notes import listed
from longrule.core.lengths import format_length
from longrule.reports.terminal_tables import command, plain

_STYLES = {"worse": "red", "no worse": "green", "undecided": "yellow"}


def _harm(row: GatedLength) -> str:
    assert row.difference is not None and row.low is not None and row.high is not None
    mostly = f", mostly on {' and '.join(row.mostly)}" if row.mostly else ""
    span = f"{-row.high:.1f} to {-row.low:.1f}"
    where = f"on these rows ({span} on others like them)" if row.whole_bin else f"({span})"
    return f"{-row.difference:.1f} points worse {where}{mostly}"


def _largest_fall(variant: GatedVariant, result: GateResult) -> str:
    """A whole bin's fall is known, and its wide margin would hide it."""
    whole = [row for row in variant.lengths if row.whole_bin]
    bound = (
        f"any fall{' on these rows' if whole else ''} is under {result.margin + result.tolerance:g} points."
    )
    fall, length = max(((-(row.difference or 0), row.length) for row in whole), default=(0, 0))
    return f"{bound} At {format_length(length)} it fell by {fall:.1f}." if fall > 0 else bound


def sentence(variant: GatedVariant, result: GateResult) -> str:
    """As: q4_0 is safe up to 32K. At 64K it is 7.1 points worse (4.0 to 10.3), mostly on niah_multikey_3."""
    name, safe = variant.label, format_length(variant.safe_up_to)
    if variant.verdict == "no worse":
        return (
            f"{name} is safe up to {safe}, the longest length tested: it is no worse than {result.baseline}, "
            f"and {_largest_fall(variant, result)}"
        )
    if variant.error and not any(row.pairs for row in variant.lengths):
        return f"{name} could not be tested. {variant.error}"
    worse = [row for row in variant.lengths if row.verdict == "worse"]
    open_ = [row.length for row in variant.lengths if row.verdict == "undecided"]
    if variant.safe_up_to:
        parts = [f"{name} is safe up to {safe}."]
    else:
        parts = [f"{name} is worse than {result.baseline}." if worse else f"{name} is not shown to be safe."]
    if worse:
        parts.append(f"At {format_length(worse[0].length)} it is {_harm(worse[0])}.")
    if worse[1:]:
        parts.append(f"It is worse at {listed(row.length for row in worse[1:])} too.")
    if open_:
        parts.append(f"{listed(open_)} {'are' if open_[1:] else 'is'} undecided.")
    return " ".join(parts)


def _table(variant: GatedVariant) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, title=plain(variant.label), title_justify="left"
    )
    for name in ("length", "baseline", "difference", "interval", "pairs"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("verdict")
    for row in variant.lengths:
        figures = (
            ("-", "-", "-")
            if row.difference is None
            else (f"{row.baseline:.1f}", f"{row.difference:+.1f}", f"{row.low:+.1f} to {row.high:+.1f}")
        )
        table.add_row(
            format_length(row.length), *figures, f"{row.pairs:,}", plain(row.verdict, _STYLES[row.verdict])
        )
    return table


def render(result: GateResult) -> Iterator[RenderableType]:
    mark = "SIMULATED: " if result.simulated else ""
    yield plain(f"{mark}Variants against {result.baseline}", "bold")
    for variant in result.variants:
        if any(row.pairs for row in variant.lengths):
            yield from ("", _table(variant))
    yield ""
    for variant in result.variants:
        yield plain(mark + sentence(variant, result), "bold")
    if result.next_step:
        advice, *commands = result.next_step.splitlines()
        yield plain(advice)
        yield from map(command, commands)
