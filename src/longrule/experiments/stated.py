"""A grid of which only the scores are known."""

from collections.abc import Iterable

from longrule.analysis import notes
from longrule.analysis.summary import Run, summarise
from longrule.analysis.tally import CellTally, tally
from longrule.core.options import RuleOptions
from longrule.core.records import Manifest, Record
from longrule.experiments.grid import Grid, rules_for
from longrule.interop.stated import NO_REPLIES


class StatedScores(Grid):
    @classmethod
    def wrote(cls, manifest: Manifest) -> bool:
        return bool(manifest.stated)

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        # Equal samples give the stated means. They say nothing of the spread, so no interval is kept.
        even = {
            (task, length): CellTally(samples, dict.fromkeys(range(samples), score / 100))
            for (task, length), score in manifest.stated.items()
            for samples in [manifest.grid[task][length]]
        }
        summary = summarise(manifest, even, rules_for(manifest, rules))
        for row in (*summary.cells, *summary.categories, *summary.lengths):
            row.low = row.high = None
        summary.stated, summary.effective_range = True, (0, None)
        summary.warnings += notes.advice(manifest, summary)
        return Run(manifest, tally(manifest, ()), summary, unpairable=NO_REPLIES)
