"""The tensors inside a call's arguments, and inside what it returns."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ...common.errors import BenchError, Unsupported
from ...common.text import clip, plural

Tensor = Any


def named_tensors(value: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield the tensors in nested tuples, lists, dicts, dataclasses and distributions."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, (tuple, list)):
        for place, item in enumerate(value):
            yield from named_tensors(item, f"{name}[{place}]")
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from named_tensors(item, f"{name}.{key}")
    elif isinstance(value, torch.distributions.Distribution):
        yield from named_tensors(vars(value), name)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from named_tensors(getattr(value, field.name, None), f"{name}.{field.name}")


def tensors_in(value: Any) -> list[Tensor]:
    return [tensor for _, tensor in named_tensors(value)]


def _replaced(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if not tensors_in(value):
        return value
    if isinstance(value, (tuple, list)):
        items = [_replaced(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, Mapping):
        mapping: Any = copy.copy(value) if hasattr(value, "__setitem__") else {}
        for key, item in value.items():
            mapping[key] = _replaced(item, change)
        return mapping
    record = copy.copy(value)
    if dataclasses.is_dataclass(value):
        keys = [field.name for field in dataclasses.fields(value)]
    else:
        keys = list(vars(value))
    for key in keys:
        object.__setattr__(record, key, _replaced(getattr(value, key, None), change))
    return record


def storage_of(tensor: Tensor) -> int:
    """Return a number that a tensor shares with its views, and with no other living tensor."""
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else id(tensor)


class Call(NamedTuple):
    """A call holds the arguments of `forward`."""

    args: Sequence[Any]
    keywords: Mapping[str, Any]
    made_up: bool = False  # only their shapes and types are the user's

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in([self.args, self.keywords])

    @property
    def batch(self) -> int:
        return next((max(1, len(tensor)) for tensor in self.tensors if tensor.dim()), 1)

    def names(self, module: Any) -> list[str]:
        """Return each tensor's name, as `forward` knows it."""
        declared = [
            parameter.name
            for parameter in inspect.signature(module.forward).parameters.values()
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        ]
        declared += [f"input{place}" for place in range(len(declared), len(self.args))]
        arguments = [*zip(declared, self.args), *self.keywords.items()]
        return [name for key, value in arguments for name, _ in named_tensors(value, key)]

    def require_fit(self, module: Any) -> None:
        """Raise if `forward` does not take these arguments: the caller's slip, not the module's."""
        if isinstance(module, torch.jit.ScriptModule):
            raise Unsupported(
                "TorchScript hides its operations; check the module that it came from"
            )
        signature = inspect.signature(module.forward)
        try:
            signature.bind(*self.args, **self.keywords)
        except TypeError as error:
            count = plural(len(signature.parameters), "input")
            takes = f"{count} ({', '.join(signature.parameters)})"
            hint = "; pass --input for each, in order or as NAME=SHAPE" if self.made_up else ""
            raise BenchError(f"it takes {clip(takes, 300)}: {error}{hint}") from None

    def with_tensors(self, tensors: Sequence[Tensor]) -> Call:
        """Return the same call, with these tensors in place of its own."""
        left = iter(tensors)
        args, keywords = _replaced([self.args, self.keywords], lambda _: next(left))
        return self._replace(args=args, keywords=keywords)

    def to(self, module: Any) -> Any:
        """Call the module with these arguments."""
        return module(*self.args, **self.keywords)
