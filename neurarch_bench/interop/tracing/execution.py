"""Running one traced operation in PyTorch, to learn its result's shape or its error."""

from __future__ import annotations

import copy
from functools import reduce
from itertools import chain
from typing import Any

import torch

from ...common.errors import Unsupported
from ...common.text import clip

_MOST_REAL_VALUES = 1 << 28
_FAILED = object()


def attribute(root: Any, path: str) -> Any:
    """Return the attribute at a dotted path."""
    return reduce(getattr, path.split("."), root)


def _run(root: Any, node: Any, values: dict[Any, Any], device: str) -> Any:
    """Run one node. On "meta" nothing is computed or stored; on "cpu" every tensor is zeros."""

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
        # Run a copy, so that the user's weights and running statistics are never touched.
        tensors = {id(t): stand_in(t) for t in chain(module.parameters(), module.buffers())}
        return copy.deepcopy(module, tensors).eval()(*args, **kwargs)


class MetaRun:
    """A run holds the results of the operations so far, on meta tensors of one batch size."""

    def __init__(self, root: Any, batch: int) -> None:
        self._root, self.batch = root, batch
        self.values: dict[Any, Any] = {}  # by fx node

    def attempt(self, node: Any) -> Any:
        """Return the node's result, or a marker of failure for `require_success`."""
        try:
            return _run(self._root, node, self.values, "meta")
        except Exception:
            return _FAILED

    def real_failure(self, node: Any) -> str | None:
        """Return the node's error on real tensors, or None.

        Meta tensors skip some checks and lack some operations, so it is tried for real.
        """
        try:
            _run(self._root, node, self.values, "cpu")
        except MemoryError:
            return None
        except Exception as error:
            return str(error).partition("\n")[0] or type(error).__name__
        return None

    def require_success(self, node: Any, value: Any) -> None:
        """Raise Unsupported if the attempt that gave `value` failed."""
        if value is not _FAILED:
            return
        if cause := self.real_failure(node):
            how = f"on a batch of {self.batch}, in a way that is not modelled"
            raise Unsupported(f"fails in PyTorch {how}: {clip(cause, 200)}")
        raise Unsupported("cannot be followed without real data")
