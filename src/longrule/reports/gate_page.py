"""A gate's page."""

from collections.abc import Iterator, Mapping

from longrule.analysis.gate.result import GatedLength, GateResult
from longrule.analysis.methods import study_of_gate
from longrule.analysis.result import OWN_CAVEAT, Scored, caveat
from longrule.core.lengths import format_length
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import (
    Chart,
    Lead,
    LegendEntry,
    Link,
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
from longrule.reports.sections import lead, methods, samples
from longrule.reports.sections.scores import task_name
from longrule.tasks.datasets.suites import dataset_named
from longrule.tasks.suites import DATASETS

_TONES: dict[str, Tone] = {"worse": "bad", "no worse": "good", "undecided": ""}


def assemble(result: GateResult, replies: Mapping[str, samples.Replies]) -> Report:
    """`replies` are by folder, and lack those that are gone."""
    labels = [variant.label for variant in result.variants]
    title = f"{', '.join(labels) if len(labels) < 4 else f'{len(labels)} variants'} against {result.baseline}"
    notices = [Notice("Warning", text) for text in result.warnings]
    if result.simulated:
        notices.insert(0, Notice("Simulated", "A simulator gave these replies. They measure no real model."))
    first = Lead(
        [sentence(variant, result) for variant in result.variants],
        _differences(result),
        lead.flags(notices),
        notices=notices,
        reasons=(result.next_step or "").splitlines(),
    )
    sections = [
        Section("Verdicts", blocks=[_verdicts(result)]),
        methods.section(study_of_gate(result)),
        *_replies(result, replies),
        Section("How the gate decides", _method(result), [_models(result)]),
    ]
    dataset = DATASETS.get(dataset_named(result.tasks) or "")
    suite = next((side.manifest.protocol.suite for side in replies.values()), "")
    footnotes = [OWN_CAVEAT if suite == "own" else caveat(dataset), phrases.credit(suite, dataset)]
    subject = title if result.baseline == result.baseline_model else f"{title} ({result.baseline_model})"
    return Report(title, [Part(title, subject, result.simulated, sections, first)], footnotes)


def _replies(result: GateResult, replies: Mapping[str, samples.Replies]) -> Iterator[Section]:
    for place, variant in enumerate(result.variants, 1):
        folders = [folder for folder in (result.baseline_folder, variant.folder) if folder]
        if gone := [folder for folder in folders if folder not in replies]:
            line = f"The replies cannot be shown, as {gone[0]} no longer holds the run that the gate read."
            yield Section(f"Where {variant.label} differs", [line])
        elif len(folders) == 2:
            yield from filter(
                None, [samples.side_by_side(replies[folders[0]], replies[folders[1]], f"pairs-{place}")]
            )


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


def _cell(row: GatedLength, viewer: str) -> Value:
    pairs = f"{row.pairs:,} pairs, {row.lost:,} lost" if row.lost else f"{row.pairs:,} pairs"
    if row.difference is None:
        return Value(row.verdict, (pairs,))
    figures = f"{signed(row.difference)} ({signed(row.low)} to {signed(row.high)})"
    return Value(
        row.verdict, (figures, pairs), tone=_TONES[row.verdict], link=Link(length=row.length, viewer=viewer)
    )


def _verdicts(result: GateResult) -> Table:
    lengths = sorted({row.length for variant in result.variants for row in variant.lengths})
    rows: list[list[Value | str]] = []
    for place, variant in enumerate(result.variants, 1):
        cells = {row.length: _cell(row, f"pairs-{place}") for row in variant.lengths}
        rows.append([variant.label, *(cells.get(n, Value("not run", tone="gap")) for n in lengths)])
    records = [
        {"variant": variant.label, **row.model_dump(exclude={"tasks"}), "mostly": " ".join(row.mostly)}
        for variant in result.variants
        for row in variant.lengths
    ]
    caption = (
        "With each verdict are the variant's score less the baseline's, and its interval. "
        f"The margin is {result.margin:g} points."
    )
    header = ["Variant", *map(format_length, lengths)]
    return Table("verdicts", "Verdict by length", header, rows, records, caption)


def _method(result: GateResult) -> list[str]:
    tasks = (f"{task} ({about})" if (about := task_name(task).meaning) else task for task in result.tasks)
    return [
        "The baseline and each variant answer the same problems. A score is the mean over the tasks, "
        f"from 0 to 100. The tasks are {', '.join(tasks)}.",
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
