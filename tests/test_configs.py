"""Hugging Face configs of today's models, against counts that transformers made."""

import pytest
from support.helpers import cases, cli, save

from neurarch_bench import verify
from neurarch_bench.common.errors import BenchError
from neurarch_bench.common.rng import Rng
from neurarch_bench.economics.profile import Profile
from neurarch_bench.interop.hf_config import import_config
from neurarch_bench.interop.hf_config.config import type_of
from neurarch_bench.interop.hf_config.model_types import MODEL_TYPES
from neurarch_bench.interop.hf_config.wrappers import language_model

CONFIGS = {case["name"]: case for case in cases("configs.jsonl")}
READ = [
    name
    for name, case in CONFIGS.items()
    if type_of(language_model(case["config"])[0]) in MODEL_TYPES
    and name != "deepseek_v2/default"  # it has no num_experts_per_tok, so it cannot run
]


@pytest.mark.parametrize("name", READ)
def test_the_count_is_exact(name):
    report = verify(import_config(CONFIGS[name]["config"]).graph)
    assert (report.findings, report.params) == ([], CONFIGS[name]["params"])


def test_most_are_read():
    assert len(READ) >= 78


def test_mistral_heeds_layer_types():
    config = {"model_type": "mistral", "num_hidden_layers": 2, "sliding_window": 8}
    config["layer_types"] = ["sliding_attention", "full_attention"]
    assert Profile(verify(import_config(config).graph)).kv_values(100) == 2048 * (8 + 100)


def test_a_model_with_only_a_state_is_served():
    serving = cli("check", save("c.json", {"model_type": "mamba2"}), "--json").json()["serving"]
    per_layer = 128 * 64 * 128 + (128 * 64 + 2 * 8 * 128) * 3
    assert (serving["kvBytesPerToken"], serving["stateBytesPerRequest"]) == (0, 4 * 64 * per_layer)


INT4 = {"group_0": {"weights": {"num_bits": 4, "type": "int"}}}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"quant_method": "fp8"}, ("fp8", False)),
        ({"quant_method": "mxfp4"}, ("fp4", True)),
        ({"quant_method": "awq", "bits": 4}, ("int4", False)),
        ({"quant_method": "gptq", "bits": 8}, ("int8", False)),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, ("fp4", False)),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, ("fp4", False)),
        ({"config_groups": INT4, "ignore": ["re:.*self_attn.*"]}, ("int4", True)),
        (
            {"bits": 4, "ignore": [f"layers.{n}.self_attn.q_proj" for n in range(32)]},
            ("int4", True),
        ),
        (
            {"bits": 4, "ignore": ["vision_tower.*.self_attn", "layers.0.self_attn"]},
            ("int4", False),
        ),
        ({"quant_method": "gptq", "bits": 3}, None),
        ("yes", None),
    ],
)
def test_quantization_config(settings, expected):
    imported = import_config({"model_type": "mixtral", "quantization_config": settings})
    assert imported.quantization == expected
    assert any("--weights" in note for note in imported.notes) == (expected is None)


@pytest.mark.parametrize("name", MODEL_TYPES)
def test_a_bad_value_is_refused_or_judged(name):
    rng = Rng(name)
    small = dict.fromkeys(("num_hidden_layers", "n_layer"), 2) | {"model_type": name}
    for key in (*MODEL_TYPES[name].defaults, "layer_types"):
        value = rng.pick(None, 0, 1, 3, -1, True, "x", [], [1], ["x"], {}, {"1": 2}, 1e99)
        try:
            report = verify(import_config(small | {key: value}).graph)
        except BenchError as error:
            assert "_" in str(error) or "expand" in str(error), "it must name a key"
        else:
            assert report.params if report.ok else report.blockers
