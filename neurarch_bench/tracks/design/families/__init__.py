"""The families of generated tasks. Importing a module registers its families, in this order."""

# isort: off
from . import from_spec, encoders, in_place, serving  # noqa: F401
from .registry import FAMILIES, Family

__all__ = ["FAMILIES", "Family"]
