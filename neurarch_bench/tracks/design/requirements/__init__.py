"""Every kind of requirement. Importing a module registers its kinds."""

from .base import REQUIREMENTS, Requirement, parse_requirement
from .edits import ForbidActions, Keep, MaxChanges, OnlyAdd
from .interface import Inputs, Outputs, Port
from .layout import Count, EndsWith, Followed, Path, Stage
from .literal import ContainsTypes, MaxActions, MinComponents
from .settings import AttentionStyle, Setting
from .size import KvBytes, MinWidth, Params
from .topology import Bottleneck, Towers

__all__ = [
    "REQUIREMENTS",
    "AttentionStyle",
    "Bottleneck",
    "ContainsTypes",
    "Count",
    "EndsWith",
    "Followed",
    "ForbidActions",
    "Inputs",
    "Keep",
    "KvBytes",
    "MaxActions",
    "MaxChanges",
    "MinComponents",
    "MinWidth",
    "OnlyAdd",
    "Outputs",
    "Params",
    "Path",
    "Port",
    "Requirement",
    "Setting",
    "Stage",
    "Towers",
    "parse_requirement",
]
