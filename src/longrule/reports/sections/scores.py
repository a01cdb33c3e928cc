"""Scores by task, by category and without context."""

from longrule.analysis.result import Cell, LengthScore, Summary
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, literal, phrases, plots
from longrule.reports.blocks import Chart, LegendEntry, Link, Section, Table, Value, score_value
from longrule.reports.sections import lead
from longrule.tasks.suites import SUITES

_CATEGORIES = {"retrieval": "Retrieval", "tracing": "Tracing", "aggregation": "Aggregation", "qa": "QA"}
_BRACKETS = "Each score has its 95% interval."


def _heads(summary: Summary) -> list[str]:
    return [format_length(row.length) for row in summary.lengths]


def task_name(task: str) -> Value:
    about = (spec.about for suite in SUITES.values() for spec in suite if spec.name == task)
    return Value(task, meaning=next(about, ""))


def _with_strict(score: Cell | LengthScore | None, row: LengthScore, task: str = "") -> Value:
    strict = [f"strict {score.strict:.1f}"] if score and score.strict is not None else []
    return score_value(score, *strict, missing=row.note or "no score", link=Link(task, row.length))


def length_table(summary: Summary) -> Table:
    return Table(
        "lengths",
        "Score by length",
        ["Length", "Score"],
        [[format_length(row.length), _with_strict(row, row)] for row in summary.lengths],
        [row.model_dump() for row in summary.lengths],
        _BRACKETS,
        folded=len(summary.lengths) > 6,
    )


def by_task(run: Run) -> Section:
    summary = run.summary
    cells = {(cell.task, cell.length): cell for cell in summary.cells}

    def name(task: str) -> Value:
        return Value(task) if run.manifest.protocol.tasks[task].changed else task_name(task)

    rows: list[list[Value | str]] = [
        [name(task), *(_with_strict(cells.get((task, row.length)), row, task) for row in summary.lengths)]
        for task in run.manifest.grid
    ]
    rows.append(["mean", *(_with_strict(row, row) for row in summary.lengths)])
    counts = [[cell.scored for cell in summary.cells if cell.length == row.length] for row in summary.lengths]
    rows.append(["samples a task", *map(phrases.span, counts)])
    records = [{"task": cell.task, **cell.model_dump()} for cell in summary.cells]
    records += [{"task": "mean", **row.model_dump()} for row in summary.lengths]
    caption = (
        f"{_BRACKETS} RULER's score asks only whether the answers occur in the reply; the strict score is "
        "the share of replies that give every answer and no wrong candidate."
    )
    if summary.questions:
        caption = f"{_BRACKETS} The strict score is the share of replies that are an answer and nothing else."
    if summary.dataset or run.manifest.protocol.suite == "ruler2":
        caption = (
            f"{_BRACKETS} The score is the makers' own; the strict score is the share of perfect replies."
        )
    header = ["Task", *_heads(summary)]
    table = Table("tasks", "Task by length", header, rows, records, caption, strong=len(rows) - 2)
    return Section("Tasks", blocks=[table])


def by_category(run: Run) -> Section | None:
    summary = run.summary
    names = list(dict.fromkeys(row.category for row in summary.categories))
    if len(names) < 2:
        return None
    key = colours.series_key(0, "mean over the category's tasks")
    groups: dict[str, tuple[list[plots.Series], float | None]] = {}
    rows: list[list[Value | str]] = []
    for place, name in enumerate(names, 1):
        points = [row for row in summary.categories if row.category == name]
        threshold = points[0].threshold
        # A plugin may name a category in letters that the figure's font lacks.
        title = _CATEGORIES.get(name) or (
            literal.one_line(name)[:24] if name.isascii() else f"Category {place}"
        )
        groups[title] = [plots.Series(key, points)], threshold
        details = () if threshold is None else (f"threshold {threshold:g}",)
        rows.append([Value(_CATEGORIES.get(name, name), details), *map(score_value, points)])
    held = any(threshold is not None for _, threshold in groups.values())
    chart = Chart(
        "categories",
        "Score by category",
        lambda figure: plots.panels(figure, groups),
        [key, LegendEntry("the category's threshold", colours.INK, "--")] if held else [key],
        lead.INTERVALS,
        height=0.3 + 1.65 * ((len(groups) + 1) // 2),
    )
    records = [{"category": row.category, **row.model_dump()} for row in summary.categories]
    table = Table(
        "categories", "Category by length", ["Category", *_heads(summary)], rows, records, _BRACKETS
    )
    line = (
        "Each category has its own threshold: Llama-2-7B's published score on it at 4K."
        if held
        else "The categories' published thresholds belong to RULER's rule, which this run is not held to."
    )
    return Section("Categories", [line], [chart, table])


def without_context(run: Run) -> Section | None:
    summary = run.summary
    if not summary.no_context:
        return None
    cells = {(cell.task, cell.length): cell for cell in summary.cells}
    rows: list[list[Value | str]] = [
        [
            bare.task,
            score_value(bare, link=Link(bare.task, bare.length)),
            *(score_value(cells.get((bare.task, n)), link=Link(bare.task, n)) for n in run.manifest.lengths),
        ]
        for bare in summary.no_context
    ]
    records = [{"task": cell.task, **cell.model_dump()} for cell in summary.no_context]
    header = ["Task", "No documents", *_heads(summary)]
    line = (
        "The same questions without their documents show how much of a QA score is memory. "
        "These scores are in no mean."
    )
    table = Table("no-context", "With and without the documents", header, rows, records, _BRACKETS)
    return Section("No context", [line], [table])
