"""What a custom family of tasks is written with. docs/labs.md has a worked example."""

from .common.rng import Rng
from .tracks.design.families.registry import Problem, family

__all__ = ["Problem", "Rng", "family"]
