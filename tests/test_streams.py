"""Streams, and whose failure each kind of answer is."""

import json
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api_server import INPUT, OUTPUT, Said, error
from support.helpers import KEY, TRACK, cli, load, without_times
from support.models import solved
from support.strategies import json_values

from neurarch_bench.providers import base, streams
from neurarch_bench.providers.events import read_events

TASK = TRACK.find("mlp-tabular")
WIRES = {"claude": [], "gemini": [], "local:m": [], "openai": ["--tools"]}
SAID = {"parts": [{"text": "x"}]}


def run(spec, *flags):
    outcome = cli(f"--providers={spec}", f"--only={TASK.id}", "--out=r.json", "--overwrite", *flags)
    return outcome, load("r.json")["rows"][0]


def events(*each):
    return 200, {}, "".join(f"data: {json.dumps(event)}\n\n" for event in each)


def chat(message, reason="stop", **more):
    return 200, {}, {"choices": [{"message": message, "finish_reason": reason}], **more}


@pytest.mark.parametrize("spec", WIRES)
def test_a_stream_and_a_plain_body_give_one_row_whichever_was_asked_for(server, spec):
    server.answer = lambda r: solved(TASK) if r.tool_answers else Said("hm", calls=({"a": [1]},))
    rows, echoes = [], []
    for flags, server.streams in (([], None), ([], False), (["--no-stream"], True)):
        run(spec, "--tools", *flags)
        rows.append(without_times(load("r.json"))["rows"])
        echoes.append(server.requests[-1].turns)
        assert server.requests[-1].asks_for_a_stream == (not flags)
    assert rows[0] == rows[1] == rows[2] and rows[0][0]["pass"]
    assert echoes[0] == echoes[1] == echoes[2]


@pytest.mark.parametrize(("spec", "flags"), WIRES.items())
@pytest.mark.full
def test_a_third_of_streams_broken_changes_no_board(server, quick_retries, spec, flags):
    server.answer = lambda request: solved(TASK)
    words = (f"--providers={spec}", "--edition=1", "--samples=4", "--format=json", *flags)
    clean, rng, broken = cli(*words).json()["board"], random.Random(spec), []

    def damage(text):
        if rng.random() > 1 / 3:
            return text
        broken.append(rng.randrange(len(text)))
        return text[: broken[-1]]

    server.damage = damage
    assert cli(*words, "--retries=30").json()["board"] == clean
    assert len(broken) > 10 and clean[0]["passed"] == 4


@pytest.mark.full
def test_a_reply_of_128_000_tokens_comes_through(server):
    server.answer = lambda request: Said("thinks " * 128_000 + solved(TASK).text)
    assert run("local:m")[1]["pass"]


def test_silence_ends_a_call_long_before_its_deadline(server):
    server.fault = lambda request: time.sleep(0.5)
    assert "nothing came for 0.1 s" in run("grok", "--max-silence=0.1", "--retries=0")[1]["error"]


def test_a_key_that_comes_in_pieces_is_blanked(server):
    server.answer = lambda request: Said(f"it is {KEY}")
    assert run("claude")[1]["turns"][0]["reply"] == "it is [key]"


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ("local:m", chat({"content": None})),
        ("local:m", chat({"content": None}, usage={"prompt_tokens": 0, "completion_tokens": 0})),
        *(("deepseek", chat({"content": "x"}, why)) for why in ("aborted", "network_error", "new")),
        ("claude", (200, {}, {"content": [{"type": "text", "text": "x"}], "stop_reason": "new"})),
        ("claude", events({"type": "error", "error": {"type": "overloaded_error"}})),
        ("gemini", events({"candidates": [{"finishReason": "NEW", "content": SAID}]})),
        ("gemini", (200, {}, 'data: {}\n\n{\n "error": {\n "code": 503}}\n')),
        ("openai", events({"type": "error", "code": "server_error"})),
    ],
)  # fmt: skip
def test_an_outage_is_retried(server, quick_retries, spec, fault):
    faults = [None, fault]
    server.fault, server.answer = lambda request: faults.pop(), lambda request: solved(TASK)
    assert run(spec)[1]["pass"] and not faults


XAI = {"code": "denied", "error": "Content violates usage guidelines. SAFETY_CHECK_TYPE_BIO"}
REFUSED = {"content": [], "stop_reason": "refusal", "stop_details": {"category": "frontier_llm"}}


@pytest.mark.parametrize(
    ("spec", "fault", "category"),
    [
        ("openai", (400, {}, error("no", code="invalid_prompt")), "invalid_prompt"),
        ("openai", events(error("no", code="cyber_policy")), "cyber_policy"),
        (
            "claude",
            (400, {}, error("Output blocked by content filtering policy")),
            "content_filter",
        ),
        ("claude", (200, {}, REFUSED), "frontier_llm"),
        ("grok", (403, {}, XAI), "bio"),
        ("gemini", events({"candidates": [{"finishReason": "MODEL_ARMOR"}]}), "model_armor"),
    ],
)
def test_a_filter_is_a_refusal_with_its_category(server, spec, fault, category):
    server.fault = lambda request: fault
    outcome, row = run(spec)
    assert (outcome.status, row["failureCategories"]) == (0, ["refusal"])
    assert load("r.json")["board"][0]["refusals"] == {category: 1}
    assert f"count as failures: {category} 1" in outcome.err
    assert cli("reproduce", "r.json").status == 0


