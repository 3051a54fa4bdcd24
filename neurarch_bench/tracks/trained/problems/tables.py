"""Tables in which a few columns interact, and pairs of records to match."""

from __future__ import annotations

import math

from ....common.rng import Rng
from .base import Draw, Example, Tensor, direction, dot, ids, readings, signed, synthetic

_RESPONSES = (lambda x: x, lambda x: math.tanh(2 * x), lambda x: 2 * abs(x) - 1.73)


@synthetic(
    "table",
    [Tensor("settings", (24,))],
    (1,),
    "Predict the strength of an alloy from 24 process settings. Engineers believe that most "
    "settings do nothing, and that the others act in small groups and not in a straight line.",
)
def alloy(rule: Rng) -> Draw:
    used = rule.sample(range(24), 8)
    response = {column: _RESPONSES[place % 3] for place, column in enumerate(used)}
    terms = [(signed(rule), rule.sample(used, size)) for size in (1, 2, 2, 2, 3, 3)]

    def draw(rng: Rng) -> Example:
        x = readings(rng, 24)
        parts = (weight * math.prod(response[c](x[c]) for c in group) for weight, group in terms)
        return Example([x], [math.fsum(parts)])

    return draw


@synthetic(
    "table",
    [Tensor("measures", (10,)), Tensor("categories", (3,), 8)],
    (1,),
    "Predict a policy's claims from 10 measures and 3 categorical fields: region, product and "
    "channel. Each field has ids of its own, from 0 to 7. How much a measure matters depends on "
    "the categories.",
)
def claims(rule: Rng) -> Draw:
    terms = []
    for fields, size in [((0,), 1), ((1,), 2), ((2,), 2), ((0, 1), 1), ((1, 2), 1), ((0, 2), 2)]:
        factors = {field: [signed(rule) for _ in range(8)] for field in fields}
        terms.append((factors, rule.sample(range(10), size)))

    def draw(rng: Rng) -> Example:
        x = readings(rng, 10)
        chosen = ids(rng, 8, 3)
        total = 0.0
        for factors, columns in terms:
            weight = math.prod(table[chosen[field]] for field, table in factors.items())
            total += weight * math.prod(_RESPONSES[c % 3](x[c]) for c in columns)
        return Example([x, chosen], [total])

    return draw


@synthetic(
    "match",
    [Tensor("first", (12,)), Tensor("second", (12,))],
    (1,),
    "Two samples of a fragrance are each measured by the same 12 sensors. Predict how alike a "
    "panel finds them. The panel attends to a few qualities, which no sensor measures directly.",
)
def scents(rule: Rng) -> Draw:
    qualities = [(direction(rule, 12), direction(rule, 12)) for _ in range(3)]

    def perceived(x: list[float]) -> list[float]:
        return [math.tanh(dot(a, x)) + 0.8 * abs(dot(b, x)) for a, b in qualities]

    def draw(rng: Rng) -> Example:
        first, second = readings(rng, 12), readings(rng, 12)
        distance = math.dist(perceived(first), perceived(second))
        return Example([first, second], [math.exp(-(distance**2) / 3)])

    return draw


@synthetic(
    "match",
    [Tensor("probe", (10,), 4), Tensor("strand", (10,), 4)],
    (1,),
    "Predict how strongly a probe binds to a strand. Each is 10 symbols from an alphabet of 4. "
    "Runs of symbols that suit each other bind, and the two may slide a little along each other.",
)
def binding(rule: Rng) -> Draw:
    partner = rule.sample(range(4), 4)
    strength = [0.5 + rule.unit() for _ in range(4)]

    def draw(rng: Rng) -> Example:
        probe, strand = ids(rng, 4, 10), ids(rng, 4, 10)
        energies = []
        for shift in (-1, 0, 1):
            overlap = range(max(0, -shift), min(10, 10 - shift))
            bonds = [
                strength[probe[i]] if partner[probe[i]] == strand[i + shift] else 0.0
                for i in overlap
            ]
            energies.append(math.fsum(bonds) + dot(bonds, bonds[1:]))
        return Example([probe, strand], [math.log(math.fsum(map(math.exp, energies)))])

    return draw
