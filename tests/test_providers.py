"""Each adapter over real HTTP, against a server that rejects what its vendor rejects."""

import json
import shlex
import sys
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from hypothesis import given
from support.api_server import CACHED, INPUT, OUTPUT, REASONING, ApiServer, Said, error
from support.helpers import KEY, TRACK, cli, load
from support.models import solved
from support.strategies import json_values

from neurarch_bench.common.chat import Message
from neurarch_bench.providers import base
from neurarch_bench.providers.anthropic import AnthropicWire
from neurarch_bench.providers.chat import ChatWire
from neurarch_bench.providers.factory import make_provider
from neurarch_bench.providers.gemini import GeminiWire
from neurarch_bench.providers.responses import ResponsesWire

SPECS = ["claude", "gemini", "openai", "grok", "groq", "deepseek", "openrouter:a/b", "local:m"]
WIRES = ["claude", "gemini", "deepseek"]
TASK = TRACK.find("mlp-tabular")


def run(spec, *flags):
    outcome = cli(f"--providers={spec}", f"--only={TASK.id}", "--out=r.json", "--overwrite", *flags)
    return outcome, load("r.json")["rows"][0]


def call(spec, timeout=5):
    return make_provider(spec, base.Settings(), timeout, None).complete([Message("user", "hi")], ())


@pytest.mark.parametrize("spec", SPECS)
def test_a_reply_is_graded_and_its_usage_normalised(server, spec):
    server.answer = lambda request: solved(TASK)
    outcome, row = run(spec)
    assert (outcome.status, row["status"], row["tokens"]) == (0, "PASS", INPUT + OUTPUT)
    (turn,) = row["turns"]
    assert (turn["reply"], turn["model"]) == (solved(TASK).text, "served-1")
    assert turn["usage"] == {
        "input": INPUT,
        "output": OUTPUT,
        "reasoning": REASONING,
        "cached": CACHED,
    }
    (request,) = server.requests
    assert "temperature" not in json.dumps(request.body) and KEY not in request.path


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("claude", {"max_tokens": 77, "output_config": {"effort": "low"}}),
        (
            "gemini",
            {
                "generationConfig": {
                    "maxOutputTokens": 77,
                    "thinkingConfig": {"thinkingLevel": "LOW"},
                }
            },
        ),
        ("openai", {"max_completion_tokens": 77, "reasoning_effort": "low"}),
        ("openrouter:a/b", {"model": "a/b", "reasoning": {"effort": "low"}}),
        ("local:m", {"max_tokens": 77}),
    ],
)
def test_settings_reach_the_wire(server, spec, expected):
    assert run(spec, "--max-tokens=77", "--reasoning-effort=low")[0].status == 0
    assert expected.items() <= server.requests[0].body.items()
    assert load("r.json")["settings"][spec] == {"maxTokens": 77, "reasoningEffort": "low"}


def test_extra_fields_merge_and_temperature_zero_is_sent(server):
    run(
        "gemini",
        "--temperature=0",
        '--extra={"generationConfig": {"seed": 3, "maxOutputTokens": null}}',
    )
    assert server.requests[0].body["generationConfig"] == {"temperature": 0, "seed": 3}
    assert "rejects any temperature" in cli("--providers=claude", "--temperature=0").err


@pytest.mark.parametrize("spec", WIRES)
@pytest.mark.parametrize(
    ("said", "category"),
    [
        (Said(), "wrong-output"),
        (Said("I would use an MLP."), "unreadable-reply"),
        (Said("", "cut-off"), "cut-off"),
        (Said('{"actions": [{"type"', "cut-off"), "cut-off"),
        (Said("", "refusal"), "refusal"),
    ],
)
def test_the_models_failures_are_kept_apart_and_get_their_turn(server, spec, said, category):
    server.answer = lambda request: said
    outcome, row = run(spec, "--turns=2")
    assert (outcome.status, row["status"], row["failureCategories"][0]) == (0, "FAIL", category)
    assert len(row["turns"]) == 2
    assert ("raise --max-tokens" in outcome.err) == (category == "cut-off")


