"""A decoder that mixes windowed and global attention to fit a cache budget."""

from __future__ import annotations

from ....common.rng import Rng
from ....economics.roofline import Workload
from ..requirements import (
    Causal,
    Covers,
    FullResolution,
    GlobalAttention,
    KvBytes,
    LearnedMixing,
    Memory,
    Params,
    Requirement,
    Works,
)
from .budgets import at_least, at_most
from .decoders import Decoder, Scale, serve
from .kit import from_scratch
from .registry import Problem

_SMALL = Scale((1024, 1536, 2048), 12, 24)
_GLOBAL_FROM_LEVEL = 3


def windowed_decoder(rng: Rng, level: int) -> Problem:
    """Ask for a decoder that reaches a long history within a small cache."""
    decoder = Decoder.draw(rng, _SMALL, (2048, 3072, 4096))
    full = rng.between(1, 3) if level >= _GLOBAL_FROM_LEVEL else 0
    windowed = decoder.layers - full
    window = rng.between(32, decoder.context // windowed * 3 // 4, 8)
    stacks = [{"numLayers": windowed, "windowSize": window}]
    if full:
        stacks.append({"numLayers": full})
    net = decoder.build(*stacks)
    batch = rng.between(256, 1024, 32)
    serving = serve(net, Workload(batch, decoder.context))

    history = None if full else windowed * (window - 1) * 9 // 10
    reach = "all that came before it" if full else f"the last {(history or 0) + 1:,} tokens"
    spec = (
        f"Design a decoder-only language model in which each token can draw on {reach}, though "
        f"the cache of {batch} conversations is far too small for attention over everything."
    )
    requirements: list[Requirement] = [
        Works(),
        Causal(),
        Covers(axes=(1,), behind=history),
        *([GlobalAttention(low=full)] if full else []),
        Memory(
            batch=batch,
            context=decoder.context,
            high=at_most(serving.memory_bytes, level),
        ),
        Params(low=at_least(net.params(), level)),
        KvBytes(low=at_least(net.report().kv_bytes_per_token or 0, level)),
        FullResolution(positions=decoder.context, depth=3),
        LearnedMixing(),
        *decoder.floors(rng, 16),
    ]
    return from_scratch(spec, net, requirements)
