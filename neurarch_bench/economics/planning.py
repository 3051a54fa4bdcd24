"""The cheapest layout and batch that meet a latency target."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from .forecast import Forecast
from .traffic import Traffic

LARGEST_BATCH = 1024  # engines' own default limits are at most this


class Target(NamedTuple):
    """A target limits the time per output token, and the time to the first token."""

    tpot_ms: float = math.inf
    ttft_ms: float = math.inf

    def share_used(self, forecast: Forecast) -> float:
        """Return the larger share of its limit that either time takes."""
        return 1000 * max(forecast.tpot / self.tpot_ms, forecast.ttft / self.ttft_ms)

    def met_by(self, forecast: Forecast) -> bool:
        return self.share_used(forecast) <= 1


def _at(traffic: Traffic, batch: int) -> Traffic:
    return traffic._replace(load=traffic.load._replace(batch=batch))


def curve(traffic: Traffic, target: Target) -> list[Forecast]:
    """Return a layout's forecasts by batch, with the largest batch that meets the target."""
    most = min(traffic.room(), _at(traffic, LARGEST_BATCH).running_batch())
    # Both times grow with the batch, so the batches that meet the target come first.
    largest = bisect_left(
        range(1, most + 1), True, key=lambda n: not target.met_by(Forecast(_at(traffic, n)))
    )
    batches = {largest, most, *(2**power for power in range(most.bit_length()))} - {0}
    return [Forecast(_at(traffic, batch)) for batch in sorted(batches)]


def cheapest(curves: Iterable[list[Forecast]], target: Target) -> Forecast | None:
    """Return the cheapest forecast that meets the target, or None."""
    meeting = (
        forecast for forecasts in curves for forecast in forecasts if target.met_by(forecast)
    )
    return min(meeting, key=lambda forecast: forecast.dollars_per_million, default=None)
