"""What tokens cost."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from ..common import values
from ..common.record import Record, field

BATCH_DISCOUNT = 0.5
CHARACTERS_PER_TOKEN = 3.2  # prompts are part prose and part JSON
_HIGHEST_PRICE = 10**6


def _dollars(value: Any) -> float:
    amount = values.number(value)
    if not 0 <= amount <= _HIGHEST_PRICE:
        raise values.Invalid("dollars for a million tokens")
    return amount


class Price(Record):
    """Dollars for a million tokens. Where a cache has no price of its own, it is that of input."""

    input: float = field(_dollars)
    output: float = field(_dollars)
    cached: float | None = field(_dollars, None)
    cache_write: float | None = field(_dollars, None)

    def of(
        self, input_tokens: float, output_tokens: float, cached: int = 0, written: int = 0
    ) -> float:
        """Return the cost in dollars. Input includes the tokens of cache reads and writes."""
        cached_price = self.input if self.cached is None else self.cached
        write_price = self.input if self.cache_write is None else self.cache_write
        fresh = max(0, input_tokens - cached - written) * self.input
        total = fresh + cached * cached_price + written * write_price + output_tokens * self.output
        return total / 1e6

    def as_json(self) -> dict[str, float]:
        prices = {key: getattr(self, item.attribute) for key, item in self.fields.items()}
        return {key: price for key, price in prices.items() if price is not None}


@cache
def price_list() -> dict[str, Any]:
    """Return the contents of prices.json."""
    return dict(json.loads(Path(__file__).with_name("prices.json").read_bytes()))


def list_price(vendor: str, model: str) -> Price | None:
    """Return a model's listed price, whatever date ends its name, or None."""
    undated = re.sub(r"-20\d\d-?\d\d-?\d\d$", "", model)
    listed = price_list()["prices"].get(f"{vendor}:{undated}")
    return Price.parse(listed, "the price list") if listed else None
