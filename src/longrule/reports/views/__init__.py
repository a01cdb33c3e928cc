"""How each kind of result is shown. Nothing else in a report asks which kind it is."""

from longrule.analysis.result import Summary
from longrule.reports.views.grid import GridView
from longrule.reports.views.heatmap import HeatmapView
from longrule.reports.views.search import SearchView
from longrule.reports.views.stated import StatedView
from longrule.reports.views.sweep import SweepView

__all__ = ["GridView", "view_of"]


def view_of(summary: Summary) -> GridView:
    if summary.adaptive and summary.search:
        return SearchView(summary, summary.search)
    if summary.stated:
        return StatedView(summary)
    if summary.sweeps:
        return SweepView(summary)
    if summary.heatmap:
        return HeatmapView(summary, summary.heatmap)
    return GridView(summary)
