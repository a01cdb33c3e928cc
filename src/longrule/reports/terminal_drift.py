"""The screen's result as a terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from longrule.analysis.drift import DriftResult, VariantDrift
from longrule.core.lengths import format_length
from longrule.reports.terminal_tables import LABEL_WIDTH, command, in_groups, plain, ruled

_FIXED_WIDTH, _CELL_WIDTH = LABEL_WIDTH + 22, 9


def _figure(drift: float | None, floor: float) -> Text:
    return Text("-", "dim") if drift is None else Text(f"{drift:.4f}", "" if drift > floor else "dim")


def _table(result: DriftResult, lengths: list[int]) -> Table:
    table = ruled(collapse_padding=True)
    table.add_column("Rank", justify="right", no_wrap=True)
    table.add_column("Variant", overflow="fold")
    for name in ("Mean", *map(format_length, lengths), "From"):
        table.add_column(name, justify="right", no_wrap=True)
    for variant in result.variants:
        drifts = [variant.drift, *(row.drift for row in variant.lengths if row.length in lengths)]
        table.add_row(
            str(variant.rank or "-"),
            plain(variant.label),
            *(_figure(drift, result.noise_floor) for drift in drifts),
            format_length(variant.drifts_from) if variant.drifts_from else "-",
        )
    return table


def _onset(variant: VariantDrift) -> str:
    measured = [row for row in variant.lengths if row.drift is not None]
    if variant.drifts_from is None:
        return f"stays within noise up to {format_length(measured[-1].length)}"
    if variant.drifts_from == measured[0].length:
        return f"is beyond noise already at {format_length(variant.drifts_from)}"
    return f"is beyond noise first at {format_length(variant.drifts_from)}"


def finding(result: DriftResult) -> str:
    ranked = [variant for variant in result.variants if variant.rank]
    if not ranked:
        return "No variant answered all the prompts, so none is ranked. The warnings say why."
    best, worst = ranked[0], ranked[-1]
    if len(ranked) == 1:
        return f"The drift of {best.label} {_onset(best)}."
    if best.rank == worst.rank:
        return f"The variants drift alike, and each {_onset(best)}."
    return f"{best.label} drifts least, and {_onset(best)}. {worst.label} drifts most, and {_onset(worst)}."


def _next_step(result: DriftResult) -> str:
    if not result.command:
        return f"For one, call gate without quick=True on {', '.join([result.baseline, *result.shortlist])}."
    if len(result.shortlist) < sum(variant.rank is not None for variant in result.variants):
        return f"For one on the {len(result.shortlist)} that drift least, run:"
    return "For one, run:"


def render(result: DriftResult, width: int) -> Iterator[RenderableType]:
    yield plain(f"Drift from {result.baseline}", "bold")
    lengths = [row.length for row in result.variants[0].lengths]
    for group in in_groups(lengths, (width - _FIXED_WIDTH) // _CELL_WIDTH):
        yield _table(result, group)
        yield ""
    yield plain(
        f"KL divergence in nats a token. From: the first length above {result.noise_floor:g}, which rounding "
        "alone may cause. A variant that drifts may score as well as the baseline.",
        "dim",
    )
    yield plain(finding(result), "bold")
    if result.shortlist:
        yield plain(f"Drift is no verdict. {_next_step(result)}")
    if result.command:
        yield command(f"  {result.command}")
