"""The constants of the forecast. scripts/fit_forecast.py fits them, and knows no model by name."""

from __future__ import annotations

import json
import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .hardware import BITS
from .traffic import Terms, Traffic

FILE = Path(__file__).with_name("calibration.json")
COVERAGE = 0.8  # of a range


class Fit(NamedTuple):
    """A fit holds the factors that scale the terms of one time, and the spread of its error."""

    logs: dict[str, dict[str, float]]  # by trait, the log of each term's factor
    spread: tuple[float, float] = (1.0, 1.0)  # measured / forecast, at the ends of a range

    def scale(self, terms: Terms, traffic: Traffic) -> Terms:
        """Return the terms times their factors. A trait that was never measured changes nothing."""
        known = [self.logs[trait] for trait in traits(traffic) if trait in self.logs]
        return {
            name: seconds * math.exp(sum(logs[name] for logs in known))
            for name, seconds in terms.items()
        }


class Calibration(NamedTuple):
    """A calibration holds the fits of both times, and the sizes that were measured."""

    token: Fit
    first_token: Fit
    measured: dict[str, list[int]]  # the least and the most of each size


def sizes(traffic: Traffic) -> dict[str, int]:
    """Return the sizes that are compared with the measured ranges."""
    load = traffic.load
    return {
        "GPUs": load.tp,
        "batch": load.batch,
        "input tokens": traffic.prompt,
        "output tokens": load.output,
        "parameters": traffic.profile.params,
    }


def traits(traffic: Traffic) -> list[str]:
    """Return what the constants may depend on, from the most general to the most particular."""
    gpu = traffic.load.gpu.name
    weights = f"{BITS[traffic.load.weights]}-bit weights"
    hardware = f"{gpu} with {weights}"
    return ["any", traffic.engine, gpu, hardware, f"{traffic.engine} on {hardware}"]


@cache
def shipped() -> Calibration:
    """Return the calibration that comes with the package."""
    raw: dict[str, Any] = json.loads(FILE.read_bytes())
    return Calibration(Fit(**raw["token"]), Fit(**raw["first_token"]), raw["measured"])
