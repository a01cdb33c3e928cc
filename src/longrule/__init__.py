"""Measure how much of its context window a language model can really use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longrule.api.library import find, generate, load, run, score
    from longrule.api.values import Example, Result
    from longrule.core.errors import LongruleError, UsageError

__all__ = ["Example", "LongruleError", "Result", "UsageError", "find", "generate", "load", "run", "score"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command starts quickly.
    if name not in __all__:
        raise AttributeError(f"module 'longrule' has no attribute {name!r}")
    return getattr(
        import_module("longrule.core.errors" if name.endswith("Error") else "longrule.api.library"), name
    )


def __dir__() -> list[str]:
    return __all__
