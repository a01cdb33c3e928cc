"""Plugins. The built-in tasks, back ends and tokenizers come through the same entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from longrule.core.errors import LongruleError, UsageError, first_line, unknown

Group = Literal["tasks", "backends", "tokenizers", "metrics"]
_NOUNS = {
    "tasks": "task family",
    "backends": "back end",
    "tokenizers": "kind of tokenizer",
    "metrics": "metric",
}


@cache
def _entries(group: Group) -> dict[str, list[EntryPoint]]:
    """Each name with the different things that claim it."""
    found: dict[str, dict[str, EntryPoint]] = {}
    for entry in entry_points(group=f"longrule.{group}"):
        found.setdefault(entry.name, {})[entry.value] = entry
    return {name: list(claims.values()) for name, claims in found.items()}


def names(group: Group) -> list[str]:
    return sorted(_entries(group))


def _is_ours(entry: EntryPoint) -> bool:
    return entry.module.startswith("longrule.")


def is_built_in(group: Group, name: str) -> bool:
    return name in _entries(group) and all(map(_is_ours, _entries(group)[name]))


def load(group: Group, name: str) -> Any:
    if name not in _entries(group):
        raise unknown(_NOUNS[group], name, names(group))
    first, *others = sorted(_entries(group)[name], key=_is_ours)
    if others:
        package = first.dist.name if first.dist else first.module
        owner = "longrule" if _is_ours(others[-1]) else others[-1].value
        raise UsageError(
            f"The package {package} names a {_NOUNS[group]} {name!r}, and so does {owner}. "
            f"Rename its entry point in longrule.{group}, or uninstall it."
        )
    try:
        return first.load()
    except (ImportError, AttributeError) as error:
        raise LongruleError(
            f"The {_NOUNS[group]} {name!r} could not be loaded: {first_line(error)}. Reinstall its package."
        ) from error
