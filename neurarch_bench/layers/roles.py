"""What a layer does, apart from how it is spelled. Requirements speak only of roles.

A part is a tuple of the roles that one step plays, general first. A block lists several parts.
"""

from __future__ import annotations

from typing import NamedTuple

Part = tuple[str, ...]


class Role(NamedTuple):
    """A role is worded in the singular and the plural, with any limit on where it counts."""

    one: str
    many: str
    caveat: str = ""


ROLES = {
    "linear": Role("a linear layer", "linear layers"),
    "convolution": Role("a convolution", "convolutions"),
    "embedding": Role("an embedding", "embeddings"),
    "position": Role("a position encoding", "position encodings"),
    "attention": Role("an attention layer", "attention layers"),
    "recurrent": Role("a recurrent layer", "recurrent layers"),
    "stateSpace": Role("a state-space layer", "state-space layers"),
    "mixer": Role("a mixer (attention or state-space)", "mixers (attention or state-space)"),
    "nonlinearity": Role("a nonlinearity", "nonlinearities"),
    "relu": Role("a ReLU", "ReLUs"),
    "norm": Role("a norm", "norms"),
    "batchNorm": Role("a batch norm", "batch norms"),
    "layerNorm": Role("a layer norm", "layer norms"),
    "rmsNorm": Role("an RMS norm", "RMS norms"),
    "groupNorm": Role("a group norm", "group norms"),
    "pooling": Role(
        "a pooling layer", "pooling layers", "where it shrinks positions, not features"
    ),
    "upsampling": Role("an upsampling layer", "upsampling layers"),
    "residual": Role(
        "a residual add",
        "residual adds",
        "of inputs of one shape, where one has passed through fewer weighted layers than another",
    ),
    "concatenation": Role("a concatenation", "concatenations"),
    "interaction": Role("a dot-product interaction", "dot-product interactions"),
    "l2Normalize": Role("an L2 normalisation", "L2 normalisations"),
    "dropout": Role("a dropout", "dropouts"),
}

LINEAR: Part = ("linear",)
CONVOLUTION: Part = ("convolution",)
ATTENTION: Part = ("attention", "mixer")
STATE_SPACE: Part = ("stateSpace", "mixer")
NONLINEARITY: Part = ("nonlinearity",)
RELU: Part = ("nonlinearity", "relu")
POOLING: Part = ("pooling",)
INTERACTION: Part = ("interaction",)
RESIDUAL: Part = ("residual",)
LAYER_NORM: Part = ("norm", "layerNorm")
RMS_NORM: Part = ("norm", "rmsNorm")
FEED_FORWARD = (LINEAR, NONLINEARITY, LINEAR)
