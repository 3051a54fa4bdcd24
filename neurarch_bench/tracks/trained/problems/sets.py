"""Sets, whose order means nothing."""

from __future__ import annotations

import math
from itertools import combinations

from ....common.rng import Rng
from .base import Draw, Example, Tensor, direction, dot, in_rows, readings, synthetic, uniform


@synthetic(
    "set",
    [Tensor("particles", (8, 4))],
    (1,),
    "Predict the energy of 8 particles, which are listed in no order. Each has 4 measurements, "
    "which mix its place with its other properties. Particles act on each other.",
)
def particles(rule: Rng) -> Draw:
    across, along, sign = (direction(rule, 4) for _ in range(3))
    reach = uniform(rule, 1.5, 2.5)

    def draw(rng: Rng) -> Example:
        flat = readings(rng, 32)
        each = [
            ((dot(across, x), dot(along, x)), math.tanh(dot(sign, x))) for x in in_rows(flat, 4)
        ]
        pairs = combinations(each, 2)
        energies = (p * q * math.exp(-(math.dist(a, b) ** 2) / reach) for (a, p), (b, q) in pairs)
        return Example([flat], [math.fsum(energies)])

    return draw


@synthetic(
    "set",
    [Tensor("bids", (10, 4))],
    (1,),
    "Predict what an auction earns from 10 bids, which are listed in no order. Each bid has 4 "
    "attributes. The house ranks the bids by a score of its own, and only the top few matter.",
)
def auction(rule: Rng) -> Draw:
    price, risk, quality = (direction(rule, 4) for _ in range(3))

    def draw(rng: Rng) -> Example:
        flat = readings(rng, 40)
        bids = [(dot(price, x) - abs(dot(risk, x)), dot(quality, x)) for x in in_rows(flat, 4)]
        (best, worth), (second, _), (third, _) = sorted(bids, reverse=True)[:3]
        return Example([flat], [2 * second - third + worth * (best - second)])

    return draw
