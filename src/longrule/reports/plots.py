"""The kinds of plot. Margins are fixed, because an automatic layout draws each figure twice."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from longrule.analysis.result import Scored
from longrule.core.lengths import format_length
from longrule.reports import colours
from longrule.reports.blocks import LegendEntry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GAP = LegendEntry("no score", "#8a93a0", "/")
_LENGTH = "context length, tokens"
_CHARACTERS = 50
"""Of tick labels, across a whole figure."""


@dataclass(frozen=True)
class Series:
    key: LegendEntry
    points: Sequence[Scored]


_Bounded = tuple[float | None, float | None, float | None]
Point = tuple[float, float | None, float | None, float | None]
"""A setting's value, the score, and the ends of its bar."""


@dataclass(frozen=True)
class SettingPanel:
    title: str
    lines: Mapping[LegendEntry, Sequence[Point]]
    """All have the same values, in rising order."""
    levels: Mapping[LegendEntry, float]
    """The baseline's scores, where it is not a point."""


def single_axes(figure: Figure, *, left: float = 0.6, right: float = 0.12) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, 0.5 / height, 1 - (left + right) / width, 1 - 0.74 / height))


def _spaced(places: Sequence[float], labels: Sequence[str], per_character: float) -> list[int]:
    """Which labels to keep so that none touch. The last is always one of them."""
    kept = [len(places) - 1]
    for at in reversed(range(len(places) - 1)):
        needed = (len(labels[at]) + len(labels[kept[-1]])) / 2 + 1
        if places[kept[-1]] - places[at] >= needed * per_character:
            kept.append(at)
    return kept[::-1]


def length_axis(axes: Axes, lengths: Sequence[int], share: float = 1) -> None:
    """A doubling is one unit. `share` is how much of the figure's width the axes have."""
    places, labels = [math.log2(n) for n in lengths], [format_length(n) for n in lengths]
    pad = max(0.07 * (places[-1] - places[0]), 0.1) / share**0.5
    axes.set_xlim(places[0] - pad, places[-1] + pad)
    kept = _spaced(places, labels, (places[-1] - places[0] + 2 * pad) / (_CHARACTERS * share))
    axes.set_xticks([places[at] for at in kept], [labels[at] for at in kept])
    axes.grid(axis="y")


def _column_axis(axes: Axes, lengths: Sequence[int], share: float = 1) -> None:
    labels = [format_length(n) for n in lengths]
    kept = _spaced(range(len(lengths)), labels, len(lengths) / (_CHARACTERS * share))
    axes.set_xlim(-0.5, len(lengths) - 0.5)
    axes.set_xticks(kept, [labels[at] for at in kept])
    axes.set_xlabel(_LENGTH)


def _lengths(series: Sequence[Series]) -> list[int]:
    return sorted({point.length for one in series for point in one.points})


def draw_series(axes: Axes, series: Sequence[Series], size: float = 5.5) -> None:
    lines = [
        (one.key, [math.log2(p.length) for p in one.points], [(p.score, p.low, p.high) for p in one.points])
        for one in series
    ]
    _draw_lines(axes, lines, size)


def _draw_lines(
    axes: Axes, lines: Sequence[tuple[LegendEntry, list[float], Sequence[_Bounded]]], size: float
) -> None:
    """A missing score becomes NaN, which breaks the line."""
    left, right = axes.get_xlim()
    for place, (key, places, scores) in enumerate(lines):
        # Side by side, or one run's interval would hide another's.
        shift = (place - (len(lines) - 1) / 2) * (right - left) * min(0.012, 0.05 / len(lines))
        x = np.array(places) + shift
        score, low, high = np.array(scores, dtype=float).T
        if len(lines) == 1:
            axes.fill_between(x, low, high, color=key.colour, alpha=0.12, linewidth=0)
        axes.vlines(x, low, high, color=key.colour, linewidth=1.2, zorder=3)
        marker_size = size if len(x) < 16 else size / 2
        axes.plot(x, score, color=key.colour, marker=key.marker, ms=marker_size, linewidth=1.8, zorder=4)


