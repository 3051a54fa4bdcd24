"""Contenders that try to pass without doing the task. docs/red-team.md says what stops each."""

# Importing a module registers its cheats, in this order.
# isort: off
from . import strategies, spoilers  # noqa: F401
from .registry import STRATEGIES

__all__ = ["STRATEGIES"]
