"""Rules that look at the recipes and not the data. Each picks what it rates highest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from .recipes import Recipe
from .setups import Setup

Rule = Callable[[Setup, Recipe], float]
MOST_FOR_A_RULE = 0.42  # of the questions of one kind, in a balanced set


def distance_from_best_rate(recipe: Recipe) -> float:
    # Rounded, so that equal distances tie on every machine.
    return round(abs(math.log10(recipe.optimizer.effective_rate / 0.01)), 6)


RULES: dict[str, Rule] = {
    "largest": lambda setup, r: r.model.params(setup),
    "deepest": lambda setup, r: r.model.depth,
    "widest": lambda setup, r: r.model.width,
    "norm": lambda setup, r: r.model.norm,
    "residual": lambda setup, r: r.model.residual,
    "longest": lambda setup, r: len(r.summary(setup)) + len(r.source(setup)),
    "highest-rate": lambda setup, r: r.optimizer.rate,
    "effective-rate": lambda setup, r: -distance_from_best_rate(r),
}


def favourites(ratings: Sequence[float]) -> list[int]:
    best = max(ratings)
    return [index for index, rating in enumerate(ratings) if rating == best]


def credits(setup: Setup, choices: Sequence[Recipe], answer: int) -> dict[str, float]:
    """What each rule, and its reverse, earns on a question. Ties split the credit."""
    earned = {}
    for name, rule in RULES.items():
        ratings = [rule(setup, recipe) for recipe in choices]
        for title, sign in ((name, 1), (f"the reverse of {name}", -1)):
            picks = favourites([sign * rating for rating in ratings])
            earned[title] = (answer in picks) / len(picks)
    return earned