@pytest.mark.parametrize("spec", [*WIRES, "openai", "openai:gpt-4o"])
def test_the_model_tries_plans_on_the_tool_and_then_submits(server, spec):
    def answer(request):
        tried = [text for _, text in request.tool_answers]
        if not tried:
            return Said("", calls=({"actions": []}, {"actions": TASK.reference}))
        assert "This plan fails" in tried[0] and "This plan passes" in tried[1]
        return solved(TASK) if len(request.user_texts) > 1 else Said()

    server.answer = answer
    outcome, row = run(spec, "--tools", "--turns=2")
    assert (outcome.status, row["status"], row["tokens"]) == (0, "PASS", 3 * (INPUT + OUTPUT))
    assert [len(turn.get("toolCalls", ())) for turn in row["turns"]] == [2, 0]
    assert (server.requests[-1].wire == "responses") == (spec == "openai")
    assert cli("reproduce", "r.json").status == 0


def test_a_base_url_may_be_the_chat_route(server):
    server.answer = lambda request: solved(TASK)
    _, row = run("openai", "--tools", f"--base-url={server.base_url('openai')}/chat/completions")
    assert row["status"] == "PASS" and server.requests[-1].path == "/api/openai/v1/responses"


def test_a_model_that_never_stops_calling_is_stopped(server):
    server.answer = lambda request: Said("", calls=("{not json",))
    outcome, row = run("grok", "--tools=2", "--turns=2")
    assert (outcome.status, row["failureCategories"], len(server.requests)) == (
        0,
        ["unreadable-reply"],
        8,
    )
    assert "No calls are left" in server.requests[3].tool_answers[-1][1]


def gemini_quota(quota_id):
    details = [
        {"violations": [{"quotaId": quota_id}]},
        {"@type": "google.rpc.RetryInfo", "retryDelay": "36s"},
    ]
    return error("You exceeded your current quota", details=details)


@pytest.mark.parametrize(
    ("fault", "kind", "delay"),
    [
        ((429, {"Retry-After": "1.5"}, error("slow down")), base.Transient, 1.5),
        (
            (429, {"Retry-After": "9", "retry-after-ms": "250"}, error("slow down")),
            base.Transient,
            0.25,
        ),
        ((429, {}, gemini_quota("RequestsPerMinute")), base.Transient, 36),
        ((503, {"Retry-After": "soon"}, "<html>"), base.Transient, None),
        ((498, {}, error("flex")), base.Transient, None),
        ((400, {"x-should-retry": "true"}, error("odd")), base.Transient, None),
        (
            (200, {}, {"choices": [{"finish_reason": "error", "message": {"content": "x"}}]}),
            base.Transient,
            None,
        ),
        ((500, {"x-should-retry": "false"}, error("no")), base.ProviderError, None),
        ((413, {}, error("too long")), base.ProviderError, None),
        ((200, {}, "x" * (base.MAX_RESPONSE_BYTES + 1)), base.ProviderError, None),
        ((429, {}, gemini_quota("RequestsPerDayPerProject")), base.Fatal, None),
        ((429, {}, error("quota", type="insufficient_quota")), base.Fatal, None),
        (
            (429, {}, error("x", details={"error_code": "enforced_spend_limit_reached"})),
            base.Fatal,
            None,
        ),
        ((400, {}, error("x", details=[{"reason": "API_KEY_INVALID"}])), base.Fatal, None),
        ((400, {}, error("Model Not Exist")), base.Fatal, None),
        ((200, {}, error("no credit", code=402)), base.Fatal, None),
        ((403, {}, "forbidden"), base.Fatal, None),
        ((404, {}, error("no such thing")), base.Fatal, None),
    ],
    ids=range(18),
)
def test_errors_are_told_apart(server, fault, kind, delay):
    server.fault = lambda request: fault
    with pytest.raises(base.ProviderError) as raised:
        call("openai")
    assert (type(raised.value), getattr(raised.value, "delay", None)) == (kind, delay)


def test_a_delay_given_as_a_date(server):
    server.fault = lambda request: (
        429,
        {"Retry-After": formatdate(time.time() + 100, usegmt=True)},
        "",
    )
    with pytest.raises(base.Transient) as raised:
        call("openai")
    assert 50 < raised.value.delay <= 100


def test_blocked_prompts_are_refusals(server):
    server.fault = lambda request: (403, {}, error("Your input was flagged", code=403))
    assert call("openrouter:a/b").stop == "refusal"
    server.fault = lambda request: (200, {}, {"promptFeedback": {"blockReason": "SAFETY"}})
    assert call("gemini").stop == "refusal"


def test_keep_alive_lines_before_a_reply_are_skipped(server):
    body = {
        "choices": [{"message": {"content": [{"type": "text", "text": "hello"}]}}],
        "usage": None,
    }
    server.fault = lambda request: (200, {}, "\n\n: keep-alive\n\n" + json.dumps(body))
    assert call("deepseek").text == "hello"


