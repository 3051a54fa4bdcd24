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


def gemma4(builder: LanguageModelBuilder, config: Config) -> None:
    """Add Gemma 4's layers and its final norm."""
    if config.optional("use_bidirectional_attention", values.text) == "all":
        raise Unsupported(f"{config.name} with use_bidirectional_attention all is not supported")
    types = [*layer_types(config)[:-1], FULL]
    first_borrower = len(types) - config.count("num_kv_shared_layers")
    if set(types[: max(first_borrower, 0)]) != set(types):
        raise BenchError("num_kv_shared_layers leaves a type of layer with no cache to share")
    per_layer_width = config.count("hidden_size_per_layer_input")
    per_layer = _per_layer_inputs(builder, config, per_layer_width) if per_layer_width else ""

    stream = EMBEDDING
    latest: dict[str, tuple[str, str]] = {}  # the last keys and values of each type of layer
    for index, (kind, sizes) in enumerate(zip(types, _head_sizes(config, types))):
        name = f"layer{index}"
        borrows = index >= first_borrower
        tokens = builder.norm(f"{name}.attention_norm", stream)
        if not borrows:
            latest[kind] = _keys_and_values(builder, config, name, sizes, kind)
        options: dict[str, Any] = {"bias": config.flag("attention_bias"), "holdsCache": not borrows}
        if window := window_of(config, kind):
            options["windowSize"] = window
        options |= {"embedDim": builder.width, **sizes}
        builder.add(f"{name}.attention", "sharedKVAttention", tokens, *latest[kind], **options)
        stream = _join(builder, f"{name}.attention", stream)
        _feed_forward(builder, config, f"{name}.mlp", borrows)
        stream = _join(builder, f"{name}.mlp", stream)
        if per_layer:
            _per_layer_gate(builder, f"{name}.input", per_layer, index, per_layer_width)
            stream = _join(builder, f"{name}.input", stream)
    builder.norm("norm")


def _join(builder: LanguageModelBuilder, name: str, stream: str) -> str:
    return builder.add(f"{name}_add", "add", stream, builder.norm(f"{name}_post_norm"))


def _read_overrides(raw: object) -> dict[int, dict[str, int]]:
    if not isinstance(raw, dict) or not all(
        key.isdecimal() and len(key) < 9 and isinstance(sizes, dict) for key, sizes in raw.items()
    ):
        raise values.Invalid("an object of each layer's own values, by its number")
    if any(sizes.keys() - _OVERRIDABLE.keys() for sizes in raw.values()):
        raise Unsupported("per_layer_config may set only head_dim and num_key_value_heads")
    return {
        int(index): {_OVERRIDABLE[key]: values.size(size) for key, size in sizes.items()}
        for index, sizes in raw.items()
    }


def _head_sizes(config: Config, types: list[str]) -> list[dict[str, Any]]:
    overrides = config.optional("per_layer_config", _read_overrides)
    if overrides is None:
        wide = {"headDim": config.size("global_head_dim")}
        kv_heads = config.optional("num_global_key_value_heads")
        if kv_heads and config.flag("attention_k_eq_v"):
            wide["numKVHeads"] = kv_heads
        overrides = {index: wide for index, kind in enumerate(types) if kind == FULL}
    return [head_sizes(config) | overrides.get(index, {}) for index in range(len(types))]


def _keys_and_values(
    builder: LanguageModelBuilder, config: Config, name: str, sizes: dict[str, Any], kind: str
) -> tuple[str, str]:
    tokens = builder.last
    bias = config.flag("attention_bias")
    heads, head_dim = sizes["numKVHeads"], sizes["headDim"]
    raw_keys = builder.linear(f"{name}.k", tokens, builder.width, heads * head_dim, bias=bias)
    builder.features(f"{name}.k_heads", raw_keys, heads, head_dim)
    builder.norm(f"{name}.k_norm", width=head_dim)
    keys = builder.features(f"{name}.keys", builder.last, heads * head_dim)
    if config.flag("attention_k_eq_v") and kind != SLIDING:
        return keys, raw_keys
    return keys, builder.linear(f"{name}.v", tokens, builder.width, heads * head_dim, bias=bias)


def _feed_forward(builder: LanguageModelBuilder, config: Config, name: str, borrows: bool) -> None:
    stream = builder.last
    doubled = borrows and config.flag("use_double_wide_mlp")
    mlp = SingleLayer("geglu", {"ffDim": config.size("intermediate_size") * (2 if doubled else 1)})
    mlp.add_to(builder, name, builder.norm(f"{name}_norm"))
    if not config.flag("enable_moe_block"):
        return
    dense = builder.norm(f"{name}_dense_norm")
    experts = config.size("num_experts")
    normed = builder.norm(f"{name}_router_norm", stream)
    scores = builder.linear(f"{name}_router", normed, builder.width, experts)
    builder.add(
        f"{name}_experts",
        "routedExperts",
        builder.norm(f"{name}_experts_norm", stream),
        scores,
        embedDim=builder.width,
        expertDim=config.size("moe_intermediate_size"),
        numExperts=experts,
        topK=config.size("top_k_experts"),
        scaled=True,
    )
    builder.add(f"{name}_sum", "add", dense, builder.norm(f"{name}_experts_post_norm"))


def _per_layer_inputs(builder: LanguageModelBuilder, config: Config, width: int) -> str:
    """Return [batch, tokens, layers x width]: each layer's own view of each token."""
    depth = config.depth()
    rows = config.size("vocab_size_per_layer_input")
    builder.linear("per_layer_projection", EMBEDDING, builder.width, depth * width)
    builder.features("per_layer_split", builder.last, depth, width)
    builder.norm("per_layer_norm", width=width)
    projected = builder.features("per_layer_merge", builder.last, depth * width)
    looked_up = builder.embedding("embed_tokens_per_layer", rows, depth * width)
    return builder.add("per_layer_inputs", "add", projected, looked_up)


def _per_layer_gate(
    builder: LanguageModelBuilder, name: str, inputs: str, index: int, width: int
) -> None:
    builder.linear(f"{name}_gate", builder.last, builder.width, width)
    gate = builder.add(f"{name}_gelu", "gelu")
    layer_input = builder.add(
        name, "slice", inputs, dim=2, start=index * width, end=(index + 1) * width
    )
    gated = builder.add(f"{name}_gated", "multiply", gate, layer_input)
    builder.linear(f"{name}_up", gated, width, builder.width)
