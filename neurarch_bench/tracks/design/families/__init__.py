"""The families of generated tasks. Importing a module registers its families, in this order."""

# isort: off
from . import from_spec, encoders, in_place, serving, hard_repair, hard_fit  # noqa: F401
from . import silent_faults, streaming, receptive_fields, node  # noqa: F401
from .registry import FAMILIES, LEVELS, Family, Problem, families_of

__all__ = ["FAMILIES", "LEVELS", "Family", "Problem", "families_of"]
