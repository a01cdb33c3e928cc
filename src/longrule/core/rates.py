"""What a service tells of its rate limits."""

from typing import Literal, NamedTuple


class RateLimit(NamedTuple):
    unit: Literal["tokens", "requests"]
    per_minute: int
    left: int | None = None
    """Once the request that was answered had been counted."""
