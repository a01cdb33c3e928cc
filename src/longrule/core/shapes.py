"""Values out of other programs' JSON, which may have any shape."""

from typing import Any


def at(data: Any, *path: str | int) -> Any:
    """None where the path leads nowhere."""
    for step in path:
        if isinstance(step, str):
            data = data.get(step) if isinstance(data, dict) else None
        else:
            data = data[step] if isinstance(data, list) and step < len(data) else None
    return data


def count_at(data: Any, *path: str | int) -> int | None:
    """Servers that do not count write 0."""
    value = at(data, *path)
    return value if type(value) is int and value > 0 else None


def text_at(data: Any, *path: str | int) -> str:
    value = at(data, *path)
    return value if isinstance(value, str) else ""


def objects_at(data: Any, *path: str | int) -> list[dict[str, Any]]:
    value = at(data, *path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def known(**facts: Any) -> dict[str, Any]:
    """Without the facts that were left out."""
    return {name: value for name, value in facts.items() if value not in (None, "", [], {})}


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Two merge patches as one, so nulls stay."""
    return under | {
        name: overlay(under[name], value)
        if isinstance(value, dict) and isinstance(under.get(name), dict)
        else value
        for name, value in over.items()
    }
