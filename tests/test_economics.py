import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import cases, cli, save

from neurarch_bench import verify
from neurarch_bench.economics.profile import Profile
from neurarch_bench.economics.roofline import Serving, Workload
from neurarch_bench.graph import Builder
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
        16,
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
    outcome = check("Llama-2-7B", model_type="wombat")
    assert (outcome.status, outcome.json()["ok"]) == (3, None) and '"wombat"' in outcome.err
    outcome = check("Llama-2-7B", hidden_size="wide")
    assert outcome.status == 2 and 'config.json: hidden_size is "wide"' in outcome.err
    assert check("Llama-2-7B", num_key_value_heads=5).status == 1


@pytest.mark.parametrize("tail", ["identity", "logSoftmax"])
def test_a_layer_without_weights_after_the_head_costs_nothing(tail):
    graph = import_config(MODELS["Llama-3-8B"]["config"]).graph
    net = Builder()
    net.components, net.connections = list(graph.components[:-1]), list(graph.connections[:-1])
    net.add("tail", tail)
    net.add("logits", "output")
    assert Profile(verify(net.graph())).prefill_flops(99) == profile("Llama-3-8B").prefill_flops(99)


def one_layer(kind, **params):
    net = Builder()
    net.source("x", "input", shape=[1, 64, 16])
    net.add("layer", kind, embedDim=16, numHeads=2, numKVHeads=1, **params)
    net.add("y", "output")
    return Profile(verify(net.graph()))


def test_chunks_and_an_index_limit_what_is_read_but_not_what_is_held():
    chunked = one_layer("decoderAttention", windowSize=10, chunked=True)
    assert (chunked.kv_values(23), chunked.kv_values_read(23)) == (16 * 10, 16 * 3)
    sparse = one_layer("sparseAttention", topK=8, indexHeads=1, indexHeadDim=4)
    assert (sparse.kv_values(50), sparse.kv_values_read(50)) == (20 * 50, 16 * 8 + 4 * 50)
    for layer in (chunked, sparse):
        assert layer.prefill_flops(37) == sum(map(layer.decode_flops, range(1, 38)))
