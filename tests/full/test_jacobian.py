"""`reads` and the warnings, against PyTorch's gradients on fresh random graphs."""

import random
from collections import Counter
from itertools import count
from math import prod

import pytest
import torch
from support.jacobian import NOISE, general_model, jacobian_reads
from support.random_graphs import running_graph, some_axes

from neurarch_bench import reads, verify
from neurarch_bench.layers.activations import AlongAxis
from neurarch_bench.layers.norms import BatchNorm, GroupNorm, LayerNorm, RmsNorm

_COPIES = {"upsample", "pad", "concatenate", "stack", "add", "multiply", "matmul"}
_GATES = {"seBlock", "geglu", "swiglu", "mixtureOfExperts", "routedExperts"}
_ON_GRADIENTS = ("constant-output", "unused-input", "dead-parameters")
_AVERAGES = ("mean", "sum", "avgpool", "adaptiveAvg", "globalAvg")


def normalised_values(node):
    """How many values a layer normalises together, or None if it is no such layer."""
    layer, x = node.layer, node.inputs[0].shape if node.inputs else ()
    if isinstance(layer, AlongAxis):
        return x[layer.dim]
    if isinstance(layer, (LayerNorm, RmsNorm)):
        return prod(layer.normalized_shape)
    if isinstance(layer, GroupNorm):
        return prod(x) // layer.num_groups
    if state := layer.state():
        return min(layer.head_dim, layer.state_size, x[-1] if layer.parts[1:] else state.values)
    if attention := layer.attention():  # blocks, latents and heads may have norms inside
        inner = [attention.latent, attention.q_latent]
        return min(filter(None, [*inner, x[-1] if layer.parts[1:] or any(inner) else 3]))
    return 3 if isinstance(layer, BatchNorm) else None


def may_cancel(report):
    """Whether the graph is of a kind in which docs/reads.md says that a read may be added."""
    copied = normalised = False
    for node in report.nodes:
        size = normalised_values(node)
        if size is not None and (size <= 2 or copied):
            return True
        if normalised and (node.type.startswith(_AVERAGES) or size is not None):
            return True
        padded = getattr(node.layer, "padding", 0) or "transposeConv" in node.type
        copied |= node.type in _COPIES | _GATES or "adaptive" in node.type or bool(padded)
        normalised |= size is not None
    return False


def joined(*found):
    return [sorted(set().union(*entries)) for entries in zip(*found)]


def test_reads_is_the_support_of_the_jacobian(request):
    torch.manual_seed(0)
    wanted, tally = request.config.getoption("--read-graphs"), Counter()
    for seed in count():
        rng = random.Random(seed)
        graph = running_graph(rng)
        report = verify(graph)
        axes = [
            some_axes(rng, node.shape) for node in (report.input_nodes[0], report.output_nodes[0])
        ]
        ours = reads(graph, ("x", axes[0]), ("y", axes[1]))
        real = jacobian_reads(report, *axes)
        if joined(ours, real) != ours:  # smoothing a ReLU can bring a true zero to life
            real = joined(*(jacobian_reads(report, *axes, smooth=False) for _ in range(8)))
        elif real != ours:  # a gradient may be too small to see, by chance
            real = joined(real, *(jacobian_reads(report, *axes) for _ in range(8)))
        assert joined(ours, real) == ours, f"seed {seed} misses a dependence"
        plain = not may_cancel(report)
        assert real == ours or not plain, f"seed {seed} adds a dependence"
        tally["plain" if plain else "may cancel, exact" if real == ours else "added"] += 1
        if tally["plain"] == wanted:
            break
    print(dict(tally))
    assert tally["added"] < tally["may cancel, exact"] / 5


@pytest.mark.parametrize("first", range(0, 600, 300))
def test_no_warning_is_false(first):
    torch.manual_seed(0)
    seen = Counter()
    for seed in range(first, first + 300):
        report = verify(running_graph(random.Random(f"warnings {seed}")))
        rules = [(f.rule, f.component) for f in report.findings if f.rule in _ON_GRADIENTS]
        if not rules:
            continue
        model = general_model(report)
        x = torch.randn(4, *report.input_nodes[0].shape[1:], dtype=torch.float64)
        y = model(x.requires_grad_())
        (y * torch.randn_like(y)).sum().backward()
        for rule, name in rules:
            seen[rule] += 1
            tensors = getattr(model, name).parameters() if rule == "dead-parameters" else [x]
            for tensor in tensors:  # a norm's epsilon lets a trace through
                assert tensor.grad is None or tensor.grad.abs().max() < NOISE or _by_epsilon(report)
    assert seen["constant-output"] and seen["dead-parameters"]


def _by_epsilon(report):
    return any(node.type == "rmsNorm" and normalised_values(node) == 1 for node in report.nodes)
