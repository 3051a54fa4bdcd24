"""Every layer kind, each defined once. Importing a module registers its kinds."""

from . import (
    activations,
    attention,
    blocks,
    compact_attention,
    convolution,
    dense,
    feed_forward,
    merges,
    norms,
    pooling,
    recurrent,
    reshaping,
    slicing,
    terminals,
)
from .base import KINDS, Attention, Experts, Fault, Layer, Shape, kind_named, type_spellings

# The order in which the prompt and the reference list them.
MODULES = (
    *(terminals, dense, convolution, pooling, norms, activations, merges, recurrent),
    *(attention, compact_attention, feed_forward, blocks, reshaping, slicing),
)

__all__ = [
    "KINDS",
    "MODULES",
    "Attention",
    "Experts",
    "Fault",
    "Layer",
    "Shape",
    "kind_named",
    "type_spellings",
]
