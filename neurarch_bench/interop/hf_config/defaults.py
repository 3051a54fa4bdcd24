"""Defaults that several model types share. The values are those of transformers' config classes."""

from __future__ import annotations

from typing import Any

Defaults = dict[str, Any]


def sizes(
    vocab: int, width: int, ff: int | None, layers: int, heads: int, kv: int | None, positions: int
) -> Defaults:
    """Return the defaults of the sizes that nearly every type has."""
    return {
        "vocab_size": vocab,
        "hidden_size": width,
        "intermediate_size": ff,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv,
        "max_position_embeddings": positions,
        "head_dim": None,
        "tie_word_embeddings": False,
    }


def without(key: str, defaults: Defaults) -> Defaults:
    return {other: value for other, value in defaults.items() if other != key}


def qwen_experts(count: int, top_k: int, width: int, shared: int | None = None) -> Defaults:
    routed = {"num_experts": count, "num_experts_per_tok": top_k, "moe_intermediate_size": width}
    return routed | ({"shared_expert_intermediate_size": shared} if shared else {})


def deepseek_experts(count: int, top_k: int | None, width: int, dense_first: int) -> Defaults:
    return {
        "n_routed_experts": count,
        "n_shared_experts": 1,
        "num_experts_per_tok": top_k,
        "moe_intermediate_size": width,
        "first_k_dense_replace": dense_first,
    }


def local_experts(count: int, top_k: int) -> Defaults:
    return {"num_local_experts": count, "num_experts_per_tok": top_k}


def latent(kv_rank: int, q_rank: int, key_dim: int, value_dim: int) -> Defaults:
    """Return the defaults of latent attention."""
    return ATTENTION_BIAS | {
        "kv_lora_rank": kv_rank,
        "q_lora_rank": q_rank,
        "qk_nope_head_dim": key_dim,
        "qk_rope_head_dim": 64,
        "v_head_dim": value_dim,
    }


def token_index(heads: int) -> Defaults:
    """Return the defaults of the indexer of sparse latent attention."""
    index = {"index_topk": 2048, "index_head_dim": 128, "index_n_heads": heads}
    return index | {"mlp_layer_types": None}


def qwen4_extras(index_heads: int) -> Defaults:
    return QWEN_LINEAR | {
        "hc_count": 4,
        "hc_lowrank": 320,
        "indexer_n_heads": index_heads,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 2048,
        "indexer_compress_ratio": 4,
    }


ATTENTION_BIAS: Defaults = {"attention_bias": False}
BIASES: Defaults = {"attention_bias": False, "mlp_bias": False}
ROPE_LAYERS: Defaults = {"no_rope_layers": None, "no_rope_layer_interval": 4}
GEMMA: Defaults = {"head_dim": 256, "tie_word_embeddings": True, "attention_bias": False}
QWEN_WINDOW: Defaults = {"use_sliding_window": False, "sliding_window": 4096}
QWEN_SPARSE_LAYERS: Defaults = {"decoder_sparse_step": 1, "mlp_only_layers": None}
QWEN_LINEAR: Defaults = {
    "attention_bias": False,
    "head_dim": 256,
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
}
MAMBA: Defaults = {"n_groups": 8, "conv_kernel": 4, "use_bias": False, "use_conv_bias": True}
