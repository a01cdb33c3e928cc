"""How much a reasoning model may think."""

from dataclasses import dataclass
from typing import Any, Literal

from longrule.core.lengths import parse_length

EFFORT_TOKENS = {"minimal": 1024, "low": 4096, "medium": 16384, "high": 32768, "xhigh": 65536, "max": 65536}
EMPTY_THOUGHT_TOKENS = 8
"""Some servers count the tags of an empty block as thinking."""


@dataclass(frozen=True)
class Thinking:
    mode: Literal["default", "on", "off"] = "default"
    effort: str | None = None
    """Set if the user named one; otherwise they gave a budget."""
    tokens: int = 0
    """The budget, or the room left for the effort."""

    @classmethod
    def parse(cls, text: str | None) -> "Thinking":
        if text is None:
            return cls()
        effort, _, room = text.strip().lower().partition(":")
        try:
            if effort in EFFORT_TOKENS:
                return cls("on", effort, parse_length(room) if room else EFFORT_TOKENS[effort])
            return cls("on", None, parse_length(text))
        except ValueError:
            raise ValueError(
                f"--reasoning takes a number of tokens or an effort ({', '.join(EFFORT_TOKENS)}), not {text!r}. "
                "--no-reasoning turns thinking off"
            ) from None

    @property
    def nearest_effort(self) -> str:
        """For a service that takes no budget: the greatest usual effort that the budget has room for."""
        return self.effort or next((e for e in ("high", "medium") if EFFORT_TOKENS[e] <= self.tokens), "low")

    @property
    def template_variables(self) -> dict[str, Any]:
        """The switches that chat templates read. A template ignores those that it does not know."""
        if self.mode == "default":
            return {}
        on = self.mode == "on"
        return {"enable_thinking": on, "thinking": on} | (
            {"reasoning_effort": self.effort} if self.effort else {}
        )
