"""A design as the search changes it: a list of layers, whose input sizes follow from the shapes."""

from typing import NamedTuple

from neurarch_bench import verify
from neurarch_bench.graph import Builder
from neurarch_bench.layers import KINDS
from neurarch_bench.layers.base import Fault

# The axis of its input whose size each of these parameters must be.
INPUT_SIZES = {
    **dict.fromkeys(("inFeatures", "inputSize", "embedDim", "normalizedShape"), -1),
    **dict.fromkeys(("inChannels", "numFeatures", "numChannels", "numParameters"), 1),
}


class Layer(NamedTuple):
    name: str
    kind: str
    params: dict
    inputs: list


def from_graph(graph):
    """Return the layers, each after those that feed it."""
    written = {each.name: (each.type, dict(each.params)) for each in graph.components}
    return [
        Layer(node.name, *written[node.name], [each.name for each in node.inputs])
        for node in verify(graph).nodes
    ]


def to_graph(layers):
    net = Builder()
    for name, kind, params, inputs in layers:
        if inputs:
            net.add(name, kind, *inputs, **params)
        else:
            net.source(name, kind, **params)
    return net.graph()


def without_loose_ends(layers):
    needed = {layers[-1].name}
    for layer in reversed(layers):
        if layer.name in needed:
            needed.update(layer.inputs)
    return [layer for layer in layers if layer.name in needed]


def mended(layers):
    """Return the layers with each input size made right, and their shapes; or two Nones."""
    done, shapes = [], {}
    for layer in without_loose_ends(layers):
        given = [shapes[name] for name in layer.inputs]
        params = dict(layer.params)
        for key in params.keys() & INPUT_SIZES.keys():
            if not (key == "numParameters" and params[key] == 1):
                params[key] = given[0][INPUT_SIZES[key]]
        if params.get("groups", 1) > 1:
            params["groups"] = params["outChannels"] = params["inChannels"]
        shape = _shape(layer.kind, params, given)
        if not shape or (len(shape) < 2 and layer.kind != "select"):  # that gives one id
            return None, None
        shapes[layer.name] = shape
        done.append(layer._replace(params=params))
    return done, shapes


def _shape(kind, params, given):
    if kind == "input":
        return tuple(params["shape"])
    layer, takes = KINDS[kind].read(params, []), KINDS[kind].takes
    ranks = {len(shape) for shape in given}
    if layer is None or list(layer.faults()) or len(ranks) > 1:
        return None
    try:
        return layer.infer(given) if takes.min_rank <= min(ranks) <= takes.max_rank else None
    except Fault:
        return None
