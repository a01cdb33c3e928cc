"""What the readers of the APIs' replies share."""

from typing import Any

from longrule.core.errors import RetryError


def total(*counts: int | None) -> int | None:
    return sum(count or 0 for count in counts) or None


def joined(parts: list[dict[str, Any]]) -> str:
    if not all(isinstance(part.get("text"), str) for part in parts):
        raise malformed("a part without its text")
    return "".join(part["text"] for part in parts)


def malformed(what: str) -> RetryError:
    return RetryError(f"The server's answer has {what}. If this lasts, check --base-url.")


def unfinished(reason: str) -> RetryError:
    return RetryError(f"The server gave up on the reply, with the finish reason {reason[:60]!r}.")
