"""Serving families: a decoder under budgets on its KV cache, latency and memory."""

from __future__ import annotations

from math import ceil

from ....common.rng import Rng
from ....economics.hardware import H100
from ....economics.profile import Profile
from ....economics.roofline import Workload
from ..requirements import (
    ActiveParams,
    AttentionStyle,
    DecodeFloor,
    GlobalAttention,
    Keep,
    KvBytes,
    Memory,
    OnlyAdd,
    Params,
    Requirement,
    Setting,
)
from .decoders import EDGE, LARGE, MEDIUM, Decoder, billions, serve, within
from .kit import Net, from_scratch, param_edits
from .levels import STANDARD, band_width, room
from .registry import Problem, family

_USES = ("a coding assistant", "a support chatbot", "document search", "an agent platform")
_DEVICES = ("a phone", "a laptop", "a car's head unit", "a robot")


def _kv_band(rng: Rng, net: Net, per_mille: int) -> KvBytes:
    return KvBytes(**within(rng, net.report().kv_bytes_per_token or 0, per_mille))


def _in_place(
    spec: str, start: Net, goal: Net, free: tuple[str, ...], *more: Requirement
) -> Problem:
    requirements = [*goal.interface(), Keep(free=free), OnlyAdd(), *more]
    return Problem(spec, start.graph(), requirements, param_edits(start.graph(), goal.graph()))


