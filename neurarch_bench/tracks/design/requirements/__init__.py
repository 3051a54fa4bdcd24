"""Every kind of requirement. Importing a module registers its kinds."""

from .base import REQUIREMENTS, Requirement, parse_requirement
from .edits import ForbidActions, Keep, MaxChanges, OnlyAdd
from .interface import Inputs, Outputs, Port, ShapeAt
from .layout import Count, EndsWith, Followed, Path, Stage
from .literal import ContainsTypes, MaxActions, MinComponents
from .serving import ActiveParams, DecodeFloor, Memory
from .settings import AttentionStyle, GlobalAttention, Setting
from .size import Flops, KvBytes, MinWidth, NoErasers, Params
from .topology import Bottleneck, Towers

__all__ = [
    "REQUIREMENTS",
    "ActiveParams",
    "AttentionStyle",
    "Bottleneck",
    "ContainsTypes",
    "Count",
    "DecodeFloor",
    "EndsWith",
    "Flops",
    "Followed",
    "ForbidActions",
    "GlobalAttention",
    "Inputs",
    "Keep",
    "KvBytes",
    "MaxActions",
    "MaxChanges",
    "Memory",
    "MinComponents",
    "MinWidth",
    "NoErasers",
    "OnlyAdd",
    "Outputs",
    "Params",
    "Path",
    "Port",
    "Requirement",
    "Setting",
    "ShapeAt",
    "Stage",
    "Towers",
    "parse_requirement",
]
