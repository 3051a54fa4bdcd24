"""Each layer's attention, or what it has in place of one."""

from __future__ import annotations

from typing import Any

from ...common import values
from ...common.errors import BenchError, Unsupported
from .config import Config
from .layer_types import CHUNKED, LINEAR, layer_types, window_of
from .parts import Part, SingleLayer, switched_on


def mixers(config: Config) -> list[Part]:
    """Return each layer's attention or state-space mixer."""
    state_space = config.model_type.state_space
    parts: list[Part] = []
    for kind, indexed in zip(layer_types(config), _has_own_index(config)):
        if state_space and kind == LINEAR:
            parts.append(state_space(config))
        else:
            parts.append(attention(config, kind, indexed))
    return parts


def attention(config: Config, layer_type: str, indexed: bool = False) -> SingleLayer:
    """Return the attention of one layer. If `indexed`, it has an index of its own."""
    window = switched_on(windowSize=window_of(config, layer_type))
    if config.reads("kv_lora_rank"):
        return _latent(config, window, indexed)
    sizes, options = head_sizes(config), _options(config)
    if config.reads("indexer_budget"):
        return SingleLayer("sparseAttention", sizes | options | _block_index(config))
    options |= window | switched_on(chunked=window and layer_type == CHUNKED)
    if options.get("qkNorm") == "layer" or options.keys() & {"outputGate", "sinks", "chunked"}:
        if "qkvBias" in options:
            raise Unsupported(f"{config.name} with chunked attention is not supported")
        return SingleLayer("decoderAttention", sizes | options)
    options |= switched_on(qkNorm="qkNorm" in options)
    return SingleLayer("groupedQueryAttention", sizes | options | {"causal": True, "rotary": True})


def head_sizes(config: Config) -> dict[str, Any]:
    heads = config.size("num_attention_heads")
    return {
        "numHeads": heads,
        "numKVHeads": config.size_or("num_key_value_heads", heads),
        "headDim": config.optional("head_dim") or config.width // heads,
    }


def _options(config: Config) -> dict[str, Any]:
    biased = config.flag("attention_bias")
    output_biased = biased and config.name != "glm4_moe"
    return dict(config.model_type.attention) | switched_on(
        bias=output_biased,
        qkvBias=config.flag("qkv_bias") or (biased and not output_biased),
        qkNorm=config.flag("use_qk_norm") and "head",
    )


def _latent(config: Config, window: dict[str, int], indexed: bool) -> SingleLayer:
    if config.flag("attention_bias") or config.flag("mlp_bias"):
        raise Unsupported(f"{config.name} with attention_bias or mlp_bias is not supported")
    params = {
        "numHeads": config.size("num_attention_heads"),
        "kvLatentDim": config.size("kv_lora_rank"),
        "ropeHeadDim": config.size("qk_rope_head_dim"),
        "headDim": config.size("qk_nope_head_dim"),
        "vHeadDim": config.size("v_head_dim"),
        **switched_on(qLatentDim=config.optional("q_lora_rank"), causal=True),
        **window,
    }
    if not indexed:
        return SingleLayer("mla", params)
    index = {
        "qLatentDim": config.size("q_lora_rank"),
        "topK": config.size("index_topk"),
        "indexHeads": config.size("index_n_heads"),
        "indexHeadDim": config.size("index_head_dim"),
    }
    return SingleLayer("sparseMla", params | index)


def _block_index(config: Config) -> dict[str, int]:
    if config.size("indexer_kv_heads") != 1:
        raise Unsupported("an indexer_kv_heads other than 1 is not supported")
    return {
        "topK": config.size("indexer_budget"),
        "indexHeads": config.size("indexer_n_heads"),
        "indexHeadDim": config.size("indexer_head_dim"),
        "blockSize": config.size("indexer_compress_ratio"),
    }


def _has_own_index(config: Config) -> list[bool]:
    """Say for each layer whether it has an index of its own."""
    if not config.reads("indexer_types"):
        return [config.reads("index_topk")] * config.depth()
    letters = config.optional("index_topk_pattern", values.one_or_list_of(values.text))
    listed = config.per_layer("indexer_types", values.one_of("full", "shared"))
    if not listed and letters:
        listed = letters[0] if len(letters) == 1 else letters
    if listed:
        indexed = [entry in ("full", "F") for entry in listed]
    else:
        period = config.count("index_topk_freq") or 1
        skipped = config.count("index_skip_topk_offset")
        indexed = [max(index - skipped + 1, 0) % period == 0 for index in range(config.depth())]
    if len(indexed) < config.depth():
        raise BenchError(
            f"index_topk_pattern has {len(indexed)} entries for {config.depth()} layers"
        )
    if not all(indexed):
        config.notes.append("a layer that borrows another's index is timed as dense attention")
    return indexed


def gated_delta_net(config: Config) -> SingleLayer:
    sizes = {
        "numHeads": "linear_num_value_heads",
        "headDim": "linear_value_head_dim",
        "stateSize": "linear_key_head_dim",
        "numGroups": "linear_num_key_heads",
        "convKernel": "linear_conv_kernel_dim",
    }
    return SingleLayer("gatedDeltaNet", {ours: config.size(key) for ours, key in sizes.items()})


def _mamba(config: Config, heads: int, head_dim: int, *keys: str) -> SingleLayer:
    state, groups, kernel, bias, conv_bias = keys
    params = {
        "numHeads": heads,
        "headDim": head_dim,
        "stateSize": config.size(state),
        "numGroups": config.size(groups),
        "convKernel": config.size(kernel),
        "bias": config.flag(bias),
        "convBias": config.flag(conv_bias),
    }
    return SingleLayer("mamba2", params)


_MAMBA_KEYS = ("n_groups", "conv_kernel", "use_bias", "use_conv_bias")


def plain_mamba(config: Config) -> SingleLayer:
    heads, head_dim = config.size("num_heads"), config.size("head_dim")
    if heads * head_dim != config.size("expand") * config.width:
        raise BenchError("num_heads x head_dim must equal expand x hidden_size")
    return _mamba(config, heads, head_dim, "state_size", *_MAMBA_KEYS)


def nemotron_mamba(config: Config) -> SingleLayer:
    heads, head_dim = config.size("mamba_num_heads"), config.size("mamba_head_dim")
    return _mamba(config, heads, head_dim, "ssm_state_size", *_MAMBA_KEYS)


def granite_mamba(config: Config) -> SingleLayer:
    heads = config.size("mamba_n_heads")
    head_dim, remainder = divmod(config.size("mamba_expand") * config.width, heads)
    if remainder:
        raise BenchError("mamba_n_heads must divide mamba_expand x hidden_size")
    keys = ("mamba_d_state", "mamba_n_groups", "mamba_d_conv", "mamba_proj_bias", "mamba_conv_bias")
    return _mamba(config, heads, head_dim, *keys)
