"""Random parameters for every layer kind, and random graphs that run."""

from math import prod

from neurarch_bench import verify
from neurarch_bench.graph import Builder
from neurarch_bench.layers import KINDS

LAYER_KINDS = [kind for name, kind in KINDS.items() if name not in ("input", "output")]
# These make reads that are neither everything nor nothing, so they are drawn more often.
_TELLING = """pad pad slice roll flip multiply multiply add concatenate conv1d conv2d transpose
    reshape upsample transposeConv1d glu l2Normalize matmul groupedQueryAttention"""
_OFTEN = [KINDS[name] for name in _TELLING.split()] * 6 + LAYER_KINDS
_MOST_VALUES = 400


def draw_params(rng, kind, inputs):
    x, context = inputs[0].shape, inputs[-1].shape
    channels, axes = x[min(1, len(x) - 1)], getattr(kind, "axes", 1)

    def right(size):
        return size if rng.random() < 0.95 else rng.choice([1, size + 1, 2 * size])

    def divisor(size):
        return right(rng.choice([n for n in range(1, 9) if size % n == 0]))

    def spatial(low, high, words=()):
        several = [rng.randint(low, high) for _ in range(axes)]
        return rng.choice([several[0], several[0], several, *words])

    def axis():
        good = rng.randint(1, max(1, len(x) - 1))
        return rng.choice([good] * 6 + [good - len(x)] * 3 + [rng.randint(-len(x) - 2, len(x) + 1)])

    def reshaped():
        first = divisor(values := prod(x[1:]))
        rest = rng.choice([[-1], [first, -1], [first, max(1, values // first)], [right(values)]])
        return [rng.choice([1, -1]), *rest]

    def order():
        rest = rng.sample(range(1, len(x)), len(x) - 1)
        return [0, *(right(n) - len(x) * rng.randint(0, 1) for n in rest)]

    def small():
        return rng.randint(1, 6)

    heads, groups = divisor(x[-1]), divisor(channels)
    words = ("same", "valid") if kind.type_name.startswith(("conv", "depth")) else ()
    modes = ["nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "trilinear"]
    draws = {
        **dict.fromkeys(("inFeatures", "inputSize"), lambda: right(x[-1])),
        **dict.fromkeys(
            ("inChannels", "numFeatures", "numChannels", "channels"), lambda: right(channels)
        ),
        **dict.fromkeys(("dim", "dim0", "dim1", "startDim", "endDim"), axis),
        **dict.fromkeys(("kernelSize", "patchSize", "outputSize"), lambda: spatial(1, 4)),
        **dict.fromkeys(("stride", "dilation"), lambda: spatial(1, 3)),
        **dict.fromkeys(("groups", "numGroups"), lambda: groups),
        **dict.fromkeys(("numLayers", "topK", "upscaleFactor"), lambda: rng.randint(1, 2)),
        "embedDim": small if kind.type_name == "patchEmbed" else lambda: right(x[-1]),
        "kvDim": lambda: right(context[-1]),
        "outChannels": lambda: right(
            (groups if "groups" in kind.fields else channels) * rng.randint(1, 2)
        ),
        "padding": lambda: spatial(0, 2, words),
        "outputPadding": lambda: spatial(0, 1),
        "numHeads": lambda: heads,
        "numKVHeads": lambda: divisor(heads),
        "numParameters": lambda: right(rng.choice([1, channels])),
        "numEmbeddings": lambda: rng.randint(2, 9),
        "numSharedExperts": lambda: rng.randint(0, 2),
        "normalizedShape": lambda: rng.choice([right(x[-1]), [right(n) for n in x[-2:]]]),
        "maxLen": lambda: max(1, channels + rng.randint(-1, 5)),
        "scaleFactor": lambda: rng.choice([2, 3, [rng.randint(1, 2) for _ in x[2:]] or 1]),
        "mode": lambda: rng.choice(
            modes if kind.type_name == "upsample" else ["sum", "mean", "max"]
        ),
        "p": rng.random,
        "qkNorm": lambda: rng.choice(["none", "head", "layer"]),
        "shape": reshaped,
        "dims": order,
        **dict.fromkeys(("before", "after"), lambda: rng.randint(0, 3)),
        "step": lambda: rng.randint(1, 3),
        "shift": lambda: rng.randint(-9, 9),
        "index": lambda: rng.randint(-4, 3),
        "start": lambda: rng.randint(-3, 2),
        "end": lambda: rng.randint(-2, 9),
    }
    params = {}
    for key, field in kind.fields.items():
        if key != "tiedTo" and (field.attribute in kind._required or rng.random() < 0.4):
            is_flag = isinstance(field.default, bool)
            params[key] = rng.random() < 0.5 if is_flag else draws.get(key, small)()
    if kind.type_name.endswith("Block"):  # a missing parameter is not PyTorch's to judge
        params |= {"ropeHeadDim": small()} if "kvLatentDim" in params else {}
        params |= {"topK": rng.randint(1, 2)} if "numExperts" in params else {}
    if "stateSize" in params and "numGroups" in params:
        params["numGroups"] = divisor(heads)
    if kind.type_name == "routedExperts":
        params["numExperts"] = right(context[-1])
    if kind.type_name == "sharedKVAttention":
        params["headDim"] = right(max(1, context[-1] // params["numKVHeads"]))
    return params


def _nodes(net):
    """The nodes by name, or None if a layer so far cannot run or is too large."""
    report = verify(net.graph())
    faults = [f for f in report.blockers if not f.rule.endswith(("dead-end", "no-output"))]
    if faults or any(prod(node.shape) > _MOST_VALUES for node in report.nodes):
        return None
    return {node.name: node for node in report.nodes}


def _shifted(rng, net, node):
    """Add a copy of a tensor that is moved along one axis, with zeros coming in."""
    if len(node.shape) < 2:
        return node.name
    axis, by = rng.randrange(1, len(node.shape)), rng.randint(1, 3)
    start = rng.choice([0, by])
    net.add(f"pad{len(net.components)}", "pad", node.name, dim=axis, before=by - start, after=start)
    end = start + node.shape[axis]
    return net.add(f"slice{len(net.components)}", "slice", dim=axis, start=start, end=end)


def _add_layer(rng, net, nodes):
    last, kind = nodes[net.last], rng.choice(_OFTEN)
    sources, inputs = [last.name], [last]
    for _ in range(rng.randint(kind.takes.min_count, min(3, kind.takes.max_count)) - 1):
        other = rng.choice([node for node in nodes.values() if len(node.shape) == len(last.shape)])
        sources.append(_shifted(rng, net, other) if rng.random() < 0.5 else other.name)
        inputs.append(other)
    params = draw_params(rng, kind, inputs)
    net.add(f"{kind.type_name}{len(net.components)}", kind.type_name, *sources, **params)


def running_graph(rng):
    """A small graph from `x` to `y`, with branches, padding and reshapes."""
    net = Builder()
    net.source("x", "input", shape=[1, *(rng.randint(1, 7) for _ in range(rng.choice([2, 2, 3])))])
    nodes, wanted = _nodes(net), rng.randint(2, 10)
    while len(nodes) < wanted:
        sizes = len(net.components), len(net.connections)
        _add_layer(rng, net, nodes)
        if (grown := _nodes(net)) and grown["x"].dtype == "float":
            nodes = grown
        else:
            del net.components[sizes[0] :], net.connections[sizes[1] :]
    net.add("y", "output")
    return net.graph()


def some_axes(rng, shape):
    axes = range(1, len(shape))
    return sorted(rng.sample(axes, rng.randint(min(1, len(axes)), min(2, len(axes)))))
