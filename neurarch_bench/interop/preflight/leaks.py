"""Probes for what an output must not read: another sample, or a later input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any, NamedTuple

from torch import nn

from ...common.errors import BenchError
from ...common.text import dims
from ...layers import rules
from ...verifier import Finding
from ...verifier.analysis.leaks import present
from ...verifier.report import finding
from ..axes import Axes
from .prober import (
    EVAL,
    EVAL_HELD,
    ROUNDING_NOISE,
    TRAIN,
    CannotProbe,
    Outputs,
    ProbeMode,
    Prober,
    change_between,
    gradients,
)
from .tape import TapeEntry
from .tensors import Tensor

_CLEAR_CHANGE = 1e-2  # a change that rounding cannot explain; below it, float64 decides
_EVERY_CUT_UP_TO = 12  # positions


class Trial(NamedTuple):
    """Some positions of an input change, and a part of an output should not."""

    inputs: list[Tensor]
    mode: ProbeMode
    kept: slice  # the positions of the input that are as they were: the first or the last ones
    length: int
    output: str
    axis: int
    part: slice

    def protected(self, outputs: Outputs) -> Tensor:
        """Return the part of the output that should not change."""
        return outputs[self.output].movedim(self.axis, 0)[self.part]

    def change(self, usual: Outputs, other: Outputs) -> float:
        """Return the largest relative change in the protected part."""
        if self.output not in other or other[self.output].shape != usual[self.output].shape:
            return 0.0  # its size follows the data, so positions cannot be matched
        moved = change_between(self.protected(usual), self.protected(other))
        return float(moved.max()) if moved.numel() else 0.0


def _leaks(prober: Prober, trial: Trial, usual: Outputs, changed: Outputs) -> bool:
    """Say whether the protected part changes by more than rounding."""
    change = trial.change(usual, changed)
    if change < ROUNDING_NOISE:
        return False
    if trial.change(usual, prober.run(prober.inputs, trial.mode).outputs) > change / 10:
        raise CannotProbe("two runs on the same input differ")
    if change >= _CLEAR_CHANGE:
        return True
    with suppress(CannotProbe), prober.in_float64():
        both = (prober.run(x, trial.mode).outputs for x in (prober.inputs, trial.inputs))
        return 0.8 < trial.change(*both) / change < 1.25
    return False


def _leaking_step(prober: Prober, trial: Trial) -> TapeEntry:
    """Return the first step at which the change reaches a kept position, on its way out."""
    usual, changed = (prober.run(x, trial.mode, "values") for x in (prober.inputs, trial.inputs))
    with suppress(CannotProbe):
        gradients([trial.protected(usual.outputs)], usual.tape.leaves())
    spread: list[TapeEntry] = []  # some of which have nothing to do with the output
    for step, other in zip(usual.tape.steps, changed.tape.steps):
        if step.value is None or step.shape != other.shape or not step.sources:
            continue
        moved = change_between(step.value, other.value) > ROUNDING_NOISE
        if step.gradient is not None and _has_spread(moved & (step.gradient != 0), trial):
            # A mask that went to the wrong sample has no gradient, and is the earlier cause.
            return next((s for s in spread if s in step.sources and not s.tracked), step)
        if _has_spread(moved, trial):
            spread.append(step)
    return spread[0] if spread else TapeEntry("forward")


def _has_spread(moved: Tensor, trial: Trial) -> bool:
    """Say whether no axis has the kept positions as they were, at whatever rate it runs."""
    if not moved.any():
        return False
    kept = len(range(trial.length)[trial.kept])
    # In this case the batch keeps its size.
    is_plain = trial.mode == EVAL_HELD and trial.length in moved.shape[:2]
    for axis, size in enumerate(moved.shape):
        if is_plain and size != trial.length:
            continue
        count = min(kept, kept * size // trial.length)
        start = size - count if trial.kept.start else 0
        if count and not moved.narrow(axis, start, count).any():
            return False
    return True


def batch_leak(prober: Prober) -> Iterator[Finding]:
    """Yield a finding if the output of one sample reads another sample.

    It is probed in eval mode, since some training mixes samples on purpose.
    """
    for place, trial in islice(_leaking_trials(prober), 1):
        step = _leaking_step(prober, trial)
        module = prober.module.get_submodule(step.layer)
        if "batchnorm" not in type(module).__name__.lower():
            witness = f"{trial.output} of sample {trial.kept.start} changes"
            cause = f"with {prober.names[place]} of another sample, through {step}"
            message = f"{witness} {cause}; {_batch_fix(module, step)}"
            yield finding(rules.BATCH_LEAK, step.component, message)


def _leaking_trials(prober: Prober) -> Iterator[tuple[int, Trial]]:
    """Yield each trial in which the output of one half of the batch reads the other half.

    Each half is changed in turn, since a recurrent layer carries a change only one way.
    """
    batch, usual = prober.batch, prober.usual
    halves = slice(0, batch // 2), slice(batch // 2, batch)
    places = [place for place in prober.varied_places() if prober.is_batched[place]]
    for place, (kept, other) in product(places, (halves, halves[::-1])):
        inputs = prober.varied(place, 0, other)
        changed = prober.run(inputs, EVAL_HELD).outputs
        for name, output in usual.items():
            # Any axis of the batch's size may hold the samples, as in a table of similarities.
            axes = [axis for axis, size in enumerate(output.shape[:2]) if size == batch]
            if not axes or (axes[0] and output.dim() < 3):
                continue
            trials = [Trial(inputs, EVAL_HELD, kept, batch, name, axis, kept) for axis in axes]
            on_every_axis = all(trial.change(usual, changed) >= ROUNDING_NOISE for trial in trials)
            if on_every_axis and _leaks(prober, trials[0], usual, changed):
                yield place, trials[0]


def _batch_fix(module: Any, step: TapeEntry) -> str:
    if any(getattr(each, "batch_first", True) is False for each in module.modules()):
        return "it takes axis 0 for time, so set batch_first=True"
    if step.function in ("view", "reshape", "repeat", "tile"):
        return "keep the samples on axis 0, with transpose or repeat_interleave"
    if len(step.given) > 1 and step.shape not in step.given[:2]:
        return f"{dims(step.given[0])} and {dims(step.given[1])} broadcast to {dims(step.shape)}"
    return "it must work within each sample, so check its axes"


def future_leak(prober: Prober, axes: Axes) -> Iterator[Finding]:
    """Yield a finding if an output reads a later input."""
    (source,), (target,) = axes
    name, output = next(iter(prober.usual.items()))
    for label, tensor, axis in (
        (prober.names[0], prober.inputs[0], source),
        (name, output, target),
    ):
        if not 0 < axis < tensor.dim():
            raise BenchError(f"causal names axis {axis} of {label}, which is {dims(tensor.shape)}")
    length, output_length = prober.inputs[0].shape[source], output.shape[target]
    if length == 1:
        raise CannotProbe("the time axis has one position; name the time axes, as --causal 2:2")
    if length <= _EVERY_CUT_UP_TO:
        cuts = list(range(1, length))
    else:
        cuts = sorted({1, 2, 3, length // 2, length // 2 + 1, length - 1})
    for mode in (EVAL, TRAIN):
        usual = prober.run(prober.inputs, mode).outputs
        for cut in cuts:
            early = sum(present(t, output_length, length) < cut for t in range(output_length))
            inputs = prober.varied(0, source, slice(cut, None))
            trial = Trial(inputs, mode, slice(0, cut), length, name, target, slice(0, early))
            if name in usual and _leaks(prober, trial, usual, prober.run(inputs, mode).outputs):
                step = _leaking_step(prober, trial)
                outputs = "output 0 reads" if early == 1 else f"outputs 0 to {early - 1} read"
                when = ", in training only" if mode == TRAIN else ""
                fix = _future_fix(prober.module.get_submodule(step.layer), step)
                message = f"{outputs} inputs from {cut} on, through {step}{when}; {fix}"
                yield finding(rules.FUTURE_LEAK, step.component, message)
                return


def _future_fix(module: Any, step: TapeEntry) -> str:
    if "norm" in step.function:
        return "normalise each position by itself, with a LayerNorm over its features"
    if isinstance(module, nn.RNNBase) and module.bidirectional:
        return "unset bidirectional"
    if "attention" in step.function or step.function == "softmax":
        return "mask each later position with -inf before the softmax, which runs over the keys"
    if "conv" in step.function or "pool" in step.function or step.function == "pad":
        return "pad on the left only, so that each window ends at the present"
    if step.function in ("view", "reshape"):
        return "to swap axes, use transpose"
    return "it must not mix later positions into earlier ones"
