"""Every layer kind, each defined once. Importing a module registers its kinds."""

from . import (
    activations,
    attention,
    blocks,
    compact_attention,
    convolution,
    decoder_attention,
    dense,
    feed_forward,
    merges,
    norms,
    pooling,
    recurrent,
    reshaping,
    slicing,
    sparse_attention,
    state_space,
    terminals,
)
from .base import (
    KINDS,
    Attention,
    Experts,
    Fault,
    Layer,
    RecurrentState,
    Shape,
    kind_named,
    type_spellings,
)

# The prompt and the reference list the modules' kinds in this order.
MODULES = (
    *(terminals, dense, convolution, pooling, norms, activations, merges, recurrent),
    *(attention, compact_attention, decoder_attention, sparse_attention, state_space),
    *(feed_forward, blocks, reshaping, slicing),
)

__all__ = [
    "KINDS",
    "MODULES",
    "Attention",
    "Experts",
    "Fault",
    "Layer",
    "RecurrentState",
    "Shape",
    "kind_named",
    "type_spellings",
]
