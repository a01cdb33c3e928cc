"""How each kind of result is shown. Nothing else in a report asks which kind it is."""

from longrule.analysis.result import Summary
from longrule.report.views.grid import GridView
from longrule.report.views.heatmap import HeatmapView
from longrule.report.views.search import SearchView
from longrule.report.views.sweep import SweepView

__all__ = ["GridView", "view_of"]


def view_of(summary: Summary) -> GridView:
    if summary.adaptive and summary.search:
        return SearchView(summary, summary.search)
    if summary.sweeps:
        return SweepView(summary)
    if summary.heatmap:
        return HeatmapView(summary, summary.heatmap)
    return GridView(summary)
