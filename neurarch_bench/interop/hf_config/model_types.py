"""Each supported `model_type`. A key that its entry does not list is one that its model ignores."""

from __future__ import annotations

from . import layer_types as by
from . import mixers, stacks
from .config import ModelType
from .defaults import (
    ATTENTION_BIAS,
    BIASES,
    GEMMA,
    MAMBA,
    QWEN_LINEAR,
    QWEN_SPARSE_LAYERS,
    QWEN_WINDOW,
    ROPE_LAYERS,
    deepseek_experts,
    latent,
    local_experts,
    qwen4_extras,
    qwen_experts,
    sizes,
    token_index,
    without,
)
from .gemma4 import gemma4
from .layer_types import LINEAR, SLIDING
from .qwen4 import qwen4
from .stacks import post_norm, pre_norm, sandwich

_HEAD_NORM, _LAYER_NORM, _QKV_BIAS = {"qkNorm": "head"}, {"qkNorm": "layer"}, {"qkvBias": True}

_LLAMA = sizes(32000, 4096, 11008, 32, 32, None, 2048)
_MISTRAL = sizes(32000, 4096, 14336, 32, 32, 8, 131072)
_OLMO = _LLAMA | ATTENTION_BIAS | {"vocab_size": 50304}
_GRANITE_MOE = _LLAMA | ATTENTION_BIAS | local_experts(8, 2)
_QWEN = sizes(151936, 4096, 22016, 32, 32, 32, 32768) | QWEN_WINDOW | {"max_window_layers": 28}
_QWEN2_VL = ModelType(
    without("head_dim", sizes(152064, 8192, 29568, 80, 64, 8, 32768))
    | QWEN_WINDOW | {"max_window_layers": 80},
    pre_norm, _QKV_BIAS, by.full_at_first,
)  # fmt: skip
_QWEN_HYBRID = ModelType(
    {},
    pre_norm,
    _HEAD_NORM | {"outputGate": True},
    by.full_every("full_attention_interval", LINEAR),
    mixers.gated_delta_net,
)
_QWEN3_5 = sizes(248320, 2048, 12288, 40, 16, 2, 32768)
_DEEPSEEK_V3 = sizes(129280, 7168, 18432, 61, 128, 128, 4096)
_DEEPSEEK_V3 |= latent(512, 1536, 128, 128) | deepseek_experts(256, 8, 2048, 3)
_DEEPSEEK_V3 |= {"moe_layer_freq": 1}

