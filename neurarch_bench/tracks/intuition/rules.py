"""Rules that look at the recipes and not the data. Each picks what it rates highest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from .recipes import Recipe
from .setups import Setup

Rule = Callable[[Setup, Recipe], float]
MOST_FOR_A_RULE = 0.42  # of the questions of one kind, in a balanced set
_BEST_RATE = 0.01


def distance_from_best_rate(recipe: Recipe) -> float:
    """Return how many decades lie between the recipe's effective rate and the best one."""
    # Rounded, so that equal distances tie on every machine.
    return round(abs(math.log10(recipe.optimizer.effective_rate / _BEST_RATE)), 6)


RULES: dict[str, Rule] = {
    "largest": lambda setup, recipe: recipe.model.params(setup),
    "deepest": lambda setup, recipe: recipe.model.depth,
    "widest": lambda setup, recipe: recipe.model.width,
    "norm": lambda setup, recipe: recipe.model.norm,
    "residual": lambda setup, recipe: recipe.model.residual,
    "longest": lambda setup, recipe: len(recipe.summary(setup)) + len(recipe.source(setup)),
    "highest-rate": lambda setup, recipe: recipe.optimizer.rate,
    "effective-rate": lambda setup, recipe: -distance_from_best_rate(recipe),
}


def favourites(ratings: Sequence[float]) -> list[int]:
    """Return the indices that tie for the highest rating."""
    best = max(ratings)
    return [index for index, rating in enumerate(ratings) if rating == best]


def credits(setup: Setup, choices: Sequence[Recipe], answer: int) -> dict[str, float]:
    """Return what each rule, and its reverse, earns on a question. Ties split the credit."""
    earned = {}
    for name, rule in RULES.items():
        ratings = [rule(setup, recipe) for recipe in choices]
        for title, sign in ((name, 1), (f"the reverse of {name}", -1)):
            picks = favourites([sign * rating for rating in ratings])
            earned[title] = 1 / len(picks) if answer in picks else 0.0
    return earned
