"""PyTorch's own word on whether a passing answer works. It shares nothing with the analysis."""

import torch

from neurarch_bench.interop.torch_export import export_source
from neurarch_bench.tracks.design.requirements import BlindSpot, Causal, Inputs
from support.torch_graphs import define

NOISE = 1e-13  # of rounding, in float64
_BATCH = 3
_GAINS = (1, 2, 4)  # at one draw of the weights, a path may be hidden or faint by chance


def fault_in(report, requirements):
    """Return what is wrong with the model, if anything is."""
    torch.manual_seed(0)
    ports = next(r.ports for r in requirements if isinstance(r, Inputs))
    for gain in _GAINS:
        model, inputs = _model(report, gain), [_random(port) for port in ports]
        if leak := _leak(model, inputs, ports[0], requirements):
            return leak
        if not (fault := _constant_or_dead(model, inputs, ports)):
            return None
    return fault


def _model(report, gain):
    """The export in training mode, without dropout, and with no weight left at 0 or 1."""
    model = define(export_source(report))["Model"]().double().train()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout) and module.p < 1:
            module.p = 0.0
        if isinstance(module, torch.nn.MultiheadAttention):
            module.dropout = 0.0
    with torch.no_grad():
        for weight in model.parameters():
            weight.mul_(gain).add_(0.01 * torch.randn_like(weight))
    return model


def _random(port):
    shape = (_BATCH, *port.shape[1:])
    return torch.randint(port.vocabulary, shape) if port.vocabulary else torch.randn(shape).double()


def _outputs(model, inputs):
    outputs = model(*inputs)
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _differ(first, second):
    return bool((first - second).abs().max() > NOISE)


def _constant_or_dead(model, inputs, ports):
    outputs = _outputs(model, inputs)
    with torch.no_grad():
        others = _outputs(model, [_random(port) for port in ports])
    if not all(map(_differ, outputs, others)):
        return "an output is constant"
    sum((output * torch.randn_like(output)).sum() for output in outputs).backward()
    for name, module in model.named_children():
        gradients = [weight.grad for weight in module.parameters()]
        if gradients and not any(g is not None and g.abs().max() > NOISE for g in gradients):
            return f"{name} is dead"
    return None


@torch.no_grad()
def _leak(model, inputs, port, requirements):
    for rule in requirements:
        if isinstance(rule, Causal):
            length = port.shape[rule.axis]
            for first in (length // 2, length // 2 + 1, length - 1):
                changed = inputs[0].clone()
                later = (rule.axis, first, length - first)
                changed.narrow(*later).copy_(_random(port).narrow(*later))
                earlier = (rule.axis, 0, first - rule.lookahead)
                if _differ(model(inputs[0]).narrow(*earlier), model(changed).narrow(*earlier)):
                    return f"an output reads input {first} or later"
        if isinstance(rule, BlindSpot):
            for pixel in torch.randint(port.shape[2] * port.shape[3], (3,)).tolist():
                changed = inputs[0].clone()
                changed.flatten(2)[:, :, pixel] += 1
                blind = slice(0 if rule.raster else pixel, pixel + 1)
                if _differ(*(model(x).flatten(2)[:, :, blind] for x in (inputs[0], changed))):
                    return f"pixel {pixel} is read too early"
    return None
