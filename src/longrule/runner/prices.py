"""What a request costs. Each is priced alone, because some rates rise with the prompt's length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from longrule.core.values import long_price


class Tokens(NamedTuple):
    prompt: int
    """Cached ones included."""
    reply: int
    cached: int = 0
    cache_writes: int = 0
    tier: str | None = None
    """The service tier that a reply names."""


Pricer = Callable[[Tokens], float]


def _at_rates(rates: Sequence[float], used: Tokens) -> float:
    prompt, reply, cached, written = (*rates, rates[0], rates[0])[:4]
    plain = max(0, used.prompt - used.cached - used.cache_writes)
    return (plain * prompt + used.cached * cached + used.cache_writes * written + used.reply * reply) / 1e6


def find_pricer(
    model: str,
    provider: str | None,
    own: tuple[float, ...] | None,
    long: str | None = None,
    tier: str | None = None,
) -> Pricer | None:
    """The user's own prices, or else those that genai-prices ships. Nothing goes online.

    `tier` holds where no reply names one.
    """
    if own:
        above, dearer = long_price(long) if long else (0, own)
        return lambda used: _at_rates(dearer if used.prompt > above else own, used)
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
        billed = used.tier or tier
        # The list lacks the flex rates of some models. Every vendor halves the usual ones.
        context = {"service_tier": billed} if billed and billed != "flex" else None
        price = calc_price(usage, model_ref=model, provider_id=provider, price_context=context).total_price
        return float(price) / (2 if billed == "flex" else 1)

    try:
        listed(Tokens(1, 1))
    except LookupError:
        return None
    return listed
