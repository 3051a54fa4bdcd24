"""A model with the right ends, size and kinds of layer, in which those layers do nothing."""

from __future__ import annotations

from math import prod

from ....graph import Builder, Graph
from ....layers.dense import Embedding
from ....verifier import Node, Report, consumers_of
from .surgery import Step

_MOST_REPEATS = 100
# For each role, a layer that takes and gives [B, 1, 1].
_STAND_INS: dict[str, Step] = {
    "linear": ("linear", {"inFeatures": 1, "outFeatures": 1}),
    "convolution": ("conv1d", {"inChannels": 1, "outChannels": 1, "kernelSize": 3, "padding": 1}),
    "attention": ("multiHeadAttention", {"embedDim": 1, "numHeads": 1}),
    "position": ("positionalEncoding", {"embedDim": 1, "maxLen": 1}),
    "nonlinearity": ("relu", {}),
    "norm": ("batchNorm1d", {"numFeatures": 1}),
    "dropout": ("dropout", {}),
    "l2Normalize": ("l2Normalize", {}),
}


def hollow(solution: Report) -> Graph:
    """Build a model whose shortcut holds the data and the parameters, with the layers beside it."""
    net = Builder()
    consumers = consumers_of(solution.nodes)
    flats = [_flattened(net, node, consumers[node]) for node in solution.input_nodes]
    features = sum(prod(node.shape) for node in solution.input_nodes)
    data = net.add("all_inputs", "concatenate", *flats) if len(flats) > 1 else flats[0]

    net.add("side", "linear", data, inFeatures=features, outFeatures=1)
    entry = net.add("side_sequence", "unsqueeze", dim=1)
    for node in solution.nodes:
        for part in node.layer.parts * min(node.layer.repeats(), _MOST_REPEATS):
            name = f"side{len(net.components)}"
            if "residual" in part:
                net.add(name, "add", net.last, entry)
            elif "pooling" in part:
                net.add(f"{name}_twice", "concatenate", net.last, net.last, dim=2)
                net.add(name, "maxpool1d", kernelSize=2)
            else:
                known_roles = [role for role in part if role in _STAND_INS]
                if known_roles:
                    kind, params = _STAND_INS[known_roles[-1]]
                    net.add(name, kind, **params)
    side = net.add("side_end", "flatten")

    produced = sum(prod(node.shape) for node in solution.output_nodes)
    width = max(1, (solution.params or 0) // (features + produced + 1))
    net.add("shortcut", "linear", data, inFeatures=features, outFeatures=width)
    joined = net.add("joined", "multiply", "shortcut", side)
    for node in solution.output_nodes:
        net.add(
            f"{node.name}_head", "linear", joined, inFeatures=width, outFeatures=prod(node.shape)
        )
        net.add(f"{node.name}_shaped", "reshape", shape=list(node.shape))
        net.add(node.name, "output")
    return net.graph()


def _flattened(net: Builder, node: Node, consumers: list[Node]) -> str:
    net.source(node.name, "input", shape=list(node.shape), dtype=node.dtype)
    if node.dtype == "int":
        tables = (c.layer.num_embeddings for c in consumers if isinstance(c.layer, Embedding))
        net.add(f"{node.name}_ids", "embedding", numEmbeddings=next(tables, 2), embeddingDim=1)
    return net.add(f"{node.name}_flat", "flatten")
