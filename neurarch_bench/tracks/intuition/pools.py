"""A pool: several recipes trained on one dataset. It is the unit of work in minting."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...common.rng import Rng
from .labels import SEEDS, Losses, learns
from .recipes import Recipe, draw_recipes
from .setups import Setup, draw_setup, draw_twins

_PATIENCE = {"optimizer": 6, "architecture": 3, "mixed": 6}  # recipes to try for one that learns


class RecipePool(NamedTuple):
    """The recipes that are trained on one dataset."""

    kind: str
    setup: Setup
    recipes: list[Recipe]


def draw_pools(rng: Rng, kind: str, recipes: int, twins: bool) -> list[RecipePool]:
    """Draw one pool, or two that try the same recipes on twin datasets."""
    setups = draw_twins(rng) if twins else (draw_setup(rng),)
    shared = draw_recipes(rng, kind, setups[0], recipes)
    return [RecipePool(kind, setup, shared) for setup in setups]


def train_pools(pools: list[RecipePool]) -> list[list[Losses]]:
    """Return each recipe's losses, to four digits. Give up where nothing learns."""
    from .training import train

    results: list[list[Losses]] = [[[] for _ in pool.recipes] for pool in pools]
    for pool, losses in zip(pools, results):
        for index, recipe in enumerate(pool.recipes):
            if index == _PATIENCE[pool.kind] and not any(learns(pool.setup, x) for x in losses):
                return results
            measured = train(pool.setup, recipe, SEEDS)
            if all(map(math.isfinite, measured)):
                losses[index] = [float(f"{loss:.4g}") for loss in measured]
    return results
