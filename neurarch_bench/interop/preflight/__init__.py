"""Checking an nn.Module by letting PyTorch run it. This file does not import PyTorch."""

from __future__ import annotations

from typing import Any

from ...common.errors import require_torch
from .report import ModuleReport

__all__ = ["ModuleReport", "check_module"]


def check_module(
    module: Any, /, *inputs: Any, causal: str | None = None, probe: bool = True, **keywords: Any
) -> ModuleReport:
    """Check `module(*inputs, **keywords)`. The module and the random state are left as they were.

    `causal` names the time axes of the first input and output, as "1:1". Without `probe`, it does
    not look for faults that run. Raises Unsupported if PyTorch can give no verdict.
    """
    require_torch("checking a module")
    from .checking import check_call
    from .tensors import Call

    return check_call(module, Call(inputs, keywords), causal, probe)
