"""The planner of `find`: which sample to take next, and when to stop. See docs/find.md."""

from longrule.analysis.search.planner import Search, midpoint
from longrule.analysis.search.result import SearchResult
from longrule.analysis.search.trial import Draw

__all__ = ["Draw", "Search", "SearchResult", "midpoint"]