@family("kv-budget", "serving", "frontier")
def kv_budget(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a decoder inside bands of KV cache and parameters."""
    decoder = Decoder.draw(rng, rng.pick(MEDIUM, LARGE))
    net = decoder.build()
    params = net.params()
    spec = (
        f"Design a decoder-only language model for {rng.pick(*_USES)}. Its KV cache must stay "
        "inside a budget per token."
    )
    budgets = [
        _kv_band(rng, net, band_width(level, 200)),
        Params(**within(rng, params, band_width(level, 80))),
    ]
    return from_scratch(spec, net, [*budgets, *decoder.floors(rng)])


@family("gqa-retrofit", "serving", "frontier")
def gqa_retrofit(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to convert a decoder to grouped-query attention, at about its size."""
    decoder = Decoder.draw(rng, rng.pick(MEDIUM, LARGE))
    start = decoder._replace(kv_heads=decoder.heads).build()
    freed = 2 * decoder.head_dim * (decoder.heads - decoder.kv_heads) // 3
    goal = decoder._replace(ff_dim=decoder.ff_dim + (freed + 64) // 128 * 128).build()
    spec = (
        f"This {billions(start.params())} decoder caches keys and values for every head. Retrofit "
        "it to grouped-query attention, and spend the freed parameters on the feed-forward."
    )
    return _in_place(
        spec,
        start,
        goal,
        ("numKVHeads", "ffDim"),
        _kv_band(rng, goal, band_width(level, 200)),
        Params(**within(rng, goal.params(), band_width(level, 20))),
        Setting(measure="ffWidth", low=decoder.ff_dim, multiple_of=128),
    )


@family("mla-conversion", "serving", "frontier")
def mla_conversion(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to convert a decoder to latent attention."""
    decoder = Decoder.draw(rng, rng.pick(MEDIUM, LARGE))
    start = decoder._replace(kv_heads=rng.pick(decoder.heads, decoder.heads // 2)).build()
    latent = {"kvLatentDim": rng.between(320, 1024, 32), "ropeHeadDim": rng.pick(32, 64)}
    goal = decoder.build(
        latent | {"numKVHeads": None, "ffDim": decoder.ff_dim + rng.between(0, 1024, 128)}
    )
    spec = (
        f"Convert this {billions(start.params())} decoder to multi-head latent attention, so that "
        f"it serves {rng.pick(*_USES)} with a far smaller KV cache."
    )
    return _in_place(
        spec,
        start,
        goal,
        ("kvLatentDim", "ropeHeadDim", "qLatentDim", "numKVHeads", "ffDim"),
        AttentionStyle(latent=True),
        _kv_band(rng, goal, band_width(level, 60)),
        Params(**within(rng, goal.params(), band_width(level, 20))),
        Setting(measure="latent", low=256, multiple_of=32),
        Setting(measure="ropeSize", low=32, high=128),
        Setting(measure="ffWidth", low=decoder.ff_dim),
    )


@family("decode-latency", "serving", "frontier")
def decode_latency(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a decoder that meets a decode latency on one H100."""
    large = rng.chance(0.3)
    decoder = Decoder.draw(rng, LARGE if large else MEDIUM)
    net = decoder.build()
    single = serve(net, Workload(1, decoder.context, "int4" if large else rng.pick("bf16", "fp8")))
    max_batch = min(64, (H100.memory - single.weight_bytes) // single.kv_bytes)
    serving = serve(net, single.load._replace(batch=rng.between(max(1, max_batch // 4), max_batch)))
    load = {"batch": serving.load.batch, "context": decoder.context, "weights": single.load.weights}
    spec = (
        f"Design a decoder-only language model for {rng.pick(*_USES)} that meets a decode latency "
        "target on one H100 without giving up capacity."
    )
    allowed = 1000 + room(level, rng.between(20, 60))  # per mille of the reference's floor
    budgets = [
        DecodeFloor(**load, high=ceil(serving.decode_floor * 1000 * allowed)),
        Memory(**load, high=H100.memory),
        ActiveParams(low=within(rng, net.params(), band_width(level, 50))["low"]),
        KvBytes(low=single.profile.kv_values(1) * 3 // 2),
    ]
    return from_scratch(spec, net, [*budgets, *decoder.floors(rng)])


@family("long-context-fit", "serving", "frontier")
def long_context_fit(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a decoder that holds a batch of long conversations on one H100."""
    decoder = Decoder.draw(rng, MEDIUM, (32768, 65536, 131072, 262144))
    window = rng.pick(1024, 2048, 4096)
    full = rng.between(3, decoder.layers // 4)
    net = decoder.build(
        {"numLayers": decoder.layers - full, "windowSize": window}, {"numLayers": full}
    )
    single = serve(net, Workload(1, decoder.context, kv=rng.pick("bf16", "fp8")))
    batch = (H100.memory - single.weight_bytes) // single.kv_bytes
    used = single.weight_bytes + batch * single.kv_bytes
    spec = (
        f"Design a decoder-only language model that holds {batch} conversations of "
        f"{decoder.context:,} tokens at once in the 80 GB of one H100."
    )
    load = {"batch": batch, "context": decoder.context, "kv": single.load.kv}
    least_used = max(0, used // 10**9 - room(level, rng.between(3, 8))) * 10**9
    budgets = [
        Memory(**load, low=least_used, high=H100.memory),
        Params(**within(rng, net.params(), band_width(level, 80))),
        GlobalAttention(low=full),
        KvBytes(low=single.profile.kv_values(1) * 3 // 2),
    ]
    return from_scratch(spec, net, [*budgets, *decoder.floors(rng, window)])


@family("moe-bands", "serving", "frontier")
def moe_bands(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a mixture of experts inside bands of total and active parameters."""
    decoder = Decoder.draw(rng, rng.pick(EDGE, MEDIUM))._replace(tied=False)
    top_k = rng.pick(2, 4, 6, 8)
    experts = {"numExperts": top_k * rng.between(4, 10), "topK": top_k}
    net = decoder.build(experts | {"ffDim": max(512, decoder.ff_dim // top_k // 256 * 128)})
    profile = Profile(net.report())
    spec = (
        f"Design a sparse mixture-of-experts language model for {rng.pick(*_USES)}, in which each "
        "token uses only a part of the parameters."
    )
    budgets = [
        Params(**within(rng, profile.params, band_width(level, 60))),
        ActiveParams(**within(rng, profile.active_params, band_width(level, 60))),
        Setting(measure="topK", low=2, high=8),
        Setting(measure="experts", high=128),
        _kv_band(rng, net, band_width(level, 600)),
    ]
    return from_scratch(spec, net, [*budgets, *decoder.floors(rng)])


@family("edge-design", "serving", "edge")
def edge_design(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a small decoder inside bands of parameters and KV cache."""
    decoder = Decoder.draw(rng, EDGE, (2048, 4096, 8192))
    net = decoder.build()
    spec = (
        f"Design a decoder-only language model to run on {rng.pick(*_DEVICES)}, where both the "
        "weights and the KV cache have tight budgets."
    )
    budgets = [
        Params(**within(rng, net.params(), band_width(level, 60))),
        _kv_band(rng, net, band_width(level, 150)),
    ]
    return from_scratch(spec, net, [*budgets, *decoder.floors(rng)])


@family("edge-shrink", "serving", "edge")
def edge_shrink(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to shrink a decoder in place until it fits a device."""
    small = Decoder.draw(rng, EDGE, (2048, 4096, 8192))
    start = small._replace(
        layers=small.layers + rng.between(4, 12),
        kv_heads=small.heads,
        ff_dim=small.ff_dim + rng.between(1024, 3072, 128),
    ).build()
    goal = small.build()
    spec = (
        f"Shrink this {billions(start.params())} decoder in place until its weights and its KV "
        f"cache both fit {rng.pick(*_DEVICES)}."
    )
    return _in_place(
        spec,
        start,
        goal,
        ("numLayers", "numKVHeads", "ffDim"),
        Params(**within(rng, goal.params(), band_width(level, 30))),
        _kv_band(rng, goal, band_width(level, 100)),
        GlobalAttention(low=small.layers - rng.between(0, 3)),
        Setting(measure="ffWidth", low=2 * small.width),
    )
