"""Can a model design a neural network? A benchmark, a verifier and a reward."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .common.version import VERSION

if TYPE_CHECKING:
    from .common.errors import BenchError, GraphError, Unsupported
    from .graph import Graph
    from .interop.preflight import ModuleReport, check_module
    from .interop.tracing import trace
    from .verifier import Finding, Report, verify
    from .verifier.analysis.reads import reads

__version__ = VERSION
__all__ = [
    "BenchError",
    "Finding",
    "Graph",
    "GraphError",
    "ModuleReport",
    "Report",
    "Unsupported",
    "check_module",
    "reads",
    "trace",
    "verify",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "BenchError": "common.errors",
    "GraphError": "common.errors",
    "Unsupported": "common.errors",
    "Graph": "graph",
    "ModuleReport": "interop.preflight",
    "check_module": "interop.preflight",
    "trace": "interop.tracing",
    "Finding": "verifier",
    "Report": "verifier",
    "reads": "verifier.analysis.reads",
    "verify": "verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value
