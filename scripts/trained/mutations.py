"""Random changes to a design. Many give one that does not run, which the search then skips."""

from designs import Layer, mended

from neurarch_bench.tracks.trained.stock import ACTIVATIONS

WIDTHS = ("outFeatures", "outChannels", "hiddenSize", "embeddingDim", "ffDim")
ALIKE = [
    (*ACTIVATIONS, "softplus", "sigmoid", "leakyRelu", "hardSwish", "relu6"),
    ("layerNorm", "rmsNorm"),
    ("swiglu", "geglu", "feedForward"),
    ("gru", "lstm"),
    ("mean", "sum", "max"),
    ("add", "multiply", "concatenate"),
]


def _block(rng, layers, at, shape):
    """Return layers that keep the shape. "x" is what they follow; the last takes its place."""
    width, is_flat = shape[-1], len(shape) == 2
    pointwise = {"inChannels": 1, "outChannels": shape[1], "kernelSize": 1}
    channels = Layer("a", "conv2d" if len(shape) == 4 else "conv1d", pointwise, ["x"])
    dense = Layer("a", "linear", {"inFeatures": 1, "outFeatures": width}, ["x"])
    has_channels = any("conv" in layer.kind for layer in layers[max(0, at - 2) : at + 1])
    mixing = channels if has_channels and not is_flat else dense
    gated = {"embedDim": 1, "ffDim": rng.pick(4, 8, 12, 16), "bias": True}
    feed_forward = Layer("a", rng.pick("swiglu", "geglu"), gated, ["x"])
    batch_norm = [Layer("a", "batchNorm", {"numFeatures": 1}, ["x"])]
    return rng.pick(
        batch_norm,
        batch_norm,
        [Layer("a", rng.pick(*ALIKE[1]), {"normalizedShape": 1}, ["x"])],
        [Layer("a", rng.pick(*ALIKE[0]), {}, ["x"])],
        [Layer("a", "dropout", {"p": 0.1}, ["x"])],
        [Layer("a", "identity", {}, ["x"]), Layer("b", "add", {}, ["x", "a"])],
        [feed_forward, Layer("b", "add", {}, ["x", "a"])],
        [feed_forward, Layer("b", "add", {}, ["x", "a"])],
        [mixing, Layer("b", "multiply", {}, ["x", "a"]), Layer("c", "add", {}, ["x", "b"])],
    )


def _fresh_name(layers, kind):
    taken = {layer.name for layer in layers}
    return next(name for n in range(1, 999) if (name := f"{kind}{n}") not in taken)


def _rewired(layers, old, new):
    return [each._replace(inputs=[new if n == old else n for n in each.inputs]) for each in layers]


def _with(layers, at, **changes):
    return [*layers[:at], layers[at]._replace(**changes), *layers[at + 1 :]]


def insert(layers, at, rng, shapes):
    before, names = layers[: at + 1], {"x": layers[at].name}
    for name, kind, params, inputs in _block(rng, layers, at, shapes[names["x"]]):
        names[name] = _fresh_name(before + layers, kind)
        before.append(Layer(names[name], kind, params, [names[each] for each in inputs]))
    return before + _rewired(layers[at + 1 :], names["x"], before[-1].name)


def bypass(layers, at, rng, shapes):
    return _rewired(layers, layers[at].name, rng.pick(*layers[at].inputs or [layers[at].name]))


def swap(layers, at, rng, shapes):
    kinds = next((group for group in ALIKE if layers[at].kind in group), None)
    return kinds and _with(layers, at, kind=rng.pick(*kinds))


def skip(layers, at, rng, shapes):
    """Join an earlier tensor to this one."""
    own, earlier = layers[at].name, rng.pick(*layers[: at + 1]).name
    kind, params = rng.pick(("add", {}), ("concatenate", {"dim": rng.pick(1, -1)}))
    joined = Layer(_fresh_name(layers, kind), kind, params, [own, earlier])
    return [*layers[: at + 1], joined, *_rewired(layers[at + 1 :], own, joined.name)]


def retune(layers, at, rng, shapes):
    params = dict(layers[at].params)
    if "p" in params:
        params["p"] = round(params["p"] * rng.pick(0.5, 1.5), 2)
    elif layers[at].kind in ("linear", "conv1d", "conv2d"):
        params["bias"] = not params.get("bias", True)
    return _with(layers, at, params=params)


def rewidth(layers, at, rng, shapes, factor=None):
    """Scale one layer's width, or every width that equals it, so that branches still meet."""
    old = next((layers[at].params[key] for key in WIDTHS if key in layers[at].params), 0)
    factor = factor or rng.pick(0.5, 0.7, 1.4, 2)
    new = old + max(1, round(old * abs(factor - 1))) * (1 if factor > 1 else -1)
    if old < 2 or new < 2:
        return None
    for place in range(len(layers)) if rng.chance() else [at]:
        params = layers[place].params
        scaled = {key: new for key in WIDTHS if params.get(key) == old}
        layers = _with(layers, place, params=params | scaled)
    return layers


CHANGES = (*[insert] * 5, *[rewidth] * 4, *[swap] * 2, bypass, skip, retune)


def changed(layers, rng, change, **options):
    """Return the design with one such change that keeps its output's shape, or None."""
    _, shapes = mended(layers)
    places = [at for at, layer in enumerate(layers[:-1]) if len(shapes[layer.name]) > 1]
    for _ in range(30):
        attempt = change(layers, rng.pick(*places), rng, shapes, **options)
        child, after = mended(attempt) if attempt else (None, None)
        if child and child != layers and after[child[-1].name] == shapes[layers[-1].name]:
            return child
    return None