# fmt: off
MODEL_TYPES: dict[str, ModelType] = {
    "deepseek_v2": ModelType(
        sizes(102400, 4096, 11008, 32, 32, None, 2048) | latent(512, 1536, 128, 128) | BIASES
        | deepseek_experts(64, None, 1407, 0) | {"n_shared_experts": 2, "moe_layer_freq": 1},
        pre_norm),
    "deepseek_v3": ModelType(_DEEPSEEK_V3, pre_norm),
    "deepseek_v32": ModelType(
        _DEEPSEEK_V3 | token_index(64) | {"max_position_embeddings": 163840},
        pre_norm, pattern=by.always(by.INDEXED)),
    "gemma": ModelType(sizes(256000, 3072, 24576, 28, 16, 16, 8192) | GEMMA, pre_norm),
    "gemma2": ModelType(
        sizes(256000, 2304, 9216, 26, 8, 4, 8192) | GEMMA | {"sliding_window": 4096},
        sandwich, pattern=by.full_every(2, SLIDING)),
    "gemma3_text": ModelType(
        sizes(262208, 2304, 9216, 26, 8, 4, 131072) | GEMMA | {
            "sliding_window": 4096, "sliding_window_pattern": 6,
            "use_bidirectional_attention": False},
        sandwich, _HEAD_NORM, by.full_every("sliding_window_pattern", SLIDING)),
    "gemma4_text": ModelType(
        sizes(262144, 2304, 9216, 30, 8, 4, 131072) | GEMMA | {
            "sliding_window": 512, "use_bidirectional_attention": None, "per_layer_config": None,
            "global_head_dim": 512, "num_global_key_value_heads": None, "attention_k_eq_v": False,
            "vocab_size_per_layer_input": 262144, "hidden_size_per_layer_input": 256,
            "num_kv_shared_layers": 0, "use_double_wide_mlp": False, "enable_moe_block": False,
            "num_experts": None, "top_k_experts": None, "moe_intermediate_size": None},
        gemma4, pattern=by.full_every(6, SLIDING)),
    "glm4_moe": ModelType(
        sizes(151552, 4096, 10944, 46, 96, 8, 131072) | ATTENTION_BIAS
        | deepseek_experts(128, 8, 1408, 1) | {"use_qk_norm": False},
        pre_norm),
    "glm4_moe_lite": ModelType(
        sizes(154880, 2048, 10240, 47, 20, 20, 202752) | latent(512, 768, 192, 256)
        | deepseek_experts(64, 4, 1536, 1) | {"mlp_layer_types": None},
        pre_norm),
    "glm_moe_dsa": ModelType(
        sizes(154880, 6144, 12288, 78, 64, 64, 202752) | latent(512, 2048, 192, 256)
        | deepseek_experts(256, 8, 2048, 3) | token_index(32) | {
            "indexer_types": None, "index_topk_pattern": None, "index_topk_freq": 1,
            "index_skip_topk_offset": 2},
        pre_norm, pattern=by.always(by.INDEXED)),
    "gpt2": ModelType(
        {"vocab_size": 50257, "n_embd": 768, "n_inner": None, "n_layer": 12, "n_head": 12,
         "n_positions": 1024, "tie_word_embeddings": True, "add_cross_attention": False},
        stacks.gpt2),
    "gpt_oss": ModelType(
        sizes(201088, 2880, 2880, 36, 64, 8, 131072) | local_experts(128, 4)
        | {"head_dim": 64, "sliding_window": 128, "attention_bias": True},
        pre_norm, {"sinks": True}, by.full_every(2, SLIDING), experts={"bias": True}),
    "granite": ModelType(_LLAMA | BIASES, pre_norm),
    "granitemoe": ModelType(_GRANITE_MOE, pre_norm),
    "granitemoehybrid": ModelType(
        _GRANITE_MOE | {
            "shared_intermediate_size": 1024, "mamba_n_heads": 128, "mamba_n_groups": 1,
            "mamba_d_state": 256, "mamba_d_conv": 4, "mamba_expand": 2, "mamba_conv_bias": True,
            "mamba_proj_bias": False},
        pre_norm, pattern=by.always(LINEAR), state_space=mixers.granite_mamba),
    "granitemoeshared": ModelType(_GRANITE_MOE | {"shared_intermediate_size": 0}, pre_norm),
    "kimi_k2": ModelType(_DEEPSEEK_V3, pre_norm),
    "llama": ModelType(_LLAMA | BIASES, pre_norm),
    "llama4_text": ModelType(
        sizes(202048, 5120, 8192, 48, 40, 8, 131072) | ATTENTION_BIAS | local_experts(16, 1)
        | ROPE_LAYERS | {
            "head_dim": 128, "intermediate_size_mlp": 16384, "moe_layers": None,
            "interleave_moe_layer_step": 1, "attention_chunk_size": 8192},
        pre_norm, pattern=by.chunked_with_rope, experts={"numSharedExperts": 1}),
    "mamba2": ModelType(
        MAMBA | {
            "vocab_size": 32768, "hidden_size": 4096, "num_hidden_layers": 64, "num_heads": 128,
            "head_dim": 64, "state_size": 128, "expand": 2, "tie_word_embeddings": False},
        stacks.mamba),
    "minimax_m2": ModelType(
        sizes(200064, 3072, 1536, 62, 48, 8, 196608) | local_experts(256, 8) | {"head_dim": 128},
        pre_norm, _LAYER_NORM),
    "ministral": ModelType(
        _MISTRAL | {"sliding_window": 4096}, pre_norm, pattern=by.always(SLIDING)),
    "ministral3": ModelType(
        sizes(131072, 4096, 14336, 34, 32, 8, 262144) | {"head_dim": 128}, pre_norm),
    "mistral": ModelType(_MISTRAL | {"sliding_window": 4096}, pre_norm),
    "mistral4": ModelType(
        sizes(131072, 4096, 12288, 36, 32, 32, 1048576) | latent(256, 1024, 64, 128)
        | deepseek_experts(128, 4, 2048, 0),
        pre_norm),
    "mixtral": ModelType(_MISTRAL | local_experts(8, 2), pre_norm),
    "nemotron_h": ModelType(
        without("tie_word_embeddings", sizes(131072, 4096, 21504, 4, 32, 8, 4096)) | MAMBA | {
            "hybrid_override_pattern": "ME*-", "head_dim": 128, "mlp_bias": False,
            "ssm_state_size": 128, "mamba_num_heads": 128, "mamba_head_dim": 64,
            "n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 7688,
            "moe_shared_expert_intermediate_size": 7688, "moe_latent_size": None},
        stacks.nemotron),
    "olmo2": ModelType(_OLMO, post_norm, _LAYER_NORM),
    "olmo3": ModelType(
        _OLMO | {"sliding_window": 4096}, post_norm, _LAYER_NORM, by.full_every(4, SLIDING)),
    "phi3": ModelType(sizes(32064, 3072, 8192, 32, 32, None, 4096), pre_norm),
    "qwen2": ModelType(_QWEN, pre_norm, _QKV_BIAS, by.full_at_first),
    "qwen2_moe": ModelType(
        sizes(151936, 2048, 5632, 24, 16, 16, 32768) | QWEN_WINDOW | QWEN_SPARSE_LAYERS
        | qwen_experts(60, 4, 1408, 5632) | {"max_window_layers": 28, "qkv_bias": True},
        pre_norm, pattern=by.alternating_at_first),
    "qwen2_vl_text": _QWEN2_VL,
    "qwen2_5_vl_text": _QWEN2_VL,
    "qwen3": ModelType(
        _QWEN | ATTENTION_BIAS | {"head_dim": 128}, pre_norm, _HEAD_NORM, by.full_at_first),
    "qwen3_moe": ModelType(
        sizes(151936, 2048, 6144, 24, 32, 4, 32768) | QWEN_WINDOW | ATTENTION_BIAS
        | QWEN_SPARSE_LAYERS | qwen_experts(128, 8, 768),
        pre_norm, _HEAD_NORM),
    "qwen3_next": _QWEN_HYBRID._replace(defaults=
        sizes(151936, 2048, 5632, 48, 16, 2, 32768) | QWEN_LINEAR | QWEN_SPARSE_LAYERS
        | qwen_experts(512, 10, 512, 512)),
    "qwen3_vl_text": ModelType(
        sizes(151936, 4096, 22016, 32, 32, 32, 128000) | ATTENTION_BIAS | {"head_dim": 128},
        pre_norm, _HEAD_NORM),
    "qwen3_vl_moe_text": ModelType(
        sizes(151936, 2048, 5632, 24, 16, 16, 128000) | ATTENTION_BIAS | QWEN_SPARSE_LAYERS
        | qwen_experts(60, 4, 1408) | {"tie_word_embeddings": True},
        pre_norm, _HEAD_NORM),
    "qwen3_5_text": _QWEN_HYBRID._replace(defaults=
        sizes(248320, 4096, 12288, 32, 16, 4, 32768) | QWEN_LINEAR),
    "qwen3_5_moe_text": _QWEN_HYBRID._replace(defaults=
        _QWEN3_5 | QWEN_LINEAR | qwen_experts(256, 8, 512, 512)),
    "qwen4_text": _QWEN_HYBRID._replace(stack=qwen4, defaults=_QWEN3_5 | qwen4_extras(16)),
    "qwen4_moe_text": _QWEN_HYBRID._replace(stack=qwen4, defaults=
        _QWEN3_5 | qwen4_extras(4) | qwen_experts(512, 10, 512, 512) | {
            "ple_layer_ids": None, "ple_embed_dim": None, "ple_conv_kernel_size": 4,
            "ngram_size": 3, "heads_per_ngram": 8, "ngram_vocab_size_base": 20_000_000,
            "make_ngram_vocab_size_divisible_by": 128}),
    "smollm3": ModelType(
        sizes(128256, 2048, 11008, 36, 16, 4, 32768) | BIASES | ROPE_LAYERS
        | {"use_sliding_window": False, "tie_word_embeddings": True},
        pre_norm, pattern=by.sliding_without_rope),
}
# fmt: on
