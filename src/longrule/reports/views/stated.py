"""Scores that another tool states, without the replies."""

from dataclasses import replace

from longrule.analysis.summary import Run
from longrule.reports.blocks import Chart, Section, Table
from longrule.reports.sections import lead, scores
from longrule.reports.views.grid import GridView

_AS_STATED = "The scores are as stated, and have no intervals."


class StatedView(GridView):
    has_curve = False

    def certainty(self) -> str:
        return _AS_STATED

    def chart(self) -> Chart:
        return lead.curve(self.summary, intervals=_AS_STATED)

    def sections(self, run: Run) -> list[Section | None]:
        tasks = scores.by_task(run)
        tables = [replace(block, caption=_AS_STATED) for block in tasks.blocks if isinstance(block, Table)]
        return [replace(tasks, blocks=tables)]
