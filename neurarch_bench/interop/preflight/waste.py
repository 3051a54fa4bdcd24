"""Probes for what does no work: a constant output, an unused input, a layer that cannot learn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from statistics import median

import torch
from torch import nn

from ...common.text import clip, code, join
from ...layers import rules
from ...verifier import Finding
from ...verifier.report import finding
from .places import is_stock, layers_by_path
from .prober import (
    EVAL_HELD,
    ROUNDING_NOISE,
    CannotProbe,
    Outputs,
    ProbeMode,
    Prober,
    change_between,
    gradients,
)
from .tape import Tape, TapeEntry, ancestors
from .tensors import Tensor

_DRAWS = 8  # a ReLU or a dropout can hide a path in one of them
_GAINS = (1, 1, 4)  # redrawn weights take these scales in turn
_MAYBE_ROUNDING = 1e-4  # a change, or a share of the usual gradient, that may be only rounding
_REVIVAL = 1e3  # a layer whose gradient grows by more than this factor is alive
_MOST_DEAD = 25  # one cause may kill every layer
_CHOICES = ("topk", "argmax", "max", "sort", "argsort", "multinomial", "gumbel_softmax", "eq")
_ONLY_SHAPES = ("like", "_as", "new_", "broadcast_tensors")


def _changed_outputs(
    prober: Prober, inputs: list[Tensor], mode: ProbeMode, usual: Outputs
) -> set[str]:
    def changes(before: Outputs, after: Outputs) -> dict[str, float]:
        by_output = {}
        for name, x in before.items():
            if name in after and after[name].shape == x.shape and x.numel():
                by_output[name] = float(change_between(x, after[name]).max())
            else:
                by_output[name] = 1.0
        return by_output

    rough = changes(usual, prober.run(inputs, mode).outputs)
    if not any(0 < change < _MAYBE_ROUNDING for change in rough.values()):
        return {name for name, change in rough.items() if change}
    with suppress(CannotProbe), prober.in_float64():
        rough = changes(*(prober.run(x, mode).outputs for x in (prober.inputs, inputs)))
    return {name for name, change in rough.items() if change > ROUNDING_NOISE**2}


def _effects(prober: Prober, training: ProbeMode) -> tuple[set[str], list[int]]:
    """Return the outputs that some input changes, and the inputs that change none."""
    varies: set[str] = set()
    unused = prober.varied_places()
    for draw in range(_DRAWS):
        mode = training if draw % 2 else EVAL_HELD
        if draw > 1:
            prober.redraw(gain=_GAINS[draw % len(_GAINS)])
        try:
            usual = prober.run(prober.inputs, mode).outputs if draw else prober.usual
        except CannotProbe:  # not every module takes any weights
            continue
        some_look_constant = bool(prober.usual.keys() - varies)
        places = prober.varied_places() if some_look_constant else list(unused)
        for place in places:
            inputs = prober.varied(place)
            changed = _changed_outputs(prober, inputs, mode, usual)
            varies |= changed
            if place in unused and (changed or torch.equal(inputs[place], prober.inputs[place])):
                unused.remove(place)
        if not unused and varies >= prober.usual.keys():
            break
    return varies, unused


def constant_or_unused(prober: Prober, training: ProbeMode) -> Iterator[Finding]:
    """Yield a finding for each constant output, and for each input that changes no output."""
    with prober.keeping_weights():
        varies, unused = _effects(prober, training)
    for position, (name, output) in enumerate(prober.usual.items()):
        if name in varies or not (position == 0 or output.shape[:1] == (prober.batch,)):
            continue
        # Beside a real output, one that never meant to read the input is common: a policy's scale.
        step = _erasing_step(prober, name)
        if not varies or (step and output.is_floating_point()):
            cause = f"{step} gives the same for any input" if step else "it is not made from one"
            message = f"no input can change {name}, since {cause}; mend or remove that step"
            yield finding(rules.CONSTANT_OUTPUT, step.component if step else name, message)
    if not varies:
        return
    for place in unused:
        message = "other values in it change no output; use it, and keep the result"
        yield finding(rules.UNUSED_INPUT, prober.names[place], message)


def _erasing_step(prober: Prober, name: str) -> TapeEntry | None:
    """Return the step nearest to this output that gives the same, though it is given another."""
    other_inputs = list(prober.inputs)
    for place in prober.varied_places():
        other_inputs[place] = prober.varied(place)[place]
    usual, other = (prober.run(x, EVAL_HELD, "values") for x in (prober.inputs, other_inputs))
    moved = set()
    for a, b in zip(usual.tape.steps, other.tape.steps):
        if a.value is None:
            continue
        if a.shape != b.shape or (change_between(a.value, b.value) > _MAYBE_ROUNDING).any():
            moved.add(a)
    last = usual.tape.step_of(usual.outputs[name])
    if last is None:
        return None
    for step in ancestors(last):
        if moved.intersection(step.sources):
            return None if _reads_only_shapes(step) else step
    return None


def _reads_only_shapes(step: TapeEntry) -> bool:
    return any(word in step.function for word in _ONLY_SHAPES)


def _weights_by_layer(prober: Prober) -> dict[str, list[Tensor]]:
    """Return the trained weights of each layer.

    A weight that lies loose in a module, such as a class token, is a layer of its own.
    """
    layers: dict[str, list[Tensor]] = {}
    for name, weight in prober.weights.items():
        path, _, attribute = name.rpartition(".")
        owner = prober.module.get_submodule(path)
        is_loose = isinstance(owner, (nn.ParameterList, nn.ParameterDict)) or (
            owner._modules and not is_stock(owner)
        )
        if weight.requires_grad and weight.numel() and not (is_loose and "bias" in attribute):
            layer = name if is_loose or not path else path
            layers.setdefault(layer, []).append(weight)
    return {name: weights for name, weights in layers.items() if name != "bias"}


def _gradient_sizes(
    prober: Prober, layers: dict[str, list[Tensor]], mode: ProbeMode, seed: int
) -> dict[str, float]:
    """Return the size of each layer's gradient, on the inputs of this seed."""
    inputs = list(prober.inputs)
    if seed:
        for place in prober.varied_places():
            inputs[place] = prober.varied(place)[place]
    outputs = prober.run(inputs, mode, "gradients", seed).outputs
    leaves = [weight for weights in layers.values() for weight in weights]
    found = iter(gradients(outputs.values(), leaves))
    return {name: max(_size(next(found)) for _ in weights) for name, weights in layers.items()}


