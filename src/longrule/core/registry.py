"""Plugins. The built-in tasks, back ends and tokenizers come through the same entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from longrule.core.errors import LongruleError, first_line, unknown

Group = Literal["tasks", "backends", "tokenizers"]
_NOUNS = {"tasks": "task family", "backends": "back end", "tokenizers": "kind of tokenizer"}


@cache
def _entries(group: Group) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"longrule.{group}")}


def names(group: Group) -> list[str]:
    return sorted(_entries(group))


def is_built_in(group: Group, name: str) -> bool:
    return name in _entries(group) and _entries(group)[name].module.startswith("longrule.")


def load(group: Group, name: str) -> Any:
    if name not in _entries(group):
        raise unknown(_NOUNS[group], name, names(group))
    try:
        return _entries(group)[name].load()
    except (ImportError, AttributeError) as error:
        raise LongruleError(
            f"The {_NOUNS[group]} {name!r} could not be loaded: {first_line(error)}. Reinstall its package."
        ) from error