@pytest.mark.parametrize("fault", ["endless", "endless-headers"])
def test_a_trickle_cannot_outlast_the_deadline(server, fault):
    server.fault = lambda request: fault
    with pytest.raises(base.Transient, match=r"no complete answer in 0\.2 s"):
        call("deepseek", timeout=0.2)


@given(json_values)
def test_no_body_raises_anything_but_a_provider_error(value):
    bodies = [
        {"content": [value], "usage": value, "stop_reason": value},
        {"choices": [{"message": {"content": value, "tool_calls": value}, "finish_reason": value}]},
        {
            "candidates": [{"content": {"parts": [value]}, "finishReason": "STOP"}],
            "usageMetadata": value,
        },
        {"output": [value, {"type": "message", "content": value}], "status": "completed"},
        dict.fromkeys(("content", "choices", "candidates", "output"), value),
    ]
    for wire in (AnthropicWire(), ChatWire("max_tokens"), GeminiWire(), ResponsesWire()):
        for body in bodies:
            try:
                assert isinstance(wire.reply(body).text, str)
            except base.ProviderError:
                continue


def test_a_key_never_follows_a_redirect(server):
    with ApiServer() as elsewhere:
        server.fault = lambda request: (
            307,
            {"Location": elsewhere.base_url("openai") + "/chat/completions"},
            "",
        )
        with pytest.raises(base.Fatal, match="redirects are not followed"):
            call("openai")
        assert elsewhere.requests == []


def test_proxy_variables_are_honoured(server, monkeypatch):
    with ApiServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        call("claude")
        assert (proxy.requests[0].path, server.requests) == (
            f"{server.base_url('claude')}/v1/messages",
            [],
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        call("claude")
        assert len(server.requests) == len(proxy.requests) == 1


@pytest.mark.parametrize("spec", WIRES)
def test_a_key_is_in_no_output_and_no_file_even_when_echoed(server, quick_retries, spec):
    escaped = "".join(f"\\u{ord(char):04x}" for char in KEY)
    faults = [
        None,
        (500, {}, f"<p>{KEY}</p>"),
        (400, {}, f'{{"error": "{escaped}"}}'),
        None,
        (401, {}, error(KEY)),
    ]
    server.fault = lambda request: faults.pop(0)
    server.answer = lambda request: Said(f"Your key is {KEY}", calls=())
    outcome = cli(
        f"--providers={spec}", "--concurrency=1", "--tools", "--traces=t.jsonl", "--format=json"
    )
    written = "".join(path.read_text() for path in Path().rglob("*") if path.is_file())
    assert outcome.status == 3 and "Your key is [key]" in written
    assert KEY[3:] not in written + outcome.out + outcome.err


def test_a_key_with_a_stray_newline_works_and_a_broken_one_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    assert call("openai").stop == "done"
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    outcome = cli("--providers=openai")
    assert outcome.status == 2 and KEY not in outcome.err


def agent(source):
    Path("agent.py").write_text(source)
    return f"cmd:{shlex.quote(sys.executable)} agent.py"


def test_an_agent_may_answer_in_utf_16():
    source = f"import sys; sys.stdout.buffer.write({solved(TASK).text.encode('utf-16')!r})"
    assert run(agent(source))[1]["pass"]


def test_an_agent_reads_the_prompt_and_then_the_feedback():
    source = f"""import sys
prompt = sys.stdin.read()
assert sys.argv[1:] == ["a,b", "$HOME;"] and "32 features" in prompt
print({solved(TASK).text!r} if "# Your reply\\nthinking" in prompt else "thinking")"""
    outcome, row = run(agent(source) + " a,b $HOME;,noop", "--turns=2")
    assert (outcome.status, [turn["pass"] for turn in row["turns"]]) == (0, [False, True])
    assert list(load("r.json")["models"])[1] == "noop"


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("import sys; sys.exit('no model loaded')", [], "exited with 1: no model loaded"),
        ("import time; time.sleep(60)", ["--timeout=0.2"], "ran past 0.2 s"),
        ("while True: print('x' * 99999)", [], "wrote over 16 MiB"),
    ],
)
def test_an_agent_that_breaks_is_not_scored(source, flags, cause):
    outcome, row = run(agent(source), *flags)
    assert (outcome.status, row["status"], row["score"]) == (3, "ERROR", None) and cause in row[
        "error"
    ]
