"""Imported configs against the models that transformers builds from them."""

import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache

from neurarch_bench import verify
from neurarch_bench.economics.profile import Profile
from neurarch_bench.interop.hf_config import import_config
from neurarch_bench.interop.hf_defaults import DEFAULTS


def varied(rng, model_type):
    heads, depth = rng.choice([4, 8]), rng.randint(1, 7)
    if model_type == "gpt2":
        always = {"n_layer": depth, "n_head": heads, "n_embd": heads * rng.choice([8, 16])}
        sometimes = {"n_inner": rng.choice([None, 100]), "n_positions": rng.randint(8, 99)}
    else:
        always = {
            "num_hidden_layers": depth,
            "num_attention_heads": heads,
            "hidden_size": heads * rng.choice([8, 16]),
            "num_key_value_heads": heads
            if "kv_lora_rank" in DEFAULTS[model_type]
            else rng.choice([1, 2, heads]),
        }
        sometimes = {"intermediate_size": rng.randint(10, 200), "head_dim": rng.choice([8, 24])}
    sometimes |= {
        "vocab_size": rng.randint(60_000, 70_000),
        "tie_word_embeddings": rng.random() < 0.5,
    }
    own = {
        "sliding_window": rng.randint(4, 64),
        "use_sliding_window": rng.random() < 0.7,
        "max_window_layers": rng.randint(0, depth),
        "moe_intermediate_size": rng.randint(4, 40),
        "decoder_sparse_step": rng.randint(1, 3),
        "mlp_only_layers": rng.sample(range(depth), rng.randint(0, depth // 2)),
        "first_k_dense_replace": rng.randint(0, 3),
        "n_shared_experts": rng.randint(1, 3),
        "q_lora_rank": rng.choice([None, 24]),
        **{
            key: 2 * rng.randint(2, 12)
            for key in ("kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
        },
        **dict.fromkeys(
            ("num_local_experts", "num_experts", "n_routed_experts"), 8 * rng.randint(1, 3)
        ),
    }
    sometimes |= {key: value for key, value in own.items() if key in DEFAULTS[model_type]}
    if "kv_lora_rank" not in DEFAULTS[model_type]:  # given to every type: most must ignore them
        sometimes |= {"attention_bias": rng.random() < 0.5, "mlp_bias": rng.random() < 0.5}
    if "num_experts_per_tok" in DEFAULTS[model_type]:
        always["num_experts_per_tok"] = rng.randint(1, 4)
    return always | {key: value for key, value in sometimes.items() if rng.random() < 0.6}


def compare(model_type, keys):
    config = AutoConfig.for_model(
        model_type.replace("kimi_k2", "deepseek_v3"), pad_token_id=None, **keys
    )
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    report = verify(import_config({"model_type": model_type, **keys}).graph)
    assert report.findings == []
    assert report.params == sum(p.numel() for p in model.parameters()), keys

    routed = [p for name, p in model.named_parameters() if ".experts." in name]
    idle = sum(p.numel() // len(p) * (len(p) - config.num_experts_per_tok) for p in routed)
    profile = Profile(report)
    assert profile.active_params == report.params - idle, keys

    cached = ("k_proj", "v_proj", "kv_a_proj_with_mqa")
    values = 0
    for name, module in model.named_modules():
        if name.rpartition(".")[2] in cached:
            values += module.out_features
        elif name.endswith("qkv_proj"):
            values += (
                module.out_features - model.get_submodule(name.replace("qkv", "o")).in_features
            )
        elif name.endswith("c_attn"):
            values += 2 * module.nf // 3
    assert report.kv_bytes_per_token == 2 * values, keys
    windows = [
        getattr(layer, "sliding_window", None) for layer in DynamicCache(config=config).layers
    ]
    assert [a.window for a, layers in profile.attention for _ in range(layers)] == windows, keys


@pytest.mark.parametrize("model_type", DEFAULTS)
def test_varied_configs(model_type):
    for seed in range(15):
        compare(model_type, varied(random.Random(f"{model_type}/{seed}"), model_type))


@pytest.mark.parametrize("model_type", DEFAULTS)
def test_defaults(model_type):
    compare(model_type, {"num_experts_per_tok": 6} if model_type == "deepseek_v2" else {})
