"""A chart as SVG for the page, or as a file that stands alone. It needs no display."""

import io
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from longrule.reports import colours, literal
from longrule.reports.blocks import Chart, LegendEntry

_WIDTH = 5.2
"""In inches. Text of 10 points is then about 10 pixels on a phone, and 14 in half a desktop page."""
_LINE = 56
"""Characters that fit that width."""
_STYLE: dict[str, Any] = {
    "font.size": 10,
    "text.parse_math": False,
    "text.color": colours.INK,
    "axes.edgecolor": colours.FAINT,
    "axes.labelcolor": colours.MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "grid.color": colours.GRID,
    "hatch.linewidth": 0.7,
    "xtick.color": colours.FAINT,
    "ytick.color": colours.FAINT,
    "xtick.labelcolor": colours.MUTED,
    "ytick.labelcolor": colours.MUTED,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def _drawn(chart: Chart, salt: str, *, simulated: bool) -> Iterator[Figure]:
    # From the defaults, so that a user's matplotlibrc cannot send names through LaTeX.
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": salt}]):
        figure = Figure(figsize=(_WIDTH, chart.height))
        chart.draw(figure)
        if simulated:
            figure.text(0.99, 0.995, "SIMULATED", ha="right", va="top", weight="bold", color=colours.ALERT)
        yield figure


def inline_svg(chart: Chart, salt: str, *, simulated: bool) -> str:
    """`salt` keeps its ids apart from those of the page's other figures."""
    text = io.StringIO()
    with _drawn(chart, salt, simulated=simulated) as figure:
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", " ", svg)


def figure_file(chart: Chart, subject: str, suffix: str, *, simulated: bool) -> bytes:
    """With the title, legend and caption that the page gives as HTML."""
    file = io.BytesIO()
    with _drawn(chart, chart.name, simulated=simulated) as figure:
        name = wrapped(subject, _LINE + 8, lines=12)
        point = 1 / 72 / chart.height
        figure.text(0.02, 1 + 2 * point, name, va="bottom", color=colours.MUTED)
        top = 1 + (8 + 12.5 * len(name.splitlines())) * point
        figure.text(0.02, top, wrapped(chart.title, _LINE), va="bottom", size=12, weight="bold")
        bottom = _legend(figure, chart) - 4 * point
        caption = wrapped(chart.caption, _LINE + 24, lines=12)
        figure.text(0.02, bottom, caption, va="top", size=8, color=colours.MUTED)
        figure.savefig(file, format=suffix, dpi=200, bbox_inches="tight", metadata=_UNDATED[suffix])
    return file.getvalue()


def _legend(figure: Figure, chart: Chart) -> float:
    """Below the chart. Returns where it ends."""
    if not chart.keys:
        return 0
    labels = [wrapped(key.label, _LINE) for key in chart.keys]
    legend = figure.legend(
        [_handle(key) for key in chart.keys],
        ["key"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=2 if max(map(len, labels)) < 33 else 1,
        frameon=False,
        fontsize=9,
    )
    # Set afterwards, because a legend may drop a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return float(legend.get_window_extent().y0 / figure.bbox.height)


def _handle(key: LegendEntry) -> Artist:
    if key.marker == "/":
        return Patch(facecolor="white", edgecolor=key.colour, hatch="////")
    if key.marker in colours.MARKERS:
        return Line2D([], [], color=key.colour, marker=key.marker, linestyle="")
    return Line2D([], [], color=key.colour, linestyle="--" if key.marker == "--" else "-")


def wrapped(text: str, width: int, lines: int = 4) -> str:
    """Characters that the font lacks are spelled out, since a row of boxes names nothing."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    known = (
        sign if font.get_char_index(ord(sign)) else literal.spelled(sign) for sign in literal.one_line(text)
    )
    return textwrap.fill("".join(known), width, max_lines=lines, placeholder="…")
