"""Marks where a shared haystack ends, for services that cache only up to such a mark."""

from typing import Any

from longrule.core.backend import Request

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def user_turn(request: Request, mark: dict[str, Any] | None) -> dict[str, Any]:
    """The blocks join to exactly the message. It stays one string where there is nothing to mark."""
    message = request.message
    # Cut after the line break, which is often one token with the full stop before it.
    question = message[request.shared :].lstrip("\n")
    shared = message[: len(message) - len(question)]
    # A blank block is refused.
    if not (mark and request.shared and shared.strip() and question.strip()):
        return {"role": "user", "content": message}
    blocks = [{"type": "text", "text": shared, **mark}, {"type": "text", "text": question}]
    return {"role": "user", "content": blocks}
