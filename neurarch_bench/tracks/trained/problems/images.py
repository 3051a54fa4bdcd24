"""Small images in which patterns, and how they lie to each other, decide the target."""

from __future__ import annotations

import math
from itertools import combinations

from ....common.rng import Rng
from .base import Draw, Example, Tensor, ids, signed, synthetic

_SIDE = 10
_STAMP = 3
_IMAGE = Tensor("image", (1, _SIDE, _SIDE))

Place = tuple[int, int]


def _patterns(rule: Rng, count: int) -> list[list[int]]:
    """Return patterns of 1 and -1, of which no two are nearly the same or nearly opposite."""
    patterns: list[list[int]] = []
    while len(patterns) < count:
        new = rule.choices((-1, 1), _STAMP**2)
        overlaps = (sum(a * b for a, b in zip(new, old)) for old in patterns)
        if abs(sum(new)) <= 3 and all(abs(overlap) <= 3 for overlap in overlaps):
            patterns.append(new)
    return patterns


def _places(rng: Rng, count: int) -> list[Place]:
    """Return top left corners of patterns that do not overlap."""
    places: list[Place] = []
    while len(places) < count:
        row, column = ids(rng, _SIDE - _STAMP + 1, 2)
        if all(max(abs(row - r), abs(column - c)) >= _STAMP for r, c in places):
            places.append((row, column))
    return places


def _paint(rng: Rng, patterns: list[list[int]], places: list[Place]) -> list[float]:
    image = [grain / 10 for grain in rng.choices(range(-3, 4), _SIDE**2)]
    for pattern, (row, column) in zip(patterns, places):
        for cell, value in enumerate(pattern):
            image[(row + cell // _STAMP) * _SIDE + column + cell % _STAMP] += value
    return image


@synthetic(
    "image",
    [_IMAGE],
    (1,),
    "Each grainy scan of a circuit board shows the same few small markers, in different places. "
    "Predict the board's signal delay, which depends on how the markers lie to each other.",
)
def markers(rule: Rng) -> Draw:
    patterns = _patterns(rule, 3)
    weight = signed(rule)

    def draw(rng: Rng) -> Example:
        a, b, c = places = _places(rng, 3)
        delay = math.dist(a, b) + weight * math.dist(b, c)
        return Example([_paint(rng, patterns, places)], [delay])

    return draw


@synthetic(
    "image",
    [_IMAGE],
    (1,),
    "Each grainy micrograph shows a few cells, of a few types that each have their own look. "
    "Predict the activity of the culture. It depends on the types, and on which are near which.",
)
def cells(rule: Rng) -> Draw:
    patterns = _patterns(rule, 3)
    base_activity = [0.3 * signed(rule) for _ in patterns]
    charge = rule.sample((-1.0, 0.4, 1.0), 3)

    def draw(rng: Rng) -> Example:
        types, places = ids(rng, 3, 4), _places(rng, 4)
        activity = math.fsum(base_activity[t] for t in types)
        for (s, here), (t, there) in combinations(zip(types, places), 2):
            activity += charge[s] * charge[t] * math.exp((3 - math.dist(here, there)) / 3)
        return Example([_paint(rng, [patterns[t] for t in types], places)], [activity])

    return draw
