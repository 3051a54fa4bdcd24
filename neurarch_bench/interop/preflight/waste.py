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
from .bench import (
    EVAL_HELD,
    FAINT,
    CannotProbe,
    Outputs,
    ProbeMode,
    Prober,
    change_between,
    gradients,
)
from .places import is_stock, layers_by_path
from .tape import Tape, TapeEntry, ancestors
from .tensors import Tensor

_DRAWS = 8  # a ReLU or a dropout can hide a path in one of them
_ROUNDING = 1e-4  # a change, or a share of the usual gradient, that may be no more than rounding
_MOST_DEAD = 25  # one cause may kill every layer
_CHOICES = ("topk", "argmax", "max", "sort", "argsort", "multinomial", "gumbel_softmax", "eq")
_ONLY_SHAPES = ("like", "_as", "new_", "broadcast_tensors")


def _changed_outputs(
    bench: Prober, inputs: list[Tensor], mode: ProbeMode, usual: Outputs
) -> set[str]:
    def changes(before: Outputs, after: Outputs) -> dict[str, float]:
        return {
            name: float(change_between(x, after[name]).max())
            if name in after and after[name].shape == x.shape and x.numel()
            else 1.0
            for name, x in before.items()
        }

    rough = changes(usual, bench.run(inputs, mode).outputs)
    if not any(0 < change < _ROUNDING for change in rough.values()):
        return {name for name, change in rough.items() if change}
    with suppress(CannotProbe), bench.in_float64():
        rough = changes(*(bench.run(x, mode).outputs for x in (bench.inputs, inputs)))
    return {name for name, change in rough.items() if change > FAINT**2}


def _effects(bench: Prober, training: ProbeMode) -> tuple[set[str], list[int]]:
    """Return the outputs that some input changes, and the inputs that change none."""
    varies: set[str] = set()
    unused = bench.varied_places()
    for draw in range(_DRAWS):
        mode = (EVAL_HELD, training)[draw % 2]
        if draw > 1:
            bench.redraw(gain=(1, 1, 4)[draw % 3])
        try:
            usual = bench.run(bench.inputs, mode).outputs if draw else bench.usual
        except CannotProbe:  # not every module takes any weights
            continue
        for place in bench.varied_places() if bench.usual.keys() - varies else list(unused):
            inputs = bench.varied(place)
            changed = _changed_outputs(bench, inputs, mode, usual)
            varies |= changed
            if place in unused and (changed or torch.equal(inputs[place], bench.inputs[place])):
                unused.remove(place)
        if not unused and varies >= bench.usual.keys():
            break
    return varies, unused


def constant_or_unused(bench: Prober, training: ProbeMode) -> Iterator[Finding]:
    with bench.keeping_weights():
        varies, unused = _effects(bench, training)
    for position, (name, output) in enumerate(bench.usual.items()):
        if name in varies or not (position == 0 or output.shape[:1] == (bench.batch,)):
            continue
        # Beside a real output, one that never meant to read the input is common: a policy's scale.
        step = _eraser(bench, name)
        if not varies or (step and output.is_floating_point()):
            cause = f"{step} gives the same for any input" if step else "it is not made from one"
            message = f"no input can change {name}, since {cause}; mend or remove that step"
            yield finding(rules.CONSTANT_OUTPUT, step.component if step else name, message)
    for place in unused if varies else ():
        message = "other values in it change no output; use it, and keep the result"
        yield finding(rules.UNUSED_INPUT, bench.names[place], message)


def _eraser(bench: Prober, name: str) -> TapeEntry | None:
    """Return the step nearest to this output that gives the same, though it is given another."""
    other_inputs = list(bench.inputs)
    for place in bench.varied_places():
        other_inputs[place] = bench.varied(place)[place]
    usual, other = (bench.run(x, EVAL_HELD, "values") for x in (bench.inputs, other_inputs))
    moved = {
        a
        for a, b in zip(usual.tape.steps, other.tape.steps)
        if a.value is not None
        and (a.shape != b.shape or (change_between(a.value, b.value) > _ROUNDING).any())
    }
    last = usual.tape.step_of(usual.outputs[name])
    step = (
        next((s for s in ancestors(last) if moved.intersection(s.sources)), None) if last else None
    )
    return None if step is None or any(word in step.function for word in _ONLY_SHAPES) else step


def _weights_by_layer(bench: Prober) -> dict[str, list[Tensor]]:
    """A weight that lies loose in a module, such as a class token, is a layer of its own."""
    layers: dict[str, list[Tensor]] = {}
    for name, weight in bench.weights.items():
        path, _, own = name.rpartition(".")
        owner = bench.module.get_submodule(path)
        is_loose = isinstance(owner, (nn.ParameterList, nn.ParameterDict)) or (
            owner._modules and not is_stock(owner)
        )
        if weight.requires_grad and weight.numel() and not (is_loose and "bias" in own):
            layers.setdefault(name if is_loose or not path else path, []).append(weight)
    return {name: own for name, own in layers.items() if name != "bias"}