def _level(axes: Axes, value: float) -> None:
    axes.axhline(value, color=colours.INK, linestyle="--", linewidth=1)


def _score_axis(axes: Axes, series: Sequence[Series], threshold: float | None) -> None:
    lows = [p.score if p.low is None else p.low for one in series for p in one.points if p.score is not None]
    lowest = min([*lows, 100 if threshold is None else threshold]) if lows else 0
    _scores_from(axes, lowest)


def _scores_from(axes: Axes, lowest: float) -> None:
    floor = 0 if lowest < 45 else 10 * math.floor(lowest / 10 - 0.5)
    pad = (100 - floor) * 0.03
    axes.set_ylim(floor - pad, 100 + pad)
    axes.set_yticks(range(floor, 101, 10 if floor else 20))
    axes.set_ylabel("score")


def curve(
    figure: Figure,
    series: Sequence[Series],
    threshold: float | None,
    gaps: Mapping[int, str],
    marks: Mapping[int, str],
    band: tuple[float, float] | None = None,
) -> None:
    """`gaps` says why a length has no score, and `marks` names lengths such as the effective one."""
    axes = single_axes(figure)
    lengths = _lengths(series)
    length_axis(axes, lengths)
    _score_axis(axes, series, band[0] if band else threshold)
    axes.set_xlabel(_LENGTH)
    draw_series(axes, series)
    if band:
        axes.axhspan(*band, color=colours.INK, alpha=0.08, linewidth=0)
    if threshold is not None:
        _level(axes, threshold)
    along = axes.get_xaxis_transform()
    half = np.ptp(axes.get_xlim()) * min(0.025, 0.4 / len(lengths))
    for length, note in gaps.items():
        x = math.log2(length)
        axes.axvspan(x - half, x + half, color=colours.GRID, linewidth=0, zorder=0)
        if len(lengths) <= 16:
            axes.text(x, 0.04, f"no score: {note}", transform=along, rotation=90, ha="center", size=9)
    for length, name in marks.items():
        if lengths[0] <= length <= lengths[-1] and not any(abs(math.log2(length / n)) < half for n in gaps):
            x = math.log2(length)
            axes.axvline(x, color=colours.MUTED, linestyle=":", linewidth=1)
            axes.text(x - half / 3, 0.04, name, transform=along, rotation=90, ha="right", size=9)


def panels(figure: Figure, groups: Mapping[str, tuple[Sequence[Series], float | None]]) -> None:
    """Two to a row, each with its own threshold."""
    rows, height = math.ceil(len(groups) / 2), figure.get_figheight()
    grid = figure.add_gridspec(
        rows, 2, left=0.08, right=0.98, bottom=0.3 / height, top=1 - 0.42 / height, wspace=0.2, hspace=0.5
    )
    for place, (title, (series, threshold)) in enumerate(groups.items()):
        axes = figure.add_subplot(grid[place])
        length_axis(axes, _lengths(series), share=0.52)
        axes.set_ylim(-5, 105)
        axes.set_yticks([0, 50, 100])
        axes.tick_params(labelsize=9)
        axes.set_title(title)
        draw_series(axes, series, size=4)
        if threshold is not None:
            _level(axes, threshold)


def among(figure: Figure, ours: Series, others: Sequence[Sequence[float | None]], threshold: float) -> None:
    axes = single_axes(figure)
    lengths = _lengths([ours])
    length_axis(axes, lengths)
    # One artist for all of them, with NaN between the models.
    x = np.tile([*np.log2(lengths), math.nan], len(others))
    y = np.array([[*scores, None] for scores in others], dtype=float).ravel()
    axes.plot(x, y, color=colours.FAINT, linewidth=0.7, marker="_" if len(lengths) == 1 else "", ms=24)
    floor = Series(ours.key, [Scored(length=0, low=float(np.nanmin(y)))])
    _score_axis(axes, [ours, floor], threshold)
    axes.set_xlabel(_LENGTH)
    _level(axes, threshold)
    draw_series(axes, [ours])


