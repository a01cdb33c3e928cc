"""The paired comparison of two runs."""

from longrule.analysis.comparison.runs import compare

__all__ = ["compare"]
