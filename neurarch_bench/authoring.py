"""What custom families and requirements are written with. docs/labs.md has a worked example."""

from .common.rng import Rng
from .tracks.design.families.registry import Problem, family
from .tracks.design.requirements.custom import Network, Requirement

__all__ = ["Network", "Problem", "Requirement", "Rng", "family"]