def differences(figure: Figure, series: Sequence[Series], margin: float) -> None:
    axes = single_axes(figure, left=0.7)
    length_axis(axes, _lengths(series))
    axes.axhline(0, color=colours.MUTED, linewidth=0.8)
    _level(axes, -margin)
    draw_series(axes, series)
    axes.margins(y=0.12)
    axes.set(xlabel=_LENGTH, ylabel="difference, points")


def falls(figure: Figure, rows: Sequence[tuple[str, float, float, LegendEntry]]) -> None:
    """A name, the best score and the worst, which has the row's key."""
    from longrule.reports.figure_formats import wrapped

    axes = single_axes(figure, left=1.45, right=0.2)
    for y, (_, best, worst, key) in enumerate(rows):
        axes.plot([worst, best], [y, y], color=key.colour, linewidth=2)
        axes.plot(best, y, color=key.colour, marker="|", ms=9, markeredgewidth=2)
        axes.plot(worst, y, color=key.colour, marker=key.marker, ms=6)
    names = ["\n".join(wrapped(word, 20, lines=1) for word in row[0].split()) for row in rows]
    axes.set_yticks(range(len(rows)), names, size=8.5, linespacing=1)
    axes.set(xlim=(-3, 103), ylim=(max(len(rows), 1) - 0.5, -0.5), xlabel="score, mean over the lengths")
    axes.grid(axis="x")


