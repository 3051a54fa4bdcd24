"""Serving on several GPUs, the forecast, and the search for the cheapest layout."""

import copy
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import TRACK, cases, cli, save

from neurarch_bench import verify
from neurarch_bench.economics import node
from neurarch_bench.economics.forecast import Forecast
from neurarch_bench.economics.hardware import GPUS
from neurarch_bench.economics.profile import Profile
from neurarch_bench.economics.roofline import Serving, Workload
from neurarch_bench.economics.traffic import ENGINES, Traffic
from neurarch_bench.interop.hf_config import import_config
from neurarch_bench.rl import reward

CONFIGS = {case["name"].rpartition("--")[2]: case["config"] for case in cases("configs.jsonl")}
LLAMA, DEEPSEEK, QWEN = "Meta-Llama-3.1-70B", "DeepSeek-R1", "Qwen3.5-35B-A3B"
PROFILES = {n: Profile(verify(import_config(CONFIGS[n]).graph)) for n in (LLAMA, DEEPSEEK, QWEN)}


def check(name, flags):
    return cli("check", save("config.json", CONFIGS[name]), *flags.split())


def serving(name, flags):
    return check(name, f"{flags} --json").json()["serving"]


def test_the_gpus_needed_divide_the_heads():
    flags = "--batch=8 --context=32768"
    alone, four = serving(LLAMA, flags), serving(LLAMA, f"{flags} --tp=4")
    assert 2 < alone["memoryBytes"] / 85.5e9 < 3 and alone["gpusNeeded"] == 4
    assert four["fits"] and four["decodeFloorMs"] == pytest.approx(alone["decodeFloorMs"] / 4)
    assert four["decodeTermsMs"]["link"] == pytest.approx(8 * 160 * 1.5 * 8192 * 2 / 450e6)
    assert four["forecast"]["tpotMs"] > four["decodeFloorMs"]


def test_kv_heads_and_latents_are_copied():
    def per_token(name, tp):
        return serving(name, f"--tp={tp}")["kvBytesPerToken"]

    assert 2 * per_token(LLAMA, 1) == 2 * per_token(LLAMA, 8) == per_token(LLAMA, 16)
    assert per_token(DEEPSEEK, 8) == 8 * per_token(DEEPSEEK, 1)


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        (LLAMA, "--tp=3", "does not divide its 64 heads. tp can be 1, 2, 4, 8, 16, 32 or 64"),
        (LLAMA, "--tp=2 --ep=2", "no experts"),
        (DEEPSEEK, "--tp=4 --ep=8", "must divide tp"),
        (LLAMA, "--card=gb=96 --price=2", "write a card as"),
        (LLAMA, "--card=gb=nan,tbs=1,tflops=1 --price=2", "write a card as"),
        (LLAMA, "--card=gb=96,tbs=1,tflops=1", "needs a price"),
        (LLAMA, "--context=9 --input-tokens=9", "plus the output"),
        (LLAMA, "--batch=2 --max-tpot=9", "chosen for you"),
    ],
)
def test_a_senseless_question_is_refused(name, flags, cause):
    outcome = check(name, flags)
    assert outcome.status == 2 and cause in outcome.err


def test_weights_that_do_not_fit_get_no_time():
    out = check(LLAMA, "").out
    assert " ms" not in out and "--tp 2, --weights fp8 or --gpu h200" in out
    assert serving(LLAMA, "")["forecast"] is None


def test_a_cache_that_does_not_fit_gives_a_smaller_batch_and_a_queue():
    flags = "--tp=4 --input-tokens=30000 --output-tokens=1000"
    crowded = serving(LLAMA, f"{flags} --batch=64")["forecast"]
    roomy = serving(LLAMA, f"{flags} --batch={crowded['runningBatch']}")["forecast"]
    assert crowded["runningBatch"] < 64 and crowded["tpotMs"] == roomy["tpotMs"]
    assert crowded["ttftMs"] > 10 * roomy["ttftMs"]
    assert "the others queue" in check(LLAMA, f"{flags} --batch=64").out
    assert crowded["outsideMeasurements"] == ["input tokens above 8,192"]


def test_only_the_experts_of_gpt_oss_are_narrow():
    answer = serving("gpt-oss-120b", "")
    experts = 36 * 128 * (3 * 2880 * 2880 + 3 * 2880)
    assert answer["weightBytes"] == experts // 2 + 2 * (116_829_156_672 - experts)


