"""Where an operation runs: in which module, and at which line of the user's code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import nn

from .tensors import Tensor, tensors_in

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_NOT_THE_USERS = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))


def is_stock(module: Any) -> bool:
    """Say whether it is a layer of torch.nn, whose insides the user did not write."""
    return type(module).__module__.startswith("torch.nn.") and not (
        isinstance(module, _CONTAINERS) or type(module) is nn.Module
    )


def layers_by_path(root: Any) -> dict[str, str]:
    """Map each module's path to the layer that a person would name: a stock layer is one."""
    layers: dict[str, str] = {}
    stock = set()
    for path, module in root.named_modules(remove_duplicate=False):
        outer = layers.get(path.rpartition(".")[0]) if path else None
        layers[path] = outer if outer and outer in stock else path
        if is_stock(module) and (path or not module._modules):
            stock.add(path)
    return layers


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Return "file:line" of the first of these frames that is not PyTorch's or ours, or ""."""
    for frame, number in frames:
        path = frame.f_code.co_filename
        if not path.startswith(_NOT_THE_USERS):
            return f"{path.removeprefix(os.getcwd() + os.sep)}:{number}"
        if frame.f_code.co_name == "to" and path.startswith(_NOT_THE_USERS[1]):
            break  # beyond `Call.to` is whoever called us
    return ""


class ModuleCall(NamedTuple):
    """A module call is one `forward` that has begun and not yet returned."""

    path: str
    module: Any
    shapes: list[tuple[int, ...]]  # of its inputs


class ModuleStack:
    """The stack holds the running modules, the innermost last. A crash leaves them there."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self.layer_of = layers_by_path(root)
        self.entered: list[ModuleCall] = []
        self.first_output: dict[str, tuple[int, ...]] = {}  # by path, in the order of return

    @property
    def path(self) -> str:
        return self.entered[-1].path if self.entered else ""

    @property
    def layer(self) -> str:
        return self.layer_of[self.path]

    @contextmanager
    def following(self) -> Iterator[None]:
        """Keep the stack up to date, with hooks on each module."""
        with ExitStack() as hooks:
            for path, module in self._root.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                    enter = partial(self._enter, path)
                    hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                    hooks.enter_context(module.register_forward_hook(partial(self._leave, path)))
            yield

    def _enter(self, path: str, module: Any, args: Any, keywords: Any) -> None:
        self.entered.append(ModuleCall(path, module, shapes_of(tensors_in([args, keywords]))))

    def _leave(self, path: str, module: Any, args: Any, output: Any) -> None:
        while self.entered and self.entered.pop().module is not module:
            pass  # the user's code caught an error from an inner module
        if path not in self.first_output:
            self.first_output[path] = next(iter(shapes_of(tensors_in(output))), ())


def shapes_of(tensors: Iterable[Tensor]) -> list[tuple[int, ...]]:
    """Return the shape of each tensor that is neither nested nor lazy."""
    known = (x for x in tensors if not (x.is_nested or torch.nn.parameter.is_lazy(x)))
    return [tuple(tensor.shape) for tensor in known]
