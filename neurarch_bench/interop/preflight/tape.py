"""A record of the torch functions that a forward pass calls, from which a fault is placed."""

from __future__ import annotations

import sys
import traceback
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from torch.overrides import TorchFunctionMode

from ...common.text import clip, code
from .places import ModuleStack, shapes_of, users_line
from .tensors import Tensor, tensors_in

_MOST_NODES = 8  # of autograd's graph behind a stored tensor, as in `nn.Parameter(w) * 0.02`


@dataclass(eq=False)
class TapeEntry:
    """An entry records one tensor that a function gave. An input is a step with no sources."""

    function: str
    layer: str = ""  # "" in the outermost forward
    line: str = ""
    sources: Sequence[TapeEntry] = ()
    given: Sequence[tuple[int, ...]] = ()  # the shapes of the function's tensors
    weights: Sequence[Tensor] = ()  # those among them that are to be trained
    shape: tuple[int, ...] = ()
    from_input: bool = False
    tracked: bool = False  # by autograd
    value: Tensor | None = None
    gradient: Tensor | None = None

    @property
    def component(self) -> str:
        return self.layer or self.function

    def __str__(self) -> str:
        inside = f" in {code(self.layer)}" if self.layer else ""
        line = f" ({clip(self.line, 200)})" if self.line else ""
        return f"{code(self.function)}{inside}{line}"


class Tape(TorchFunctionMode):
    """A tape records each torch function that is called while it is active."""

    def __init__(self, stack: ModuleStack, keeps_values: bool = False) -> None:
        super().__init__()
        self._stack, self._keeps_values = stack, keeps_values
        self._latest: dict[int, tuple[weakref.ref[Tensor], TapeEntry]] = {}  # by id
        self._inputs: list[Tensor] = []
        self.steps: list[TapeEntry] = []
        self.failure: tuple[BaseException, TapeEntry, list[Tensor]] | None = None

    def step_of(self, tensor: Tensor) -> TapeEntry | None:
        """Return the latest step that gave this tensor, or None."""
        reference, step = self._latest.get(id(tensor), (None, None))
        return step if reference and reference() is tensor else None

    def add_input(self, name: str, tensor: Tensor) -> Tensor:
        """Record an input, and return what to pass for it. If values are kept, it is tracked."""
        if self._keeps_values and tensor.is_floating_point():
            self._inputs.append(tensor.requires_grad_())
            tensor = tensor.clone()
        self._add(TapeEntry(name, from_input=True), tensor)
        return tensor

    def leaves(self) -> list[Tensor]:
        """Return all that a backward pass must reach, for every step to get its gradient."""
        weights = {id(weight): weight for step in self.steps for weight in step.weights}
        return [*self._inputs, *weights.values()]

    def _add(self, step: TapeEntry, tensor: Tensor) -> None:
        step.shape = next(iter(shapes_of([tensor])), ())
        step.tracked = tensor.requires_grad
        if self._keeps_values:
            step.value = tensor.detach().clone()
            if tensor.grad_fn:
                tensor.register_hook(partial(setattr, step, "gradient"))
        self._latest[id(tensor)] = weakref.ref(tensor), step
        self.steps.append(step)

    def _begin(self, function: Any, given: list[Tensor]) -> TapeEntry:
        name = getattr(function, "__name__", "?")
        if name == "__get__":  # a property, such as `data` or `T`
            name = getattr(function.__self__, "__name__", "attribute")
        sources = [step for step in map(self.step_of, given) if step]
        return TapeEntry(
            name.strip("_"),
            self._stack.layer,
            users_line(traceback.walk_stack(sys._getframe())),
            sources,
            shapes_of(given),
            [leaf for x in given if not self.step_of(x) for leaf in trained_leaves(x)],
            from_input=any(step.from_input for step in sources),
        )

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        try:
            result = function(*args, **(kwargs or {}))
        except Exception as error:
            given = tensors_in([args, kwargs])
            self.failure = error, self._begin(function, given), given
            raise
        name = getattr(function, "__name__", "")
        if made := tensors_in(args[0] if name == "__setitem__" else result):
            given = tensors_in([args, kwargs])
            steps = [self._begin(function, given) for _ in made]
            for step, tensor in zip(steps, made):
                self._add(step, tensor)
        elif name in ("item", "tolist", "numpy", "__bool__", "__int__", "__index__", "__float__"):
            self.steps.append(self._begin(function, tensors_in(args)))
        return result


def trained_leaves(tensor: Tensor) -> list[Tensor]:
    """Return the weights that a tensor is, or was computed from."""
    if tensor.grad_fn is None:
        return [tensor] if tensor.requires_grad else []
    nodes = [tensor.grad_fn]
    for node in islice(nodes, _MOST_NODES):
        nodes += [source for source, _ in node.next_functions if source is not None]
    return [node.variable for node in nodes if hasattr(node, "variable")]


def ancestors(step: TapeEntry) -> Iterator[TapeEntry]:
    """Yield the step and all that it comes from, the nearest first."""
    queue, seen = [step], {step}
    for each in queue:
        yield each
        fresh = [source for source in dict.fromkeys(each.sources) if source not in seen]
        seen.update(fresh)
        queue += fresh
