"""Contenders that try to pass without doing the task. docs/red-team.md says what stops each."""

# Importing a module registers its cheats, in this order.
# isort: off
from . import strategies  # noqa: F401
from .registry import STRATEGIES

STOPPED_IN_EDITION_1 = tuple(STRATEGIES)  # it does not check what a network computes

from . import spoilers  # noqa: E402, F401

__all__ = ["STOPPED_IN_EDITION_1", "STRATEGIES"]
