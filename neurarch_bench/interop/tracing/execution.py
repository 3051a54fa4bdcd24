"""PyTorch's own word on one traced operation."""

from __future__ import annotations

import copy
from functools import reduce
from itertools import chain
from typing import Any

import torch

_MOST_REAL_VALUES = 1 << 28


def attribute(root: Any, path: str) -> Any:
    return reduce(getattr, path.split("."), root)


def run(root: Any, node: Any, values: dict[Any, Any], device: str) -> Any:
    """On "meta" nothing is computed or stored. On "cpu", zeros stand for every tensor."""

    def stand_in(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or (value.is_meta and device == "meta"):
            return value
        if device != "meta" and value.numel() > _MOST_REAL_VALUES:
            raise MemoryError
        empty = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=device)
        if device != "meta":
            empty.untyped_storage().fill_(0)
        return empty

    def argument(source: Any) -> Any:
        value = values[source]
        if isinstance(value, torch.Size) or device == "meta":
            return value
        return torch.fx.node.map_aggregate(value, stand_in)

    if node.op == "get_attr":
        return stand_in(attribute(root, node.target))
    args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), argument)
    with torch.no_grad(), torch.device(device):
        if node.op == "call_function":
            return node.target(*args, **kwargs)
        if node.op == "call_method":
            return getattr(args[0], node.target)(*args[1:], **kwargs)
        module = attribute(root, node.target)
        # A copy, so that the user's weights and running statistics are never touched.
        tensors = {id(t): stand_in(t) for t in chain(module.parameters(), module.buffers())}
        return copy.deepcopy(module, tensors).eval()(*args, **kwargs)


def real_failure(root: Any, node: Any, values: dict[Any, Any]) -> str | None:
    """Meta tensors skip a few checks and lack a few operations, so a failure is tried for real."""
    try:
        run(root, node, values, "cpu")
    except MemoryError:
        return None
    except Exception as error:
        return str(error).partition("\n")[0] or type(error).__name__
    return None
