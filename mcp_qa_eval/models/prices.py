"""What a request cost."""

import functools
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mcp_qa_eval.config.settings import ModelSettings, Price
from mcp_qa_eval.core.trial import Usage
from mcp_qa_eval.models.routes import Route

_PROVIDER_IDS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "openai": "openai"}


@dataclass(frozen=True)
class Tariff:
    tiers: tuple[tuple[int, Price], ...]
    """Each price, after the size of prompt above which it applies, in ascending order."""

    def dollars(self, usage: Usage) -> float:
        prompt = usage.tokens - usage.output
        price = next(price for start, price in reversed(self.tiers) if prompt > start)
        return (
            usage.input * price.input
            + usage.output * price.output
            + usage.cache_read * (price.input if price.cache_read is None else price.cache_read)
            + usage.cache_write * (price.input if price.cache_write is None else price.cache_write)
        ) / 1e6


def tariff_for(route: Route, settings: ModelSettings) -> Tariff | None:
    if price := settings.prices.get(route.name) or settings.prices.get(route.model):
        return Tariff(((-1, price),))
    if route.is_vendors_model:
        return _listed(route.model, _PROVIDER_IDS[route.provider], None)
    # Another host's model has that host's price or none: a name alone says nothing about a local server.
    return _listed(route.model, None, route.base_url) if route.base_url else None


@functools.cache
def _listed(model: str, provider_id: str | None, url: str | None) -> Tariff | None:
    """Looked up once, since `calc_price` searches and validates on every call."""
    import genai_prices

    try:
        found = genai_prices.data_snapshot.get_snapshot().find_provider_model(model, None, provider_id, url)[
            1
        ]
    except LookupError:
        return None
    listed = found.get_prices(datetime.now(UTC))
    rates = {part: getattr(listed, f"{part}_mtok") for part in Price.model_fields}
    if rates["input"] is None or rates["output"] is None:
        return None
    starts = {-1, *(tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ()))}
    return Tariff(
        tuple(
            (
                start,
                Price.model_construct(None, **{part: _above(start, rate) for part, rate in rates.items()}),
            )
            for start in sorted(starts)
        )
    )


def _above(start: int, rate: Any) -> float | None:
    if hasattr(rate, "tiers"):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base)
    return None if rate is None else float(rate)
