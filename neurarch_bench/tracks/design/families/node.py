"""Serving families on a node of several GPUs, under a latency and a cost target."""

from __future__ import annotations

from typing import Any

from ....common.rng import Rng
from ....economics.node import GpuNode
from ....economics.profile import Profile
from ..requirements import ActiveParams, GlobalAttention, NoErasers, OnNode, Params, Setting
from ..requirements.base import Requirement
from ..requirements.node import cost, full_batch, latency
from .decoders import LARGE, Decoder, billions, within
from .kit import Net, from_scratch, rebuild
from .levels import STANDARD, band_width, room
from .registry import Problem, family

_CONTEXTS = (16384, 32768, 65536, 131072)
_STATE_SIZE = 128
_STATE_HEAD = 64


def _draw(rng: Rng) -> tuple[Decoder, GpuNode]:
    decoder = Decoder.draw(rng, LARGE, _CONTEXTS)._replace(kv_heads=8)
    return decoder, GpuNode(rng.pick(4, 8), decoder.context, "fp8", rng.pick("bf16", "fp8"))


def _state_space(decoder: Decoder) -> dict[str, Any]:
    heads = decoder.width // _STATE_HEAD
    sizes = {"numHeads": heads, "headDim": _STATE_HEAD, "stateSize": _STATE_SIZE, "numGroups": 8}
    return {"type": "stateSpaceBlock", "numKVHeads": None, **sizes}


def _with_room(rng: Rng, level: int, value: int) -> int:
    return value * (1000 + room(level, rng.between(20, 60))) // 1000


def _targets(
    rng: Rng, level: int, net: Net, node: GpuNode, full_layers: int, sized_as: Net
) -> list[Requirement]:
    """Return targets a little above the reference's figures, and floors on its capacity."""
    profile, least = Profile(net.report()), Profile(sized_as.report())
    max_batch = min(256, full_batch(profile, node))
    batch = rng.between(max(1, max_batch // 4), max_batch)
    on_node = OnNode(
        **node._asdict(),
        batch=batch,
        max_microseconds=_with_room(rng, level, latency(profile, node, batch)),
        max_cents=_with_room(rng, level, cost(profile, node)),
    )
    return [
        on_node,
        Params(low=within(rng, least.params, band_width(level, 40))["low"]),
        ActiveParams(low=within(rng, least.active_params, band_width(level, 40))["low"]),
        GlobalAttention(low=full_layers),
        Setting(measure="stateSize", low=_STATE_SIZE),
        Setting(measure="stateWidth", low=profile.width - 512),
        Setting(measure="activeWidth", low=2 * profile.width, high=5 * profile.width),
        Setting(measure="experts", high=128),
    ]


@family("node-design", "serving", "frontier")
def node_design(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a decoder that a node serves within a latency and a cost."""
    decoder, node = _draw(rng)
    node = node._replace(gpus=8)  # for the room that experts take
    window = rng.pick(1024, 2048, 4096)
    full = rng.between(6, decoder.layers // 4)
    top_k = rng.pick(2, 4, 8)
    experts = {"numExperts": top_k * rng.between(2, 4), "topK": top_k}
    experts["ffDim"] = decoder.ff_dim // top_k // 128 * 128
    cheap = rng.pick({"windowSize": window}, _state_space(decoder))
    net = decoder.build(
        experts | cheap | {"numLayers": decoder.layers - full}, experts | {"numLayers": full}
    )
    spec = (
        f"Design a decoder-only language model of about {billions(net.params())} parameters, which "
        f"a node of {node.gpus} H100s must serve both fast and cheaply."
    )
    floors = decoder.floors(rng, window, mixer="mixer")
    return from_scratch(spec, net, [*_targets(rng, level, net, node, full, net), *floors])


@family("node-hybrid", "serving", "frontier")
def node_hybrid(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to make a decoder fast and cheap at long contexts, without windows."""
    decoder, node = _draw(rng)
    start = decoder.build()
    full = rng.between(4, decoder.layers // 6)
    cheap = _state_space(decoder) | {"numLayers": decoder.layers - full}
    goal = decoder.build(cheap, {"numLayers": full, "numKVHeads": node.gpus})
    spec = (
        f"This {billions(start.params())} decoder is too slow and too dear at long contexts on a "
        f"node of {node.gpus} H100s. Rework it at about its size. Windows are ruled out: any "
        "attention that remains must see the whole context."
    )
    floors = decoder.floors(rng, mixer="mixer")
    requirements = [
        *goal.interface(),
        *_targets(rng, level, goal, node, full, start),
        *floors,
        NoErasers(),
    ]
    return Problem(spec, start.graph(), requirements, rebuild(goal.graph()))
