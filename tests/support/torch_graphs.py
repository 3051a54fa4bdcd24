"""Random graphs over every layer kind and option, grown beside real PyTorch tensors.

Sizes are drawn from what PyTorch really produced, never from the verifier, and are sometimes wrong
on purpose. Growth stops at the first layer that PyTorch rejects.
"""

import torch

from neurarch_bench.graph import Builder
from support.random_graphs import LAYER_KINDS, draw_params

BATCH = 3
MOST_VALUES = 6000


def define(source):
    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(source, names)  # our own export, never a reply
    return names


def random_inputs(report, batch=BATCH):
    return [
        torch.randn(batch, *node.shape[1:])
        if node.dtype == "float"
        else torch.randint(2, (batch, *node.shape[1:]))
        for node in report.input_nodes
    ]


_HELPERS = {}


def run_layer(kind, params, inputs):
    """One layer's own source on real tensors, with no check of ours in between."""
    layer = kind.read(params, [])
    if (sources := layer.sources()) not in _HELPERS:
        _HELPERS[sources] = define("".join(sources))
    x = tuple(inputs[0].shape)
    source = layer.module(x)
    names = dict(_HELPERS[sources])
    args = {f"x{i}": tensor for i, tensor in enumerate(inputs)}
    names |= {"module": source and eval(source, names).eval(), **args}
    return eval(layer.call("module", list(args), x), names).detach()


def _new_input(rng, net, tensors, shape, ids):
    name = net.source(
        f"in{len(tensors)}", "input", shape=[1, *shape], dtype="int" if ids else "float"
    )
    tensors[name] = torch.randint(2, (BATCH, *shape)) if ids else torch.randn(BATCH, *shape)
    return name


def _fits(kind, tensor):
    dtype = "float" if tensor.is_floating_point() else "int"
    return (
        kind.dtype in (None, dtype) and kind.takes.min_rank <= tensor.dim() <= kind.takes.max_rank
    )


def _other_source(rng, net, tensors, kind, x):
    alike = [name for name, t in tensors.items() if t.shape == x.shape and t.is_floating_point()]
    if alike and rng.random() < 0.5:
        return rng.choice(alike)
    shape = [rng.choice([n] * 5 + [1, n + 1]) for n in x.shape[1:]] or [1]
    if kind.type_name == "matmul" and len(shape) > 1:
        shape[-2:] = [shape[-1], rng.randint(1, 4)]
    return _new_input(rng, net, tensors, shape, ids=False)


def grow(rng):
    """A graph, the tensor of each layer, and what PyTorch raised at the last one, if anything."""
    net, tensors = Builder(), {}
    shape = [rng.randint(1, 8) for _ in range(rng.randint(1, 4))]
    last = _new_input(rng, net, tensors, shape, ids=len(shape) < 3 and rng.random() < 0.25)
    steps, error = rng.randint(1, 7), None
    while error is None and (steps > 0 or not tensors[last].is_floating_point()):
        steps -= 1
        x = tensors[last]
        fitting = [kind for kind in LAYER_KINDS if _fits(kind, x)]
        kind = rng.choice(fitting if rng.random() < 0.97 else LAYER_KINDS)
        count = rng.randint(kind.takes.min_count, min(3, kind.takes.max_count))
        sources = [last, *(_other_source(rng, net, tensors, kind, x) for _ in range(count - 1))]
        inputs = [tensors[name] for name in sources]
        params = draw_params(rng, kind, inputs)
        tables = [c for c in net.components if c.type == "embedding"]
        if (
            kind.type_name == "linear"
            and tables
            and tables[0].params["embeddingDim"] == params["inFeatures"]
        ):
            params |= {"tiedTo": tables[0].name, "outFeatures": tables[0].params["numEmbeddings"]}
        last = net.add(f"{kind.type_name}{len(tensors)}", kind.type_name, *sources, **params)
        try:
            tensors[last] = run_layer(kind, params, inputs)
        except Exception as raised:
            error = raised
        else:
            result = tensors[last]
            if not _fits(kind, x) or result.numel() == 0 or result.shape[:1] != (BATCH,):
                break  # PyTorch allows it, but nothing sensible can follow
            steps = 0 if result.numel() > MOST_VALUES else steps
    net.add("out", "output", last)
    return net.graph(), tensors, error
