"""Measure how much of its context window a language model can really use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longrule.api.library import compare, find, gate, generate, load, niah, report, run, score, sweep
    from longrule.api.values import Comparison, DriftResult, Example, GateResult, Ranking, Result
    from longrule.core.errors import LongruleError, UsageError
else:  # unseen by type checkers, which would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        # Imported on first use, so that the command starts quickly.
        if name not in __all__:
            raise AttributeError(f"module 'longrule' has no attribute {name!r}")
        return getattr(
            import_module("longrule.core.errors" if name.endswith("Error") else "longrule.api.library"), name
        )


__all__ = [
    "Comparison", "DriftResult", "Example", "GateResult", "LongruleError", "Ranking", "Result", "UsageError",
    "compare", "find", "gate", "generate", "load", "niah", "report", "run", "score", "sweep",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