def test_a_stream_s_other_forms(server):
    delta = {"content": [{"type": "text", "text": solved(TASK).text}]}
    status, headers, text = events({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    server.fault = lambda request: (status, headers, f"{text}data: [DONE]")
    assert run("local:m")[1]["pass"]
    server.fault = lambda request: (400, {}, [error("API key not valid")])
    assert "check GEMINI_API_KEY" in run("gemini")[1]["error"]


def test_groq_s_errors(server):
    failed = error("no", code="tool_use_failed", failed_generation=solved(TASK).text)
    server.fault = lambda request: (400, {}, failed)
    assert run("groq", "--tools")[1]["failureCategories"] == ["unreadable-reply"]
    server.fault = lambda request: (413, {}, error("Request too large"))
    assert "--max-tokens" in run("groq")[1]["error"]


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_gemini_is_continued_and_no_part_is_paid_for_twice(server, quick_retries, flags):
    text, faults = solved(TASK).text, [None, "429", None]
    server.fault = lambda request: faults.pop()

    def answer(request):
        resumed = request.body.get("continuationToken") == "more"
        return Said(text[40:]) if resumed else Said(text[:40], "paused")

    server.answer = answer
    row = run("gemini", *flags)[1]
    assert (row["pass"], row["tokens"]) == (True, 2 * (INPUT + OUTPUT))


@pytest.mark.parametrize(
    ("model", "flags", "thinking", "effort"),
    [
        ("claude-opus-5-6", [], None, "low"),
        ("claude-opus-4-8", [], {"type": "adaptive"}, "low"),
        ("claude-sonnet-4-6", ["--temperature=0"], None, "low"),
        ("claude-haiku-4-5-20251001", [], {"type": "enabled", "budget_tokens": 8000}, None),
        ("claude-sonnet-4-20250514", ["--max-tokens=1000"], None, None),
        ("claude-3-5-haiku", ["--temperature=0.5"], None, None),
    ],
)
def test_each_claude_is_asked_to_think_in_its_own_way(server, model, flags, thinking, effort):
    assert run(f"claude:{model}", "--reasoning-effort=low", *flags)[0].status == 0
    body = server.requests[0].body
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, effort)
    assert ("temperature" in body) == ("temperature" in str(flags))


@pytest.mark.parametrize(
    ("spec", "mark"),
    [
        ("claude", "cache_control"),
        ("openrouter:anthropic/x", "cache_control"),
        ("openai", "prompt_cache_breakpoint"),
        ("openai:gpt-5.5", None),
        ("local:gpt-6", None),
    ],
)
def test_the_end_of_the_system_prompt_is_marked_for_the_cache(server, spec, mark):
    run(spec)
    body = server.requests[0].body
    system = body.get("system") or body["messages"][0]["content"]
    assert (
        mark in system[0] if mark else "cache" not in str(body.keys()) and isinstance(system, str)
    )


def test_deepseek_gets_reasoning_on_every_earlier_turn(server):
    server.answer = lambda request: Said("", "cut-off")
    assert run("deepseek", "--tools", "--turns=2")[0].status == 0
    assert server.requests[1].turns[2]["reasoning_content"] == ""


def test_a_limit_that_leaves_reasoning_out_is_warned_of(server):
    assert "leaves reasoning out" in run("grok", f"--max-tokens={OUTPUT - 1}")[0].err


KINDS = ["message_start", "content_block_start", "content_block_delta", "message_delta"]


@given(st.lists(st.tuples(st.sampled_from(KINDS), json_values), max_size=4), st.text(max_size=30))
def test_no_stream_raises_anything_but_a_provider_error(drawn, noise):
    lines = []
    for kind, value in drawn:
        delta = dict.fromkeys(("content", "text", "tool_calls", "reasoning_details"), value)
        event = dict.fromkeys(("message", "content_block", "usage", "index"), value)
        event |= {
            "type": kind,
            "delta": delta | {"type": "text_delta"},
            "choices": [{"delta": delta}],
        }
        event["candidates"] = [{"content": {"parts": [value, value]}, "finishReason": "STOP"}]
        lines += [f"data: {json.dumps(event)}", ""]
    lines += ['data: {"type": "message_stop"}', "", "data: [DONE]", "", noise]
    for rebuild in (streams.anthropic_body, streams.chat_body, streams.gemini_body):
        try:
            assert isinstance(rebuild(read_events(lines)) or {}, dict)
        except base.ProviderError:
            continue
