"""Gemma 4: keys shared between layers, an embedding for each layer, and experts beside the MLP."""

from __future__ import annotations

from typing import Any

from ...common import values
from ...common.errors import BenchError, Unsupported
from .config import Config
from .layer_types import FULL, SLIDING, layer_types, window_of
from .mixers import head_sizes
from .parts import EMBEDDING, LanguageModelBuilder, SingleLayer

_OVERRIDABLE = {"head_dim": "headDim", "num_key_value_heads": "numKVHeads"}


def gemma4(net: LanguageModelBuilder, config: Config) -> None:
    if config.optional("use_bidirectional_attention", values.text) == "all":
        raise Unsupported(f"{config.name} with use_bidirectional_attention all is not supported")
    types = [*layer_types(config)[:-1], FULL]
    first_borrower = len(types) - config.count("num_kv_shared_layers")
    if set(types[: max(first_borrower, 0)]) != set(types):
        raise BenchError("num_kv_shared_layers leaves a type of layer with no cache to share")
    per_layer_width = config.count("hidden_size_per_layer_input")
    per_layer = _per_layer_inputs(net, config, per_layer_width) if per_layer_width else ""

    stream, latest = EMBEDDING, dict[str, tuple[str, str]]()
    for index, (kind, sizes) in enumerate(zip(types, _head_sizes(config, types))):
        name, borrows = f"layer{index}", index >= first_borrower
        tokens = net.norm(f"{name}.attention_norm", stream)
        if not borrows:
            latest[kind] = _keys_and_values(net, config, name, sizes, kind)
        options: dict[str, Any] = {"bias": config.flag("attention_bias"), "holdsCache": not borrows}
        options |= {"windowSize": window} if (window := window_of(config, kind)) else {}
        options |= {"embedDim": net.width, **sizes}
        net.add(f"{name}.attention", "sharedKVAttention", tokens, *latest[kind], **options)
        stream = _join(net, f"{name}.attention", stream)
        _feed_forward(net, config, f"{name}.mlp", borrows)
        stream = _join(net, f"{name}.mlp", stream)
        if per_layer:
            _per_layer_gate(net, f"{name}.input", per_layer, index, per_layer_width)
            stream = _join(net, f"{name}.input", stream)
    net.norm("norm")


def _join(net: LanguageModelBuilder, name: str, stream: str) -> str:
    return net.add(f"{name}_add", "add", stream, net.norm(f"{name}_post_norm"))


def _read_overrides(raw: object) -> dict[int, dict[str, int]]:
    if not isinstance(raw, dict) or not all(
        key.isdecimal() and len(key) < 9 and isinstance(own, dict) for key, own in raw.items()
    ):
        raise values.Invalid("an object of each layer's own values, by its number")
    if any(own.keys() - _OVERRIDABLE.keys() for own in raw.values()):
        raise Unsupported("per_layer_config may set only head_dim and num_key_value_heads")
    return {
        int(index): {_OVERRIDABLE[key]: values.size(size) for key, size in own.items()}
        for index, own in raw.items()
    }


def _head_sizes(config: Config, types: list[str]) -> list[dict[str, Any]]:
    overrides = config.optional("per_layer_config", _read_overrides)
    if overrides is None:
        wide = {"headDim": config.size("global_head_dim")}
        kv_heads = config.optional("num_global_key_value_heads")
        wide |= {"numKVHeads": kv_heads} if kv_heads and config.flag("attention_k_eq_v") else {}
        overrides = {index: wide for index, kind in enumerate(types) if kind == FULL}
    return [head_sizes(config) | overrides.get(index, {}) for index in range(len(types))]


def _keys_and_values(
    net: LanguageModelBuilder, config: Config, name: str, sizes: dict[str, Any], kind: str
) -> tuple[str, str]:
    tokens, bias = net.last, config.flag("attention_bias")
    heads, head_dim = sizes["numKVHeads"], sizes["headDim"]
    raw_keys = net.linear(f"{name}.k", tokens, net.width, heads * head_dim, bias=bias)
    net.features(f"{name}.k_heads", raw_keys, heads, head_dim)
    net.norm(f"{name}.k_norm", width=head_dim)
    keys = net.features(f"{name}.keys", net.last, heads * head_dim)
    if config.flag("attention_k_eq_v") and kind != SLIDING:
        return keys, raw_keys
    return keys, net.linear(f"{name}.v", tokens, net.width, heads * head_dim, bias=bias)


def _feed_forward(net: LanguageModelBuilder, config: Config, name: str, borrows: bool) -> None:
    stream, doubled = net.last, borrows and config.flag("use_double_wide_mlp")
    mlp = SingleLayer("geglu", {"ffDim": config.size("intermediate_size") * (2 if doubled else 1)})
    mlp.add_to(net, name, net.norm(f"{name}_norm"))
    if not config.flag("enable_moe_block"):
        return
    dense, experts = net.norm(f"{name}_dense_norm"), config.size("num_experts")
    scores = net.linear(
        f"{name}_router", net.norm(f"{name}_router_norm", stream), net.width, experts
    )
    net.add(
        f"{name}_experts",
        "routedExperts",
        net.norm(f"{name}_experts_norm", stream),
        scores,
        embedDim=net.width,
        expertDim=config.size("moe_intermediate_size"),
        numExperts=experts,
        topK=config.size("top_k_experts"),
        scaled=True,
    )
    net.add(f"{name}_sum", "add", dense, net.norm(f"{name}_experts_post_norm"))


def _per_layer_inputs(net: LanguageModelBuilder, config: Config, width: int) -> str:
    """Return [batch, tokens, layers x width]: each layer's own view of each token."""
    depth, rows = config.depth(), config.size("vocab_size_per_layer_input")
    net.linear("per_layer_projection", EMBEDDING, net.width, depth * width)
    net.features("per_layer_split", net.last, depth, width)
    net.norm("per_layer_norm", width=width)
    projected = net.features("per_layer_merge", net.last, depth * width)
    looked_up = net.embedding("embed_tokens_per_layer", rows, depth * width)
    return net.add("per_layer_inputs", "add", projected, looked_up)


def _per_layer_gate(
    net: LanguageModelBuilder, name: str, inputs: str, index: int, width: int
) -> None:
    net.linear(f"{name}_gate", net.last, net.width, width)
    gate = net.add(f"{name}_gelu", "gelu")
    own = net.add(name, "slice", inputs, dim=2, start=index * width, end=(index + 1) * width)
    net.linear(f"{name}_up", net.add(f"{name}_gated", "multiply", gate, own), width, net.width)