def _pulls(
    bench: Prober, layers: dict[str, list[Tensor]], mode: ProbeMode, seed: int
) -> dict[str, float]:
    """Return the size of each layer's gradient, on the inputs of this seed."""
    inputs = list(bench.inputs)
    for place in bench.varied_places() if seed else ():
        inputs[place] = bench.varied(place)[place]
    outputs = bench.run(inputs, mode, "gradients", seed).outputs
    found = iter(gradients(outputs.values(), [w for own in layers.values() for w in own]))
    return {name: max(_size(next(found)) for _ in own) for name, own in layers.items()}


def _size(gradient: Tensor | None) -> float:
    return 0.0 if gradient is None else float(gradient.to_dense().abs().nan_to_num(1.0).max())


def _dead_layers(bench: Prober, layers: dict[str, list[Tensor]], mode: ProbeMode) -> list[str]:
    pulls = _pulls(bench, layers, mode, 0)
    usual = median([pull for pull in pulls.values() if pull] or [0.0])
    suspects = {name: layers[name] for name, pull in pulls.items() if pull <= _ROUNDING * usual}
    if any(pulls[name] for name in suspects):
        exact = pulls
        with suppress(CannotProbe), bench.in_float64():
            exact = _pulls(bench, suspects, mode, 0)
        suspects = {n: own for n, own in suspects.items() if exact[n] <= FAINT * pulls[n]}
    for seed in range(1, _DRAWS):
        if not suspects:
            break
        for weight in (weight for own in suspects.values() for weight in own):
            weight.data = -weight.data if seed % 2 else torch.randn_like(weight.data) / 2
        again = _pulls(bench, suspects, mode, seed)
        suspects = {n: own for n, own in suspects.items() if again[n] <= 1e3 * pulls[n]}
    return list(suspects)


def dead_parameters(bench: Prober, mode: ProbeMode) -> Iterator[Finding]:
    layers = _weights_by_layer(bench)
    with bench.keeping_weights():
        dead = _dead_layers(bench, layers, mode) if layers else []
    if not dead:
        return
    outcome = bench.run(bench.inputs, mode, "values")
    gradients(outcome.outputs.values(), outcome.tape.leaves())
    alive = [name for name in layers if name not in dead]
    if any(
        step.function in (*_CHOICES, "item", "tolist") and step.from_input
        for step in outcome.tape.steps
    ):
        dead = [name for name in dead if not _is_an_expert(bench, name, alive)]
    layer_of = layers_by_path(bench.module)
    groups: dict[str, list[str]] = {}
    for name in dead:
        parts = name.split(".")
        prefixes = (".".join(parts[:n]) for n in range(1, len(parts) + 1))
        widest = next((p for p in prefixes if not any(a.startswith(f"{p}.") for a in alive)), name)
        groups.setdefault(layer_of.get(widest, widest), []).append(name)
    for group, names in list(groups.items())[:_MOST_DEAD]:
        whose = (
            "its weights"
            if names == [group]
            else f"the weights of {join(map(code, names), limit=3)}"
        )
        cause = _why_dead(outcome.tape, [weight for name in names for weight in layers[name]])
        message = f"none of {whose} can get a gradient, since {cause}"
        yield finding(rules.DEAD_PARAMETERS, clip(group, 200), message)


def _is_an_expert(bench: Prober, name: str, alive: list[str]) -> bool:
    """Say whether the same layer learns in another member of a list or dict that holds it."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        holder = bench.module.get_submodule(".".join(parts[:depth]))
        if isinstance(holder, (nn.ModuleList, nn.ModuleDict)):
            member = ".".join(parts[: depth + 1]) + "."
            twins = {
                ".".join([*parts[:depth], key, *parts[depth + 1 :]]) for key in holder._modules
            }
            if twins.intersection(alive) and not any(a.startswith(member) for a in alive):
                return True
    return False


def _why_dead(tape: Tape, weights: list[Tensor]) -> str:
    own = set(map(id, weights))
    after: set[TapeEntry] = set()
    for step in tape.steps:
        uses_them = bool(own.intersection(map(id, step.weights)))
        if not (uses_them or after.intersection(step.sources)):
            continue
        after.add(step)
        if any(word in step.function for word in _ONLY_SHAPES):
            continue
        if not step.tracked:
            return f"autograd does not follow {step}; keep that step differentiable, or freeze them"
        if _size(step.gradient) > _ROUNDING**1.5:
            return f"it stops or cancels at {step}; mend that step, or remove them"
    if after:
        return "what they compute reaches no output; use that result, or remove them"
    return "forward never uses them; call them, or remove them"
