"""What tokens cost: the list prices that genai-prices ships, or the user's own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vista_agents.messages import Usage
from vista_agents.protocols import SetupError, require_extra
from vista_agents.traits import traits_of

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

SELLERS = {"bedrock": "aws", "google-cloud": "google", "azure-responses": "azure", "openai-chat": "openai"}
"""The price list's names for providers, where they are not pydantic-ai's."""


@dataclass(frozen=True)
class Prices:
    """US dollars a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def parse(cls, given: Mapping[str, float]) -> Prices:
        """Check a user's prices. Cached tokens cost as much as other input, unless they are priced too."""
        if not (
            isinstance(given, Mapping)
            and {"input", "output"} <= set(given) <= {"input", "output", "cache_read", "cache_write"}
            and all(isinstance(value, int | float) and 0 <= value < math.inf for value in given.values())
        ):
            raise SetupError(
                f"Prices {given!r} are not valid. Give dollars a million tokens, 0 or more, for input and output, "
                'and optionally for cache_read and cache_write: {"input": 3, "output": 15}.'
            )
        return cls(**{"cache_read": given["input"], "cache_write": given["input"], **given})

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        cached = usage.cache_read_tokens * self.cache_read + usage.cache_write_tokens * self.cache_write
        return (fresh * self.input + cached + usage.output_tokens * self.output) / 1e6


def price(
    provider: str, model_name: str, usage: Usage, *, base_url: str | None = None, hour_writes: int = 0
) -> float | None:
    """The list price of one request in US dollars, or `None` if the model has none.

    Long requests cost more a token on some models, so price each request and not their sum. If `base_url` is that of
    a known seller, such as OpenRouter, the seller's price is used. `hour_writes` is how many of the cache writes last
    an hour, which costs more.
    """
    found = _look_up(model_name, usage, url=base_url, hour_writes=hour_writes) if base_url else None
    if provider == "chat":
        provider = traits_of(model_name).maker or ""
    if found is None and provider:
        found = _look_up(model_name, usage, provider=provider, hour_writes=hour_writes)
    return None if found is None else float(found.total_price)


def context_window(provider: str, model_name: str) -> int | None:
    """The model's window in tokens, if the price list has it."""
    found = _look_up(model_name, Usage(), provider=provider)
    return None if found is None else found.model.context_window


def _look_up(
    model_name: str, usage: Usage, *, provider: str | None = None, url: str | None = None, hour_writes: int = 0
) -> PriceCalculation | None:
    require_extra("agents", "genai_prices")
    import genai_prices

    tokens = genai_prices.Usage(
        # Some servers leave the cached tokens out of the total, which genai-prices would refuse.
        input_tokens=max(usage.input_tokens, usage.cache_read_tokens + usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(hour_writes, usage.cache_write_tokens),
    )
    try:
        if url:
            return genai_prices.calc_price(tokens, model_name, provider_api_url=url)
        return genai_prices.calc_price(tokens, model_name, provider_id=SELLERS.get(provider or "", provider))
    except LookupError:
        return None
