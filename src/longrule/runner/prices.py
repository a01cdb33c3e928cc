"""What a request costs. Each is priced alone, because some rates rise with the prompt's length."""

from collections.abc import Callable
from typing import NamedTuple


class Tokens(NamedTuple):
    prompt: int
    """Cached ones included."""
    reply: int
    cached: int = 0
    cache_writes: int = 0


Pricer = Callable[[Tokens], float]


def find_pricer(model: str, provider: str | None, own: tuple[float, ...] | None) -> Pricer | None:
    """The user's own prices, or else those that genai-prices ships. Nothing goes online."""
    if own:
        prompt, reply, cached = (*own, own[0])[:3]
        return lambda used: (
            ((used.prompt - used.cached) * prompt + used.cached * cached + used.reply * reply) / 1e6
        )
    if provider is None:
        return None
    from genai_prices import Usage, calc_price

    def listed(used: Tokens) -> float:
        usage = Usage(
            input_tokens=max(used.prompt, used.cached + used.cache_writes),
            output_tokens=used.reply,
            cache_read_tokens=used.cached,
            cache_write_tokens=used.cache_writes,
        )
        return float(calc_price(usage, model_ref=model, provider_id=provider).total_price)

    try:
        listed(Tokens(1, 1))
    except LookupError:
        return None
    return listed
