import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import cases, cli, save

from neurarch_bench import verify
from neurarch_bench.economics.profile import Profile
from neurarch_bench.economics.roofline import Serving, Workload
from neurarch_bench.interop.hf_config import import_config

MODELS = {case["name"]: case for case in cases("models.jsonl")}


def profile(name):
    return Profile(verify(import_config(MODELS[name]["config"]).graph))


def check(name, *flags, **changes):
    return cli("check", save("config.json", MODELS[name]["config"] | changes), "--json", *flags)


@pytest.mark.parametrize("name", MODELS)
def test_real_models_match_transformers(name):
    case, answer = MODELS[name], check(name).json()
    assert (answer["ok"], answer["findings"]) == (True, [])
    assert (answer["params"], answer["kvBytesPerToken"]) == (
        case["params"],
        case["kvBytesPerToken"],
    )
    assert answer["activeParams"] == (case["activeParams"] or case["params"])
    windows = [a.window for a, layers in profile(name).attention for _ in range(layers) if a.window]
    assert windows == [case["slidingWindow"]] * case["slidingLayers"]


def test_llama_3_8b_by_hand():
    serving = check("Llama-3-8B", "--context=1").json()["serving"]
    assert serving["streamedBytes"] == 2 * (8_030_261_248 - 128_256 * 4096)
    assert (round(serving["decodeFloorMs"], 2), serving["bound"]) == (4.48, "weights")
    long = check("Llama-3-8B", "--batch=8", "--context=32768").json()["serving"]
    assert long["kvBytesPerRequest"] == 32768 * 131_072
    assert (long["bound"], long["fits"], long["maxBatch"], long["gpusNeeded"]) == (
        "kv",
        True,
        14,
        1,
    )
    assert long["dollarsPerMillionTokens"] == pytest.approx(3.95 / 3.6 * long["decodeFloorMs"] / 8)
    assert (
        check("Llama-3-8B", "--batch=2000", "--context=8").json()["serving"]["bound"] == "compute"
    )


def test_precisions_are_separate_and_a_large_model_needs_more_gpus():
    plain = check("Llama-3-70B").json()["serving"]
    assert (plain["fits"], plain["maxBatch"], plain["gpusNeeded"]) == (False, 0, 2)
    small = check("Llama-3-70B", "--weights=int4").json()["serving"]
    assert small["weightBytes"] * 4 == plain["weightBytes"] and small["fits"]
    assert small["kvBytesPerRequest"] == plain["kvBytesPerRequest"]
    assert check("Llama-3-70B", "--kv=fp8").json()["serving"]["kvBytesPerToken"] == 327_680 // 2


def test_a_tied_head_is_streamed_and_windows_cap_the_tokens_held():
    assert profile("Llama-3.2-1B").streamed_params(1) == MODELS["Llama-3.2-1B"]["params"]
    assert profile("Gemma-2-9B").kv_values(8192) == 21 * 4096 * (4096 + 8192)


def test_a_batch_touches_more_experts():
    mixtral, table = profile("Mixtral-8x7B-v0.1"), 32000 * 4096
    assert mixtral.streamed_params(1) == mixtral.active_params - table
    assert mixtral.streamed_params(2) - mixtral.streamed_params(1) == 32 * 1.5 * 3 * 4096 * 14336
    assert mixtral.streamed_params(10**6) == mixtral.params - table


def test_prefill_counts_each_token_as_decode_would_and_the_head_once():
    mistral = profile("Mistral-7B-v0.1")
    one_by_one = sum(mistral.decode_flops(context) for context in range(1, 5001))
    assert mistral.prefill_flops(5000) == one_by_one - 2 * 4999 * 32000 * 4096


# The model, flags, the floor in docs/serving.md, and the published milliseconds a step.
@pytest.mark.parametrize(
    ("name", "flags", "floor", "published"),
    [
        ("Llama-3-8B", "--context=128", 4.49, 6.42),
        ("Llama-3-8B", "--context=128 --batch=128", 5.12, 11.84),
        ("Mixtral-8x7B-v0.1", "--context=128 --weights=fp8", 3.81, 1000 / 200),
        ("Phi-4-mini-instruct", "--context=384", 2.31, 1640 / 256),
        ("Llama-3-8B", "--context=105", 4.48, 1000 / 126.9),
        ("Llama-2-7B", "--context=105 --gpu=a100", 6.51, 1000 / 104.9),
        ("Llama-3-8B", "--context=105 --gpu=a100", 7.37, 1000 / 93.89),
        ("Qwen2.5-7B-Instruct", "--context=1025 --gpu=a100", 6.96, 1000 / 84.28),
        ("Qwen2.5-7B-Instruct", "--context=31744 --gpu=a100", 7.83, 1000 / 70.33),
    ],
)
def test_no_floor_exceeds_a_published_measurement(name, flags, floor, published):
    computed = check(name, *flags.split()).json()["serving"]["decodeFloorMs"]
    assert round(computed, 2) == floor < published


@given(
    st.sampled_from(["DeepSeek-V2-Lite", "Mistral-7B-v0.1"]),
    st.integers(1, 4096),
    st.integers(1, 10**6),
)
def test_more_load_is_never_faster(name, batch, context):
    def floor(*load):
        return Serving(profile(name), Workload(*load)).decode_floor

    assert floor(batch, context) <= min(floor(batch + 1, context), floor(batch, context + 1))


def test_a_folder_and_a_nested_config(tmp_path):
    save("config.json", {"model_type": "llava", "text_config": {"model_type": "llama"}})
    answer = cli("check", tmp_path, "--json").json()
    assert (
        answer["params"] == MODELS["Llama-2-7B"]["params"] and "text_config" in answer["notes"][0]
    )
    assert "hidden_size 4096" in answer["notes"][1]


def test_another_type_is_refused_by_name_and_a_bad_value_by_key():
    outcome = check("Llama-2-7B", model_type="mamba")
    assert (outcome.status, outcome.json()["ok"]) == (3, None) and '"mamba"' in outcome.err
    outcome = check("Llama-2-7B", hidden_size="wide")
    assert outcome.status == 2 and 'config.json: hidden_size is "wide"' in outcome.err
    assert check("Llama-2-7B", num_key_value_heads=5).status == 1


def test_people_are_told_that_a_floor_is_a_floor():
    out = cli("check", save("c.json", MODELS["Llama-3-70B"]["config"]), "--context=32768").out
    assert "needs 2 GPUs" in out and "not forecasts" in out and "past the 8,192 positions" in out