def test_a_price_and_a_card_of_your_own():
    usual, dear = (serving(QWEN, flags)["forecast"] for flags in ("", "--price=7.9"))
    assert dear["dollarsPerMillionTokens"] == pytest.approx(
        2 * usual["dollarsPerMillionTokens"], 1e-3
    )
    own = serving(QWEN, "--card=GB=96,tbs=3.35,tflops=989 --price=2")
    assert (
        own["capacityBytes"] == 96e9 and own["decodeFloorMs"] == serving(QWEN, "")["decodeFloorMs"]
    )
    assert own["forecast"]["outsideMeasurements"][0] == "card of your own"


def test_a_target_finds_the_cheapest_layout_and_the_last_batch_that_meets_it():
    flags = "--weights=fp8 --input-tokens=2000 --output-tokens=500"
    best = serving(LLAMA, f"{flags} --max-tpot=30")
    meeting = [point for point in best["target"]["tried"] if point["tpotMs"] <= 30]
    cheapest = min(point["dollarsPerMillionTokens"] for point in meeting)
    assert best["forecast"]["dollarsPerMillionTokens"] == cheapest
    one_more = serving(LLAMA, f"{flags} --tp={best['tp']} --batch={best['batch'] + 1}")
    assert best["forecast"]["tpotMs"] <= 30 < one_more["forecast"]["tpotMs"]
    assert "No layout meets 0.1 ms" in check(LLAMA, f"{flags} --max-tpot=0.1").out
    drawn = ElementTree.fromstring(check(LLAMA, f"{flags} --max-tpot=30 --svg").out)
    assert f"batch {best['batch']}" in drawn.itertext()


def test_a_plan_is_one_that_an_engine_can_run_or_else_the_nearest():
    assert serving(DEEPSEEK, "--max-tpot=99")["tp"] == 16  # 8 hold the weights, and no more
    assert serving(LLAMA, "--max-ttft=100 --input-tokens=8000")["tp"] == 8


def test_a_batch_past_one_node_may_need_several_servers():
    answer = serving(DEEPSEEK, "--gpu=h200 --tp=8 --batch=32 --context=50000")
    assert (answer["maxBatch"], answer["serversNeeded"], answer["gpusNeeded"]) == (18, 2, 16)


def test_no_range_goes_below_the_floor():
    answer = serving(LLAMA, "--tp=2")
    assert answer["forecast"]["tpotRangeMs"][0] > 0.99 * answer["decodeFloorMs"]


@pytest.mark.parametrize("family", ["node-design", "node-hybrid"])
def test_a_node_s_model_may_not_put_all_its_width_in_one_layer(family):
    task = TRACK.find(f"e2:{family}/0/0")
    plan = copy.deepcopy(task.reference)
    first, second = (c["params"] for c in plan[0]["components"] if c["type"].endswith("Block"))
    moved = (first["ffDim"] - 256) * first["numLayers"] // second["numLayers"]
    first["ffDim"], second["ffDim"] = 256, second["ffDim"] + moved // 8 * 8
    assert "wrong-setting" in reward(task.id, {"actions": plan}).categories


@given(
    st.sampled_from(sorted(PROFILES)),
    st.sampled_from(["h200", "b200"]),
    st.sampled_from(ENGINES),
    st.integers(1, 2000),
    st.integers(1, 50_000),
    st.integers(1, 9000),
)
def test_a_forecast_is_above_the_floor_and_grows_with_the_batch(name, gpu, engine, batch, i, o):
    load = Workload(batch, i + o, "fp8", "fp8", GPUS[gpu], tp=8, output=o)
    smaller, larger = (
        Forecast(Traffic(PROFILES[name], load._replace(batch=n), engine))
        for n in (batch, batch + 1)
    )
    floor = Serving(PROFILES[name], load._replace(batch=smaller.batch)).decode_floor
    assert float(floor) <= smaller.tpot <= larger.tpot and smaller.ttft <= larger.ttft


@pytest.mark.parametrize("name", PROFILES)
def test_the_text_of_a_task_s_formula_computes_what_its_code_does(name):
    on = node.GpuNode(8, 5000, "fp8", "int4")
    values = node.values_of(PROFILES[name], on, 24)
    for function in (node.step_seconds, node.batch_that_fits):
        text = str(function(node.SYMBOLS, on)).replace(" x ", " * ")
        assert eval(text, dict(values)) == pytest.approx(float(function(values, on)), 1e-12)