def _size(gradient: Tensor | None) -> float:
    return 0.0 if gradient is None else float(gradient.to_dense().abs().nan_to_num(1.0).max())


def _dead_layers(prober: Prober, layers: dict[str, list[Tensor]], mode: ProbeMode) -> list[str]:
    """Return the layers whose gradient is no more than rounding, in every draw."""
    sizes = _gradient_sizes(prober, layers, mode, 0)
    usual = median([size for size in sizes.values() if size] or [0.0])
    suspects = {
        name: layers[name] for name, size in sizes.items() if size <= _MAYBE_ROUNDING * usual
    }
    if any(sizes[name] for name in suspects):
        exact = sizes
        with suppress(CannotProbe), prober.in_float64():
            exact = _gradient_sizes(prober, suspects, mode, 0)
        suspects = {
            name: layers[name] for name in suspects if exact[name] <= ROUNDING_NOISE * sizes[name]
        }
    for seed in range(1, _DRAWS):
        if not suspects:
            break
        for weights in suspects.values():
            for weight in weights:
                weight.data = -weight.data if seed % 2 else torch.randn_like(weight.data) / 2
        again = _gradient_sizes(prober, suspects, mode, seed)
        suspects = {
            name: layers[name] for name in suspects if again[name] <= _REVIVAL * sizes[name]
        }
    return list(suspects)


def dead_parameters(prober: Prober, mode: ProbeMode) -> Iterator[Finding]:
    """Yield a finding for each group of weights that can get no gradient."""
    layers = _weights_by_layer(prober)
    with prober.keeping_weights():
        dead = _dead_layers(prober, layers, mode) if layers else []
    if not dead:
        return
    outcome = prober.run(prober.inputs, mode, "values")
    gradients(outcome.outputs.values(), outcome.tape.leaves())
    alive = [name for name in layers if name not in dead]
    if any(
        step.function in (*_CHOICES, "item", "tolist") and step.from_input
        for step in outcome.tape.steps
    ):
        dead = [name for name in dead if not _is_an_expert(prober, name, alive)]
    layer_of = layers_by_path(prober.module)
    groups: dict[str, list[str]] = {}
    for name in dead:
        parts = name.split(".")
        prefixes = (".".join(parts[:n]) for n in range(1, len(parts) + 1))
        widest = next((p for p in prefixes if not any(a.startswith(f"{p}.") for a in alive)), name)
        groups.setdefault(layer_of.get(widest, widest), []).append(name)
    for group, names in list(groups.items())[:_MOST_DEAD]:
        if names == [group]:
            whose = "its weights"
        else:
            whose = f"the weights of {join(map(code, names), limit=3)}"
        cause = _why_dead(outcome.tape, [weight for name in names for weight in layers[name]])
        message = f"none of {whose} can get a gradient, since {cause}"
        yield finding(rules.DEAD_PARAMETERS, clip(group, 200), message)


def _is_an_expert(prober: Prober, name: str, alive: list[str]) -> bool:
    """Say whether the same layer learns in another member of a list or dict that holds it."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        holder = prober.module.get_submodule(".".join(parts[:depth]))
        if isinstance(holder, (nn.ModuleList, nn.ModuleDict)):
            member = ".".join(parts[: depth + 1]) + "."
            twins = {
                ".".join([*parts[:depth], key, *parts[depth + 1 :]]) for key in holder._modules
            }
            if twins.intersection(alive) and not any(a.startswith(member) for a in alive):
                return True
    return False


def _why_dead(tape: Tape, weights: list[Tensor]) -> str:
    weight_ids = set(map(id, weights))
    after: set[TapeEntry] = set()
    for step in tape.steps:
        uses_them = bool(weight_ids.intersection(map(id, step.weights)))
        if not (uses_them or after.intersection(step.sources)):
            continue
        after.add(step)
        if _reads_only_shapes(step):
            continue
        if not step.tracked:
            return f"autograd does not follow {step}; keep that step differentiable, or freeze them"
        if _size(step.gradient) > _MAYBE_ROUNDING**1.5:
            return f"it stops or cancels at {step}; mend that step, or remove them"
    if after:
        return "what they compute reaches no output; use that result, or remove them"
    return "forward never uses them; call them, or remove them"
