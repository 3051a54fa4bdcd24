"""Imported configs against the models that transformers builds from them."""

import copy
import random

import pytest
import torch
import transformers
from support.helpers import cases, cli, save
from transformers import CONFIG_MAPPING, AutoModel, AutoModelForCausalLM, DynamicCache

from neurarch_bench import verify
from neurarch_bench.common.errors import Unsupported
from neurarch_bench.economics.profile import Profile
from neurarch_bench.interop.hf_config import import_config
from neurarch_bench.interop.hf_config.config import EXPERT_COUNTS, type_of
from neurarch_bench.interop.hf_config.model_types import MODEL_TYPES

SMALL_EVEN = """kv_lora_rank qk_nope_head_dim qk_rope_head_dim v_head_dim moe_intermediate_size
    shared_expert_intermediate_size intermediate_size_mlp shared_intermediate_size global_head_dim
    moe_shared_expert_intermediate_size moe_latent_size hidden_size_per_layer_input hc_lowrank
    linear_key_head_dim linear_value_head_dim index_n_heads indexer_n_heads ssm_state_size
    state_size mamba_d_state mamba_head_dim ngram_vocab_size_base"""
TWO_TO_FOUR = """decoder_sparse_step interleave_moe_layer_step first_k_dense_replace hc_count
    n_shared_experts full_attention_interval sliding_window_pattern no_rope_layer_interval
    conv_kernel mamba_d_conv linear_conv_kernel_dim index_topk_freq ple_conv_kernel_size"""
FLAGS = """use_sliding_window use_qk_norm qkv_bias use_bias use_conv_bias mamba_conv_bias
    mamba_proj_bias attention_k_eq_v use_double_wide_mlp enable_moe_block"""


