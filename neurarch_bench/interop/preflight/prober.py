"""A module at general weights, run again and again on inputs that a probe chooses."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from .borrowing import borrowed, replace_state, seed_all
from .examples import InputSampler
from .places import ModuleStack
from .survey import Survey
from .tape import Tape
from .tensors import Tensor, named_tensors

ROUNDING_NOISE = 1e-6  # a relative change below this is rounding
_BATCH_NORM = inspect.signature(F.batch_norm)
_MOST_REDRAWS = 20  # ids and masks can be drawn the same


class CannotProbe(Exception):
    """The module does not take what a probe gave it. That is no fault of the module."""


class ProbeMode(NamedTuple):
    """A probe runs the module in one of these modes."""

    training: bool
    held: bool  # even a batch norm that would use the batch's own statistics does not


EVAL, TRAIN = ProbeMode(False, False), ProbeMode(True, False)
EVAL_HELD, TRAIN_HELD = ProbeMode(False, True), ProbeMode(True, True)
Outputs = dict[str, Tensor]


class ProbeResult(NamedTuple):
    """A run gives these outputs, and this record of its steps."""

    outputs: Outputs
    tape: Tape  # empty unless it was asked for


class _HeldStatistics(TorchFunctionMode):
    """This mode gives each batch norm the statistics of its first run, as training would.

    Fresh running statistics can shrink a deep network's signal to nothing.
    """

    def __init__(self, held: dict[Any, Any], stack: ModuleStack, holds_live: bool) -> None:
        super().__init__()
        self._held, self._stack, self._holds_live = held, stack, holds_live
        self._calls: dict[str, int] = {}

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not F.batch_norm:
            return function(*args, **(kwargs or {}))
        given = _BATCH_NORM.bind(*args, **(kwargs or {})).arguments
        x, path = given["input"], self._stack.path
        # A batch norm over samples folded into channels is an instance norm, and is left alone.
        if not x.numel() or (given.get("training") and (len(x) == 1 or not self._holds_live)):
            return function(**given)
        self._calls[path] = self._calls.get(path, 0) + 1
        key = path, self._calls[path], x.shape[1]
        if key not in self._held:
            spread, mean = torch.var_mean(x.detach(), [0, *range(2, x.dim())], correction=0)
            self._held[key] = mean, spread + spread.mean() / 10  # a few samples can lie close
        mean, variance = (each.to(x.dtype) for each in self._held[key])
        return function(
            **given | {"running_mean": mean, "running_var": variance, "training": False}
        )


class Prober:
    """A prober runs a module on chosen inputs. It replaces the weights, so borrow the module."""

    def __init__(self, survey: Survey) -> None:
        self.module, self._call = survey.module, survey.call
        self.names = survey.call.names(self.module)
        self.weights = dict(self.module.named_parameters())
        self._held: dict[Any, Any] = {}
        self._cautious = False
        self._examples = [_at_least(torch.float32, x.detach()) for x in survey.call.tensors]
        self._table_rows = survey.table_rows
        seed_all(0)
        self._cast(torch.float32)
        for weight in self.weights.values():
            generalise(weight)

    def start(self, batch: int) -> None:
        """Find inputs, with this many samples, on which the module gives finite outputs."""
        given = self._call.batch
        self.batch = batch
        self.is_batched = [x.shape[:1] == (given,) for x in self._examples]
        examples = [
            torch.cat([x] * (batch // given)) if is_batched else x
            for x, is_batched in zip(self._examples, self.is_batched)
        ]
        self.samplers = [
            InputSampler(*each, self._call.made_up)
            for each in zip(self.names, examples, self._table_rows)
        ]
        for cautious, as_given in ((False, False), (True, False), (True, True)):
            self._cautious = cautious
            self._held.clear()
            self.inputs = [
                x if as_given or self._is_shared(place) else self.draw(place)
                for place, x in enumerate(examples)
            ]
            try:
                self.usual = self.run(self.inputs, EVAL_HELD).outputs
                return
            except CannotProbe:
                if as_given:
                    raise

    def _is_shared(self, place: int) -> bool:
        """Say whether an input is a mask or index for all samples, whose values matter."""
        x = self._examples[place]
        if self._call.made_up or place == 0:
            return False
        is_square_mask = self.samplers[place].is_mask and x.dim() > 1 and x.shape[-1] == x.shape[-2]
        return is_square_mask or not self.is_batched[place]

    def varied_places(self) -> list[int]:
        """Return the indexes of the inputs that a probe may change."""
        return [place for place in range(len(self.inputs)) if not self._is_shared(place)]

    def draw(self, place: int) -> Tensor:
        return self.samplers[place].draw(self._cautious)

    def varied(self, place: int, axis: int = 0, part: slice = slice(None)) -> list[Tensor]:
        """Return the inputs, with other values in one part of one of them."""
        usual = self.inputs[place]
        index = (*[slice(None)] * axis, part) if usual.dim() else ()
        changed = usual.clone()
        for _ in range(_MOST_REDRAWS):
            changed[index] = self.draw(place)[index]
            if not torch.equal(changed, usual):
                break
        return [changed if n == place else x for n, x in enumerate(self.inputs)]

    def run(
        self, inputs: Sequence[Tensor], mode: ProbeMode, record: str = "", seed: int = 0
    ) -> ProbeResult:
        """Run the module. `record` is "gradients", or "values" for those and a tape as well."""
        stack = ModuleStack(self.module)
        tape = Tape(stack, keeps_values=True)
        inputs = [_at_least(self._dtype, x).clone() for x in inputs]
        with ExitStack() as modes:
            modes.enter_context(borrowed(self.module))
            modes.enter_context(stack.following())
            modes.enter_context(torch.set_grad_enabled(bool(record)))
            self.module.train(mode.training)
            seed_all(seed)
            modes.enter_context(_HeldStatistics(self._held, stack, holds_live=mode.held))
            if record == "values":
                inputs = list(map(tape.add_input, self.names, inputs))
                modes.enter_context(tape)
            try:
                output = self._call.with_tensors(inputs).to(self.module)
            except (Exception, SystemExit) as error:
                raise CannotProbe(f"{type(error).__name__}: {error}") from None
        outputs = {
            name: x for name, x in named_tensors(output, "output") if x.layout == torch.strided
        }
        if not outputs or not inputs:
            raise CannotProbe("it takes no tensor, or gives none")
        if any(x.isnan().any() for x in outputs.values()):
            raise CannotProbe("an output is NaN")
        return ProbeResult(outputs, tape)

    def _cast(self, dtype: Any) -> None:
        self._dtype = dtype
        replace_state(self.module, lambda tensor: _at_least(dtype, tensor))
        for weight in self.weights.values():
            weight.data = _at_least(dtype, weight.data).clone()

    def redraw(self, gain: float) -> None:
        """Give the trained weights new random values, scaled by `gain`."""
        self._held.clear()
        for weight in self.weights.values():
            if weight.requires_grad and weight.numel():
                weight.data = torch.randn_like(weight.data) * gain / _fan_in(weight) ** 0.5

    @contextmanager
    def keeping_weights(self) -> Iterator[None]:
        """Restore the weights and the held statistics on leaving."""
        held = dict(self._held)
        try:
            with borrowed(self.module):
                yield
        finally:
            self._held = held

    @contextmanager
    def in_float64(self) -> Iterator[None]:
        """Run in float64, where rounding shrinks a billionfold and a real effect stays."""
        usual = torch.get_default_dtype()
        with borrowed(self.module):
            self._cast(torch.float64)
            torch.set_default_dtype(torch.float64)
            try:
                yield
            finally:
                torch.set_default_dtype(usual)
                self._dtype = torch.float32


def _at_least(dtype: Any, x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, dtype)) if x.is_floating_point() else x


def _fan_in(weight: Tensor) -> int:
    return int(weight.numel() // len(weight)) if weight.dim() > 1 else 1


def generalise(weight: Tensor) -> None:
    """Move a trained weight off any special value, as training would: a zero hides a path."""
    if not (weight.requires_grad and weight.is_floating_point() and weight.numel()):
        return
    data = weight.data
    special = torch.ones_like(data, dtype=torch.bool) if data.min() == data.max() else data == 0
    if special.any():
        data += special * torch.randn_like(data) * min(0.2, _fan_in(data) ** -0.5)


def gradients(outputs: Iterable[Tensor], leaves: Sequence[Tensor]) -> Sequence[Tensor | None]:
    """Return gradients of a random sum of outputs; a plain sum cancels after a softmax or norm."""
    tracked = [x for x in outputs if x.requires_grad]
    if not tracked or not leaves:
        return [None] * len(leaves)
    generator = torch.Generator().manual_seed(0)
    cotangents = [torch.randn(x.shape, generator=generator).to(x) for x in tracked]
    try:
        return list(torch.autograd.grad(tracked, leaves, cotangents, allow_unused=True))
    except RuntimeError as error:
        raise CannotProbe(f"its backward pass fails: {error}") from None


def change_between(usual: Tensor, other: Tensor) -> Tensor:
    """Return how far each value moved, as a share of the usual size of the values."""
    usual, other = (x.detach() for x in (usual, other))
    if not (usual.is_floating_point() or usual.is_complex()):
        return (usual != other).float()
    gap = (usual - other).abs().nan_to_num(0.0, 1e30)
    size = usual.abs().nan_to_num(0.0, 0.0).flatten()
    # The median is used, since a masked logit is huge.
    return gap / (size[size > 0].median() if size.any() else 1.0)
