"""Each layer's feed-forward, dense or of experts."""

from __future__ import annotations

from ...common import values
from ...common.errors import Unsupported
from .config import EXPERT_COUNTS, Config
from .parts import Mixture, Part, SingleLayer, switched_on


def feed_forwards(config: Config) -> list[Part]:
    """Return each layer's feed-forward."""
    experts = sum(map(config.count, EXPERT_COUNTS))  # a type reads one of them at most
    sparse = _sparse_layers(config) if experts else [False] * config.depth()
    return [_mixture(config, experts) if is_sparse else _dense(config) for is_sparse in sparse]


def _dense(config: Config) -> SingleLayer:
    keys = ("intermediate_size_mlp", "shared_intermediate_size", "intermediate_size")
    width = config.size(next(filter(config.reads, keys), "intermediate_size"))
    kind = "geglu" if config.name.startswith("gemma") else "swiglu"
    return SingleLayer(kind, switched_on(ffDim=width, bias=config.flag("mlp_bias")))


def _mixture(config: Config, experts: int) -> Part:
    width = config.optional("moe_intermediate_size") or config.size("intermediate_size")
    routed = {"expertDim": width, "numExperts": experts, "topK": config.size("num_experts_per_tok")}
    fixed = dict(config.model_type.experts)
    if gated_width := config.optional("shared_expert_intermediate_size"):
        return Mixture(routed, SingleLayer("swiglu", {"ffDim": gated_width}), shared_gate=True)
    if shared_width := config.count("shared_intermediate_size"):
        return Mixture(routed, SingleLayer("swiglu", {"ffDim": shared_width}))
    if fixed.get("bias"):
        return Mixture(routed | fixed)
    shared = switched_on(numSharedExperts=config.count("n_shared_experts"))
    return SingleLayer("mixtureOfExperts", routed | shared | fixed)


def _sparse_layers(config: Config) -> list[bool]:
    if config.optional("moe_layer_freq") not in (None, 1):
        raise Unsupported("a moe_layer_freq other than 1 is not supported")
    if listed := config.per_layer("mlp_layer_types", values.one_of("dense", "sparse")):
        return [entry == "sparse" for entry in listed]
    layers = range(config.depth())
    chosen = config.indexes("moe_layers")
    if chosen is not None:
        sparse = set(chosen)
        return [index in sparse for index in layers]
    first = 1 if config.name == "glm4_moe_lite" else config.count("first_k_dense_replace")
    step = config.optional("decoder_sparse_step") or config.optional("interleave_moe_layer_step")
    kept_dense = set(config.indexes("mlp_only_layers") or ())
    return [
        index >= first and (index + 1) % (step or 1) == 0 and index not in kept_dense
        for index in layers
    ]
