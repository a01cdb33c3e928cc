"""Control tokens in replies: those that mark thinking stay, and the one that ends the turn goes."""

import re
from collections.abc import Set

MARKUP = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z][A-Z_]{1,30}\]")
"""How control tokens are spelled."""

_THINKING = re.compile(r"think|thought|reason|channel|message|content|response", re.IGNORECASE)
# gpt-oss puts these between its thinking and its answer, but to other models <|end|> ends the turn.
_BETWEEN_CHANNELS = ("<|start|>", "<|end|>")


def thinking_marks(control_tokens: Set[str]) -> list[str]:
    return sorted(token for token in control_tokens if _THINKING.search(token) or token in _BETWEEN_CHANNELS)


def without_end_of_turn(text: str, control_tokens: Set[str]) -> str:
    endings = [token for token in control_tokens if text.endswith(token) and not _THINKING.search(token)]
    return text.removesuffix(max(endings, key=len, default=""))
