"""`compare`."""

from pathlib import Path

from longrule.analysis import comparison
from longrule.analysis.comparison.result import Comparison
from longrule.analysis.gates import unmet
from longrule.analysis.summary import Run
from longrule.api.running import score
from longrule.core.options import RuleOptions


def compare(
    a: Path, b: Path, margin: float, options: RuleOptions, tasks_file: Path | None = None
) -> Comparison:
    """Compare two run folders. The rule is that of A's latest command unless `options` gives one."""
    result = compare_runs(score(a, options, tasks_file), score(b, options, tasks_file), margin, options)
    if a.samefile(b):
        result.warnings.insert(0, "A and B are one folder. For a noise floor, run again with another --out.")
    return result


def compare_runs(first: Run, second: Run, margin: float, options: RuleOptions) -> Comparison:
    result = comparison.compare(first, second, margin)
    # The gate judges the effective length that the comparison shows, which is held to A's threshold.
    held = second.summary.model_copy(update=result.b.model_dump(include={"effective_length", "at_least"}))
    result.unmet = unmet(held, options)
    return result
