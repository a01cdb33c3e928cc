"""What the readers of the APIs' replies share."""

from typing import Any

from longrule.core.backend import Finish
from longrule.core.errors import RetryError


def total(*counts: int | None) -> int | None:
    return sum(count or 0 for count in counts) or None


def written(count: int | None, prompt: int | None, text: str, finish: Finish) -> int | None:
    """Servers that do not count write 0. From one that counts the prompt, it is true of a reply that is empty."""
    return count or (0 if prompt and not text and finish != "length" else None)


def joined(parts: list[dict[str, Any]]) -> str:
    if not all(isinstance(part.get("text"), str) for part in parts):
        raise malformed("a part without its text")
    return "".join(part["text"] for part in parts)


def malformed(what: str) -> RetryError:
    return RetryError(f"The server's answer has {what}. If this lasts, check --base-url.")


def unfinished(reason: str) -> RetryError:
    return RetryError(f"The server gave up on the reply, with the finish reason {reason[:60]!r}.")