def varied(rng, name):
    defaults = MODEL_TYPES[name].defaults
    heads, depth = rng.choice([4, 8]), rng.randint(1, 7)
    width, latent = heads * rng.choice([16, 32]), "kv_lora_rank" in defaults
    always = {
        **dict.fromkeys(("n_layer", "num_hidden_layers"), depth),
        **dict.fromkeys(("n_head", "num_attention_heads"), heads),
        **dict.fromkeys(("n_embd", "hidden_size"), width),
        **dict.fromkeys(("num_experts_per_tok", "top_k_experts"), rng.randint(1, 4)),
        **dict.fromkeys(("mamba_n_heads", "mamba_num_heads"), 8),
        "num_key_value_heads": heads if latent else rng.choice([1, 2, heads]),
        "hybrid_override_pattern": "".join(rng.choices("ME*-", k=depth)),
    }
    sometimes = {
        **{key: 2 * rng.randint(2, 12) for key in SMALL_EVEN.split()},
        **{key: rng.randint(2, 4) for key in TWO_TO_FOUR.split()},
        **{key: rng.random() < 0.6 for key in FLAGS.split()},
        **dict.fromkeys(EXPERT_COUNTS, 8 * rng.randint(1, 3)),
        **dict.fromkeys(("n_groups", "mamba_n_groups", "num_global_key_value_heads"), 2),
        "vocab_size": rng.randint(60_000, 70_000),
        "intermediate_size": rng.randint(10, 200),
        "n_inner": rng.choice([None, 100]),
        "max_window_layers": rng.randint(0, depth),
        "mlp_only_layers": rng.sample(range(depth), rng.randint(0, depth // 2)),
        "moe_layers": rng.sample(range(depth), rng.randint(0, depth)),
        "mlp_layer_types": rng.choices(["dense", "sparse"], k=depth),
        "q_lora_rank": 24 if "index_topk" in defaults else rng.choice([None, 24]),
        "num_kv_shared_layers": rng.randint(0, min(2, depth - 1)),
        "ple_layer_ids": [1],
        **({} if latent else {"head_dim": rng.choice([8, 24])}),
    }
    keys = always | {key: value for key, value in sometimes.items() if rng.random() < 0.6}
    if name == "mamba2":
        keys |= {"num_heads": 8, "head_dim": width // 4}
    if keys.get("enable_moe_block") and name == "gemma4_text":
        keys |= {"num_experts": 8, "moe_intermediate_size": 12}
    return {key: value for key, value in keys.items() if key in defaults} | strays(rng, name, depth)


def strays(rng, name, depth):
    """Keys for every type, which must heed or ignore them as transformers does."""
    own = MODEL_TYPES[name]
    kinds = ["full_attention", "linear_attention" if own.state_space else "sliding_attention"]
    keys = {"tie_word_embeddings": rng.random() < 0.5}
    if "kv_lora_rank" not in own.defaults:
        keys |= {"attention_bias": rng.random() < 0.5, "mlp_bias": rng.random() < 0.5}
    if name not in ("gpt2", "mamba2", "nemotron_h"):
        keys |= {"sliding_window": rng.choice([None, 8, 50])}
        keys["layer_types"] = rng.choices(kinds, k=depth)
    if name == "llama4_text":
        keys["attention_chunk_size"] = rng.choice([None, 16])
    return {key: value for key, value in keys.items() if rng.random() < 0.6}


def build(raw):
    """Return the config and the language model's named modules and parameters."""
    name = type_of(raw).replace("kimi_k2", "deepseek_v3")
    keys = {key: value for key, value in copy.deepcopy(raw).items() if key != "model_type"}
    config = CONFIG_MAPPING[name](pad_token_id=None, eos_token_id=1, **keys)
    with torch.device("meta"):
        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return config, AutoModelForCausalLM.from_config(config)
        model = AutoModel.from_config(config)  # of a wrapper, which has the head
        if not getattr(config, "tie_word_embeddings", False):
            model.head = torch.nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        return config, model


def cached_values(config, model):
    """Return how many values of a token go to the cache, from the widths of the projections."""
    values = 0
    for name, module in model.named_modules():
        last = name.rpartition(".")[2]
        if last == "k_proj":  # the values are as wide, even where they have no projection
            values += 2 * module.out_features
        elif last in ("kv_a_proj_with_mqa", "wk"):
            values += module.out_features
        elif last == "qkv_proj":
            values += module.out_features
            values -= model.get_submodule(name.replace("qkv", "o")).in_features
        elif last == "c_attn":
            values += 2 * module.nf // 3
        elif last == "index_qk_proj":
            values += config.indexer_head_dim // config.indexer_compress_ratio
    return values


def compare(raw):
    """Return False if transformers refuses the config, or cannot size a cache for it."""
    try:
        config, model = build(raw)
        cache = DynamicCache(config=config)
    except Exception:
        return False
    report = verify(import_config(raw).graph)
    assert report.blockers == [], raw
    assert report.params == sum(p.numel() for p in model.parameters()), raw

    top_k = raw.get("top_k_experts") or getattr(config, "num_experts_per_tok", 0)
    routed = [p for name, p in model.named_parameters() if ".experts." in name]
    idle = sum(p.numel() // len(p) * (len(p) - top_k) for p in routed)
    profile = Profile(report)
    assert profile.active_params == report.params - idle, raw

    assert report.kv_bytes_per_token == 2 * cached_values(config, model), raw
    theirs = [window for layer in cache.layers if (window := getattr(layer, "sliding_window", 0))]
    ours = [a.window for a, n in profile.attention for _ in range(n) if a.window and a.kv_values]
    assert ours == theirs, raw
    return True


@pytest.mark.parametrize("name", MODEL_TYPES)
def test_varied_configs(name):
    drawn = (varied(random.Random(f"{name}/{seed}"), name) for seed in range(25))
    assert sum(compare({"model_type": name, **keys}) for keys in drawn) >= 8


@pytest.mark.parametrize("name", MODEL_TYPES)
def test_defaults(name):
    needed = {"deepseek_v2": {"num_experts_per_tok": 6}, "ministral": {"head_dim": 128}}
    assert compare({"model_type": name, **needed.get(name, {})})


WRAPPERS = """gemma3 gemma4 llama4 llava llava_next llava_onevision mistral3 paligemma internvl
    idefics3 kimi_k25 qwen2_vl qwen2_5_vl qwen3_vl qwen3_vl_moe qwen3_5 qwen3_5_moe qwen4"""


@pytest.mark.parametrize("name", WRAPPERS.split())
def test_a_wrapper_ties_its_head_as_transformers_does(name):
    whole = CONFIG_MAPPING[name]().to_dict()
    for outer, inner in ((None, True), (None, False), (True, False), (False, True)):
        raw = copy.deepcopy(whole) | {"tie_word_embeddings": outer}
        raw["text_config"]["tie_word_embeddings"] = inner
        if outer is None:
            del raw["tie_word_embeddings"]
        tied = "tiedTo" in import_config(raw).graph.components[-2].params
        config = CONFIG_MAPPING[name].from_dict(copy.deepcopy(raw))
        assert tied == bool(getattr(config, "tie_word_embeddings", False)), (outer, inner)


def has_no_graph(case):
    try:
        return case["name"] != "deepseek_v2/default" and not import_config(case["config"])
    except Unsupported:
        return True


@pytest.mark.parametrize(
    "case", list(filter(has_no_graph, cases("configs.jsonl"))), ids=lambda case: case["name"]
)
def test_another_type_is_counted_on_the_meta_device(case):
    outcome = cli("check", save("config.json", case["config"]), "--json")
    assert (outcome.status, outcome.json()["params"]) == (3, case["params"])
