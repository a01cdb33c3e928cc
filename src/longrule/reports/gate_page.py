"""A gate's page."""

from longrule.analysis.gate.result import GatedLength, GateResult
from longrule.analysis.methods import study_of_gate
from longrule.analysis.result import CAVEAT, Scored
from longrule.core.lengths import format_length
from longrule.reports import colours, plots
from longrule.reports.blocks import (
    Chart,
    Lead,
    LegendEntry,
    Notice,
    Part,
    Report,
    Section,
    Table,
    Tone,
    Value,
)
from longrule.reports.comparison_text import signed
from longrule.reports.gate_text import sentence
from longrule.reports.sections import lead, methods

_TONES: dict[str, Tone] = {"worse": "bad", "no worse": "good", "undecided": ""}


def assemble(result: GateResult) -> Report:
    labels = [variant.label for variant in result.variants]
    title = f"{', '.join(labels) if len(labels) < 4 else f'{len(labels)} variants'} against {result.baseline}"
    notices = [Notice("Warning", text) for text in result.warnings]
    if result.simulated:
        notices.insert(0, Notice("Simulated", "A simulator gave these replies. They measure no real model."))
    first = Lead(
        [],
        _differences(result),
        lead.flags(notices),
        (result.next_step or "").splitlines(),
        notices,
        [sentence(variant, result) for variant in result.variants],
    )
    sections = [
        Section("Verdicts", blocks=[_verdicts(result)]),
        methods.section(study_of_gate(result)),
        Section("How the gate decides", _method(result), [_models(result)]),
    ]
    footnotes = [CAVEAT, "Made by longrule. The tasks are RULER's (Hsieh et al. 2024)."]
    return Report(title, [Part(title, title, result.simulated, sections, first)], footnotes)


def _differences(result: GateResult) -> Chart:
    series = [
        plots.Series(
            colours.series_key(place, variant.label),
            [Scored(length=r.length, score=r.difference, low=r.low, high=r.high) for r in variant.lengths],
        )
        for place, variant in enumerate(result.variants)
    ]
    return Chart(
        "differences",
        "Difference from the baseline",
        lambda figure: plots.differences(figure, series, result.margin),
        [*(one.key for one in series), LegendEntry(f"margin, {result.margin:g} points", colours.INK, "--")],
        "The gate stops sampling a length once it has a verdict, so a clear case may have a long bar.",
    )


def _cells(row: GatedLength) -> list[Value | str]:
    why = row.note or (f"mostly on {' and '.join(row.mostly)}" if row.mostly else None)
    interval = () if row.low is None else (f"{signed(row.low)} to {signed(row.high)}",)
    return [
        format_length(row.length),
        Value(row.verdict, (why,) if why else (), tone=_TONES[row.verdict]),
        Value(signed(row.difference) or "-", interval),
        Value(f"{row.pairs:,}", (f"{row.lost:,} lost",) if row.lost else ()),
    ]


def _verdicts(result: GateResult) -> Table:
    rows = [(variant.label, row) for variant in result.variants for row in variant.lengths]
    return Table(
        "verdicts",
        "Verdict by length",
        ["Variant", "Length", "Verdict", "Difference", "Pairs"],
        [[label, *_cells(row)] for label, row in rows],
        [{"variant": label, **row.model_dump(exclude={"tasks", "mostly"})} for label, row in rows],
        f"A difference is the variant's score less the baseline's. The margin is {result.margin:g} points.",
    )


def _method(result: GateResult) -> list[str]:
    return [
        "The baseline and each variant answer the same problems. A score is the mean over the tasks, "
        f"from 0 to 100. The tasks are {', '.join(result.tasks)}.",
        f"A variant is worse at a length if it falls by more than the margin of {result.margin:g} points. "
        f"A fall within the tolerance, {result.tolerance:g} either side of the margin, may get either verdict. "
        "Undecided is not a pass.",
        "The gate adds samples where a verdict is in doubt, and its test stays valid although it looks as it goes. "
        "A variant is safe up to the longest length that is no worse, with all shorter ones.",
    ]


def _models(result: GateResult) -> Table:
    rows = [(result.baseline, result.baseline_model, result.baseline_tokens)]
    rows += [(variant.label, variant.model, variant.tokens) for variant in result.variants]
    return Table(
        "models",
        "Models",
        ["Label", "Model", "Tokens"],
        [[label, model, f"{tokens:,}"] for label, model, tokens in rows],
        [{"label": label, "model": model, "tokens": tokens} for label, model, tokens in rows],
        prose=True,
    )
