"""Every kind of requirement. Importing a module registers its kinds."""

from .base import REQUIREMENTS, Requirement, parse_requirement
from .custom import Custom
from .edits import ForbidActions, Keep, MaxChanges, OnlyAdd
from .interface import Inputs, Outputs, Port, ShapeAt
from .layout import Count, EndsWith, Followed, Path, PathStage
from .literal import ContainsTypes, MaxActions, MinComponents
from .node import OnNode
from .reach import BlindSpot, Causal, Covers, Local
from .routes import FullResolution, LearnedMixing, Shortcut
from .serving import ActiveParams, DecodeFloor, Memory
from .settings import AttentionStyle, GlobalAttention, Setting
from .size import Flops, KvBytes, MinWidth, NoErasers, Params
from .topology import Bottleneck, Towers
from .working import Works

__all__ = [
    "REQUIREMENTS",
    "ActiveParams",
    "AttentionStyle",
    "BlindSpot",
    "Bottleneck",
    "Causal",
    "ContainsTypes",
    "Count",
    "Covers",
    "Custom",
    "DecodeFloor",
    "EndsWith",
    "Flops",
    "Followed",
    "ForbidActions",
    "FullResolution",
    "GlobalAttention",
    "Inputs",
    "Keep",
    "KvBytes",
    "LearnedMixing",
    "Local",
    "MaxActions",
    "MaxChanges",
    "Memory",
    "MinComponents",
    "MinWidth",
    "NoErasers",
    "OnNode",
    "OnlyAdd",
    "Outputs",
    "Params",
    "Path",
    "PathStage",
    "Port",
    "Requirement",
    "Setting",
    "ShapeAt",
    "Shortcut",
    "Towers",
    "Works",
    "parse_requirement",
]
