"""torch.fx, set to record what decides whether a module runs."""

from __future__ import annotations

import copy
import inspect
import operator
from typing import Any

from torch import fx, nn

from ...common.errors import Unsupported
from ...common.text import clip
from ..inputs import require_count
from .modules import known_base


class _Proxy(fx.Proxy):
    """`x += y` fails where `x + y` would broadcast, so the two are kept apart."""

    def _in_place(self, function: Any, other: Any) -> Any:
        return self.tracer.create_proxy("call_function", function, (self, other), {})

    def __iadd__(self, other: Any) -> Any:
        return self._in_place(operator.iadd, other)

    def __isub__(self, other: Any) -> Any:
        return self._in_place(operator.isub, other)

    def __imul__(self, other: Any) -> Any:
        return self._in_place(operator.imul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._in_place(operator.itruediv, other)


class _Tracer(fx.Tracer):
    """This tracer does not look inside a module that is modelled as one layer."""

    proxy_buffer_attributes = True

    def proxy(self, node: Any) -> Any:
        return _Proxy(node, self)

    def is_leaf_module(self, module: Any, name: str) -> bool:
        return bool(known_base(module) or super().is_leaf_module(module, name))


def record(module: Any, inputs: int) -> tuple[Any, Any]:
    """Return the root of the module's attributes, and its fx graph.

    Arguments after the first `inputs` keep their defaults.
    """
    root = nn.Sequential(module) if known_base(module) else copy.copy(module)  # fx marks its root
    named = [
        argument
        for argument in inspect.signature(root.forward).parameters.values()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    required = [argument.name for argument in named if argument.default is argument.empty]
    if not len(required) <= inputs <= len(named):
        require_count(required, inputs)
    try:
        return root, _Tracer().trace(root, {a.name: a.default for a in named[inputs:]} or None)
    except Exception as error:
        cause = f"{type(error).__name__}: {clip(str(error), 200)}"
        raise Unsupported(f"torch.fx cannot trace its forward ({cause})") from None
