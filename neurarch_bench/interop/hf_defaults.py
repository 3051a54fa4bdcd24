"""For each supported `model_type`: the keys that it reads, and what it assumes of one left out.

The values are those of the config classes in Hugging Face transformers. A key that is not listed
for a type is one that its model ignores.
"""

from __future__ import annotations

from typing import Any


def _sizes(
    vocab: int, width: int, ff: int, layers: int, heads: int, kv: int | None, positions: int
) -> dict[str, Any]:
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


_MISTRAL = _sizes(32000, 4096, 14336, 32, 32, 8, 131072)
_QWEN_WINDOW = {"use_sliding_window": False, "sliding_window": 4096}
_QWEN = _sizes(151936, 4096, 22016, 32, 32, 32, 32768) | _QWEN_WINDOW
_QWEN |= {"max_window_layers": 28, "layer_types": None}
_GEMMA = {"head_dim": 256, "tie_word_embeddings": True, "attention_bias": False}
_DEEPSEEK = {
    "kv_lora_rank": 512,
    "q_lora_rank": 1536,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "attention_bias": False,
    "moe_layer_freq": 1,
}
_DEEPSEEK_V3 = {
    **_sizes(129280, 7168, 18432, 61, 128, 128, 4096),
    **_DEEPSEEK,
    "first_k_dense_replace": 3,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 2048,
}

DEFAULTS: dict[str, dict[str, Any]] = {
    "llama": _sizes(32000, 4096, 11008, 32, 32, None, 2048)
    | {"attention_bias": False, "mlp_bias": False},
    "mistral": _MISTRAL | {"sliding_window": 4096},
    "mixtral": _MISTRAL
    | {"sliding_window": None, "num_local_experts": 8, "num_experts_per_tok": 2},
    "qwen2": _QWEN,
    "qwen3": _QWEN | {"head_dim": 128, "attention_bias": False},
    "qwen3_moe": {
        **_sizes(151936, 2048, 6144, 24, 32, 4, 32768),
        **_QWEN_WINDOW,
        "attention_bias": False,
        "num_experts": 128,
        "num_experts_per_tok": 8,
        "moe_intermediate_size": 768,
        "decoder_sparse_step": 1,
        "mlp_only_layers": None,
    },
    "gemma": _sizes(256000, 3072, 24576, 28, 16, 16, 8192) | _GEMMA,
    "gemma2": {
        **_sizes(256000, 2304, 9216, 26, 8, 4, 8192),
        **_GEMMA,
        "sliding_window": 4096,
        "layer_types": None,
    },
    "phi3": _sizes(32064, 3072, 8192, 32, 32, None, 4096) | {"sliding_window": None},
    "gpt2": {
        "vocab_size": 50257,
        "n_embd": 768,
        "n_inner": None,
        "n_layer": 12,
        "n_head": 12,
        "n_positions": 1024,
        "tie_word_embeddings": True,
        "add_cross_attention": False,
    },
    "deepseek_v2": {
        **_sizes(102400, 4096, 11008, 32, 32, None, 2048),
        **_DEEPSEEK,
        "mlp_bias": False,
        "first_k_dense_replace": 0,
        "n_routed_experts": 64,
        "n_shared_experts": 2,
        "num_experts_per_tok": None,
        "moe_intermediate_size": 1407,
    },
    "deepseek_v3": _DEEPSEEK_V3,
    "kimi_k2": _DEEPSEEK_V3,
}

EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts")

# Other spellings that transformers takes for a key.
SYNONYMS = {
    **dict.fromkeys(EXPERT_COUNTS, EXPERT_COUNTS),
    "n_embd": ("hidden_size",),
    "n_layer": ("num_hidden_layers",),
    "n_head": ("num_attention_heads",),
    "n_positions": ("max_position_embeddings",),
}