def by_setting(figure: Figure, methods: Sequence[SettingPanel], name: str) -> None:
    """Two to a row. They share the scale of scores, but not the setting's, which may mean another thing in each."""
    from longrule.reports.figure_formats import wrapped

    across, height = min(2, len(methods)), figure.get_figheight()
    edges: dict[str, Any] = {"left": 0.115, "right": 0.98, "bottom": 0.5 / height, "top": 1 - 0.55 / height}
    grid = figure.add_gridspec(math.ceil(len(methods) / 2), across, wspace=0.08, hspace=0.58, **edges)
    scores = [score for one in methods for score in one.levels.values()]
    scores += [
        y for one in methods for line in one.lines.values() for p in line for y in p[1:] if y is not None
    ]
    for place, method in enumerate(methods):
        axes = figure.add_subplot(grid[place])
        _scores_from(axes, min(scores))
        if place % 2:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        axes.set_title(wrapped(method.title, 46 // across, lines=2))
        axes.set_xlabel(wrapped(name, 54 // across, lines=1))
        places = _setting_axis(axes, [point[0] for point in next(iter(method.lines.values()))], 1 / across)
        for key, score in method.levels.items():
            axes.axhline(score, color=key.colour, linestyle="--", linewidth=1)
        _draw_lines(axes, [(key, places, [p[1:] for p in line]) for key, line in method.lines.items()], 4.5)


def _setting_axis(axes: Axes, values: Sequence[float], share: float) -> list[float]:
    """Where the values lie. Budgets that double are spaced by their logarithm."""
    doubling = values[0] >= 1 and values[-1] >= 8 * values[0]
    places, labels = [math.log2(x) if doubling else x for x in values], [f"{x:.10g}" for x in values]
    pad = 0.1 * (places[-1] - places[0]) or 1
    axes.set_xlim(places[0] - pad, places[-1] + pad)
    kept = _spaced(places, labels, (places[-1] - places[0] + 2 * pad) / (_CHARACTERS * share))
    axes.set_xticks([places[at] for at in kept], [labels[at] for at in kept])
    axes.grid(axis="y")
    return places


def amounts(figure: Figure, series: Sequence[Series], unit: str) -> None:
    axes = single_axes(figure, left=0.78)
    length_axis(axes, _lengths(series))
    for one in series:
        x, y = np.array([(point.length, point.score) for point in one.points], dtype=float).T
        axes.plot(np.log2(x), y, color=one.key.colour, marker=one.key.marker, ms=4.5, clip_on=False)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:,.4g}")
    axes.set(xlabel=_LENGTH, ylabel=unit)


def _box(left: float, right: float, bottom: float, top: float) -> list[tuple[float, float]]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def _fill(axes: Axes, boxes: Sequence[list[tuple[float, float]]], **style: Any) -> None:
    # Imported late, because matplotlib takes a second to load and a terminal's result needs none of it.
    from matplotlib.collections import PolyCollection

    axes.add_collection(PolyCollection(boxes, **style))


def _gaps(axes: Axes, boxes: Sequence[list[tuple[float, float]]]) -> None:
    if boxes:
        _fill(axes, boxes, facecolors="white", edgecolors=GAP.colour, hatch="////", linewidths=0.4)


def stacks(
    figure: Figure,
    lengths: Sequence[int],
    layers: Mapping[LegendEntry, Mapping[int, float]],
    gaps: Sequence[int],
) -> None:
    axes = single_axes(figure)
    tops = dict.fromkeys(lengths, 0.0)
    boxes, fills = [], []
    for key, shares in layers.items():
        for length, share in shares.items():
            x = lengths.index(length)
            boxes.append(_box(x - 0.33, x + 0.33, tops[length], tops[length] + share))
            fills.append(key.colour)
            tops[length] += share
    _fill(axes, boxes, facecolors=fills, edgecolors="white", linewidths=0.5)
    top = min(100, 1.08 * max(tops.values()))
    _gaps(axes, [_box(x - 0.33, x + 0.33, 0, top) for x in map(lengths.index, gaps)])
    _column_axis(axes, lengths)
    axes.set(ylim=(0, top), ylabel="misses, % of scored samples")
    axes.grid(axis="y")


def heat(
    figure: Figure,
    lengths: Sequence[int],
    rows: Sequence[str],
    score: Callable[[int, int], float | None],
    label: str,
    scale: tuple[int, int] = (0, 100),
) -> None:
    """`score` takes a row and a length. Columns are equally wide, whatever their lengths."""
    axes = single_axes(figure, left=0.3 + 0.092 * max(3, *map(len, rows)), right=0.62)
    cells = {(x, y): score(y, length) for y in range(len(rows)) for x, length in enumerate(lengths)}
    boxes = {(x, y): _box(x - 0.5, x + 0.5, y - 0.5, y + 0.5) for x, y in cells}
    scored = {place: value for place, value in cells.items() if value is not None}
    roomy, size = max(len(lengths), len(rows)) <= 20, min(9, 125 / len(lengths))
    least, most = scale
    percent = {place: 100 * (value - least) / (most - least) for place, value in scored.items()}
    fills = [colours.shade(value) for value in percent.values()]
    edge = 0.8 if roomy else 0.2
    _fill(axes, [boxes[place] for place in scored], facecolors=fills, edgecolors="white", linewidths=edge)
    _gaps(axes, [box for place, box in boxes.items() if place not in scored])
    for (x, y), value in scored.items() if roomy else ():
        # Rounding must not turn a miss into 100, or a hit into 0.
        shown = value if value in scale else min(max(value, least + 1), most - 1)
        ink = colours.ink_on(percent[x, y])
        axes.text(x, y, f"{shown:.0f}", ha="center", va="center_baseline", size=size, color=ink)
    _column_axis(axes, lengths, share=0.86)
    kept = range(0, len(rows), math.ceil(len(rows) / 18))
    axes.set_yticks(kept, [rows[at] for at in kept])
    axes.set(ylim=(len(rows) - 0.5, -0.5), ylabel=label)
    axes.spines[:].set_visible(False)
    _colour_bar(figure, axes, scale)


def _colour_bar(figure: Figure, beside: Axes, scale: tuple[int, int]) -> None:
    """In steps of vector boxes: matplotlib's own would embed a bitmap."""
    place = beside.get_position()
    bar = figure.add_axes((place.x1 + 0.018, place.y0, 0.022, place.height), xticks=[], ylim=(0, 100))
    steps = range(0, 100, 2)
    fills = [colours.shade(step + 1) for step in steps]
    _fill(bar, [_box(0, 1, at, at + 2) for at in steps], color=fills, linewidths=1)
    bar.set_xlim(0, 1)
    bar.yaxis.tick_right()
    bar.set_yticks([0, 50, 100], [f"{value:g}" for value in (scale[0], sum(scale) / 2, scale[1])])
    bar.spines[:].set_visible(False)
