"""Values out of a server's JSON, which may have any shape."""

from typing import Any

from longrule.core.errors import RetryError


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


def total(*counts: int | None) -> int | None:
    return sum(count or 0 for count in counts) or None


def known(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def joined(parts: list[dict[str, Any]]) -> str:
    if not all(isinstance(part.get("text"), str) for part in parts):
        raise malformed("a part without its text")
    return "".join(part["text"] for part in parts)


def malformed(what: str) -> RetryError:
    return RetryError(f"The server's answer has {what}. If this lasts, check --base-url.")


def unfinished(reason: str) -> RetryError:
    return RetryError(f"The server gave up on the reply, with the finish reason {reason[:60]!r}.")
