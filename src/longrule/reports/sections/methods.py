"""What a paper needs: methods by lengths, methods by tasks, and score against a numeric setting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from longrule.analysis.methods import Measurement, Place, Study, study_of_runs
from longrule.analysis.numeric_setting import varied
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, plots
from longrule.reports.blocks import Chart, LegendEntry, Section, Table, Value
from longrule.reports.comparison_text import signed

_CELLS = "Each score has its paired difference from the baseline in brackets, and that difference's interval."


def of_runs(runs: Sequence[Run]) -> list[Section]:
    study = study_of_runs(runs)
    return [section(study)] if study else []


def section(study: Study) -> Section:
    blocks: list[Chart | Table] = [_by_length(study)]
    if chart := _by_setting(study):
        blocks.append(chart)
    if len(study.tasks) > 1:
        # A mean over the lengths would hide the one at which a task breaks.
        lengths = [n for n in study.lengths if any((n, None) in one.measured for one in study.methods[1:])]
        blocks += [replace(_by_task(study, n), folded=n != lengths[-1]) for n in reversed(lengths)]
    return Section("Methods", blocks=blocks)


def _intervals(study: Study) -> str:
    if study.adaptive:
        return "The intervals are the gate's, and allow for its stopping early."
    return "A method's intervals hold at 95% for all lengths together."


def _by_length(study: Study) -> Table:
    columns: dict[str, Place] = {format_length(n): (n, None) for n in study.lengths}
    return _table(study, "methods-by-length", "Methods by length", columns, _intervals(study))


def _by_task(study: Study, length: int) -> Table:
    intervals = "Each is a plain 95% interval, which does not allow for the number of tasks"
    intervals += " or for the gate's stopping early." if study.adaptive else "."
    name = format_length(length)
    columns: dict[str, Place] = {task: (length, task) for task in study.tasks}
    return _table(study, f"methods-by-task-{length}", f"Methods by task at {name}", columns, intervals)


def _cell(found: Measurement | None) -> Value:
    if found is None:
        return Value("no score", tone="gap")
    score = f"{abs(found.score):.1f}"  # a sum of rounded figures may be a hair under 0
    if found.difference is None:
        return Value(score)
    interval = () if found.low is None else (f"{signed(found.low)} to {signed(found.high)}",)
    return Value(score, interval, aside=signed(found.difference))


def _record(found: Measurement | None) -> dict[str, float | None]:
    figures = asdict(found) if found else {"score": None}
    return {name: value and round(value, 4) for name, value in figures.items()}


def _table(study: Study, name: str, title: str, columns: Mapping[str, Place], intervals: str) -> Table:
    places = columns.values()
    rows: list[list[Value | str]] = [
        [Value(one.label, aside="" if row else "baseline"), *(_cell(one.measured.get(at)) for at in places)]
        for row, one in enumerate(study.methods)
    ]
    records = [
        {"method": one.label, "length": n, **({"task": task} if task else {})}
        | _record(one.measured.get((n, task)))
        for one in study.methods
        for n, task in places
    ]
    caption = " ".join([_CELLS, intervals, *_unequal(study, list(places)), *study.notes])
    return Table(name, title, ["Method", *columns], rows, records, caption)


def _unequal(study: Study, places: list[Place]) -> list[str]:
    baseline = study.methods[0].measured
    for method in study.methods[1:]:
        for place in places:
            own, base = method.measured.get(place), baseline.get(place)
            if not own or not base or own.difference is None:
                continue
            if abs(own.score - base.score - own.difference) >= 0.05:
                return [
                    "The methods have different numbers of samples, "
                    "so a difference need not be the gap between two scores."
                ]
    return []


def _point(value: float, found: Measurement | None) -> plots.Point:
    if found is None:
        return value, None, None, None
    if found.difference is None or found.low is None or found.high is None:
        return value, found.score, None, None
    base = found.score - found.difference
    return value, found.score, max(0, base + found.low), min(100, base + found.high)


def _by_setting(study: Study) -> Chart | None:
    methods = study.methods
    setting = varied([one.label for one in methods]) or varied([one.setting for one in methods])
    if not setting:
        return None
    shown = {place for values in setting.values.values() for place in values.values()}
    lengths = [n for n in study.lengths if any((n, None) in methods[at].measured for at in shown)]
    if not lengths:
        return None
    keys = {n: colours.series_key(place, format_length(n)) for place, n in enumerate(lengths)}
    levels = {key: base.score for n, key in keys.items() if (base := methods[0].measured.get((n, None)))}
    panels = [
        plots.SettingPanel(
            method,
            {
                key: [_point(value, methods[at].measured.get((n, None))) for value, at in values.items()]
                for n, key in keys.items()
            },
            {} if 0 in values.values() else levels,
        )
        for method, values in setting.values.items()
    ]
    legend = list(keys.values())
    if any(panel.levels for panel in panels):
        legend.append(LegendEntry(f"baseline: {methods[0].label}", colours.INK, "--"))
    caption = ["A bar is the interval of the paired difference from the baseline, drawn about the score."]
    caption += [_intervals(study), *_unequal(study, [(n, None) for n in lengths]), *study.notes]
    if others := [one.label for place, one in enumerate(methods) if place and place not in shown]:
        caption.append(f"Left out, as they have no such number: {', '.join(others)}.")
    name = setting.name or "setting"
    return Chart(
        "score-by-setting",
        f"Score by {name}",
        lambda figure: plots.by_setting(figure, panels, name),
        legend,
        " ".join(caption),
        height=3.3 if len(panels) == 1 else 2.7 * math.ceil(len(panels) / 2),
    )
