"""Prices and context sizes, from the user's settings or from the genai-prices library. Nothing is guessed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from skillseam.settings import ModelSettings


class Tokens(NamedTuple):
    input: int
    """All of them, the next two included."""
    output: int
    cached: int = 0
    cache_written: int = 0


Pricer = Callable[[Tokens], float | None]


@dataclass(frozen=True)
class Listing:
    price: Pricer
    context_tokens: int | None = None


def chosen_price(chosen: ModelSettings) -> Pricer | None:
    fresh, output = chosen.input_price, chosen.output_price
    if fresh is None or output is None:
        return None
    cached = fresh if chosen.cached_price is None else chosen.cached_price
    return lambda used: (max(used.input - used.cached, 0) * fresh + used.cached * cached + used.output * output) / 1e6


def listed(price_list: str, name: str) -> Listing | None:
    """Loads the library, which is slow the first time."""
    from genai_prices import Usage, data_snapshot

    try:
        provider, model = data_snapshot.get_snapshot().find_provider_model(name.lower(), None, price_list, None)
    except LookupError:
        return None

    def price(used: Tokens) -> float | None:
        try:
            usage = Usage(
                input_tokens=used.input,
                output_tokens=used.output,
                cache_read_tokens=used.cached,
                cache_write_tokens=used.cache_written,
            )
            cost = float(model.calc_price(usage, provider, genai_request_timestamp=datetime.now(UTC)).total_price)
        except ValueError:  # The server's counts do not add up.
            return None
        return cost or None  # The library gives 0 also for a model whose price it lacks.

    return Listing(price, model.context_window)
