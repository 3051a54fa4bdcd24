import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from functools import partial
from pathlib import Path

import pytest
from support.api_server import FAULTS, Said, error
from support.helpers import (
    COMMAND,
    TRACK,
    child_environment,
    cli,
    curated,
    generated,
    load,
    save,
    update,
    without_times,
)
from support.models import knows, middling, solved

from neurarch_bench.providers.base import Reply, Transient
from neurarch_bench.runner import spread
from neurarch_bench.runner.episode import Mode
from neurarch_bench.runner.keyless import run_policies
from neurarch_bench.runner.retry import Caller, RateLimitGate
from neurarch_bench.tracks.base import Split

SPLIT = ["--generate=30", "--seed=7", "--tier=core"]
TASKS = list(generated(30, tiers=("core",)))


@pytest.fixture
def model(server):
    server.answer = middling(TASKS)
    return server


def result(*flags, out="r.json", status=0):
    outcome = cli(*SPLIT, f"--out={out}", *flags)
    assert outcome.status == status, outcome.err
    return without_times(load(out))


@pytest.mark.full
def test_a_server_that_fails_a_third_of_the_calls_changes_nothing(model, quick_retries):
    flags = ["--providers=claude,gemini,openai", "--turns=2", "--timeout=2"]
    clean = result(*flags, out="clean.json")
    calls, turn = len(model.requests), itertools.count()
    faults = itertools.cycle(FAULTS)
    model.fault = lambda request: next(faults) if next(turn) % 3 == 0 else None
    assert result(*flags, "--retries=30") == clean
    assert len(model.requests) >= 2.45 * calls and 0 < clean["board"][0]["passed"] < 30


def test_a_bad_key_stops_that_contender_at_once_and_no_other(model, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", "sk-wrong-key")
    outcome = cli(*SPLIT, "--providers=grok,groq", "--out=r.json")
    grok, groq = load("r.json")["board"]
    assert outcome.status == 3 and "check XAI_API_KEY" in outcome.err
    assert (grok["total"], grok["errors"], grok["avgScore"], groq["total"]) == (0, 30, None, 30)
    assert sum(request.vendor == "grok" for request in model.requests) <= 8
    assert cli("reproduce", "r.json").status == 0


def test_a_server_that_is_down_or_always_fails_stops_the_contender(model, quick_retries):
    outcome = cli(*SPLIT, "--providers=local:m", "--base-url=http://127.0.0.1:1")
    assert outcome.status == 3 and "that the server is up" in outcome.err
    model.fault = lambda request: (400, {}, error("unknown field"))
    outcome = cli(*SPLIT, "--providers=groq", "--concurrency=1")
    assert "12 calls in a row failed" in outcome.err and len(model.requests) == 12


def test_outgrowing_the_context_is_a_failure_but_a_prompt_that_never_fits_is_not(model):
    flags, full = ["--providers=groq", "--turns=2"], (400, {}, error("maximum context length is 9"))
    (single,) = result("--providers=groq", out="single.json")["board"]
    model.fault = lambda request: full if len(request.body["messages"]) > 2 else None
    (entry,) = result(*flags)["board"]
    assert (entry["passed"], entry["total"]) == (single["passed"], 30)
    assert entry["failureCategories"] == {"cut-off": 30 - single["passed"]}
    model.fault = lambda request: full
    assert result(*flags, out="never.json", status=3)["board"][0]["errors"] == 30


def test_a_rate_that_errors_have_lifted_is_flagged(model):
    result("--providers=groq", "--turns=2", out="clean.json")
    model.fault = lambda r: (400, {}, error("no")) if len(r.body["messages"]) > 2 else None
    assert "likely too high" in cli(*SPLIT, "--providers=groq", "--turns=2", "--out=r.json").err
    compared = cli("compare", "r.json", "clean.json")
    assert compared.status == 3 and "r.json is incomplete" in compared.err


def test_empty_replies_and_equal_prompt_sizes_are_flagged(model):
    model.answer = lambda request: Said("")
    warned = cli(*SPLIT, "--providers=groq").err
    assert "30 of 30 replies are empty" in warned and "may be cutting them" in warned


def test_errors_stand_beside_the_score_and_resume_redoes_only_them(model, quick_retries):
    clean, task_of = result("--providers=claude", out="clean.json"), knows(TASKS)
    model.fault = lambda request: "529" if task_of(request) in TASKS[:2] else None
    (entry,) = result("--providers=claude", "--retries=1", status=3)["board"]
    assert (entry["total"], entry["errors"]) == (28, 2)
    model.fault, model.requests[:] = lambda request: None, []
    assert result("--providers=claude", "--resume") == clean
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("--max-tokens=5", "settings was"),
        ("--seed=8", "promptHash was"),
        ("--turns=2", "mode was"),
        ("--providers=groq", "models was"),
    ],
)
@pytest.mark.parametrize("out", [[], ["--out=r.json"]])
def test_resume_refuses_another_experiment(server, change, named, out):
    words = ["--providers=claude", "--generate=2", *out]
    assert cli(*words).status == 0
    outcome = cli(*words, change, "--resume")
    assert outcome.status == 2 and named in outcome.err and len(server.requests) == 2


def test_without_out_nothing_paid_for_is_lost_and_a_torn_line_is_redone(model):
    first = cli(*SPLIT, "--providers=claude")
    (journal,) = Path(".neurarch-bench").glob("*.journal.jsonl")
    (saved,) = Path(".neurarch-bench").glob("*.json")
    assert cli("reproduce", saved).status == 0
    journal.write_bytes(journal.read_bytes()[:-40])
    for _ in range(2):
        assert cli(*SPLIT, "--providers=claude", "--resume").out == first.out
        assert len(model.requests) == 31


def test_a_new_out_takes_over_a_run_that_was_cut_short_but_not_one_that_ended(model):
    cli(*SPLIT, "--providers=claude")
    clean = result("--providers=claude", "--resume", out="after-the-end.json")
    assert len(model.requests) == 60
    (saved,) = Path(".neurarch-bench").glob("*.json")
    saved.unlink()
    assert result("--providers=claude", "--resume", out="taken-over.json") == clean
    assert len(model.requests) == 60
    result("--providers=claude", "--resume", out="not-twice.json")
    assert len(model.requests) == 90


@pytest.mark.parametrize("flags", [["--out=notes.txt"], ["--out=r.json", "--traces=notes.txt"]])
def test_resume_replaces_no_file_but_the_runs_own(server, flags):
    words = ["--providers=claude", "--generate=2"]
    cli(*words)
    (journal,) = Path(".neurarch-bench").glob("*.journal.jsonl")
    Path("notes.txt").write_text("precious")
    for resume in ("--resume", f"--resume={journal}"):
        outcome = cli(*words, *flags, resume)
        assert outcome.status == 2 and "notes.txt exists" in outcome.err
    assert Path("notes.txt").read_text() == "precious"
    for _ in range(2):
        assert cli(*words, "--out=own.json", f"--resume={journal}").status == 0
    assert len(server.requests) == 2


def test_a_journal_saved_as_utf_16_is_refused_with_the_cause(server):
    Path("r.json.journal.jsonl").write_text('{"journal": {}}\n', encoding="utf-16")
    assert "is not UTF-8" in cli("--providers=claude", "--out=r.json", "--resume").err


def test_nothing_is_called_before_the_output_is_known_to_be_writable(server):
    assert cli("--providers=claude", "--out=no/r.json").status == 2
    Path("r.json.journal.jsonl").write_text('{"journal": {}}\n')
    assert "pass --resume" in cli("--providers=claude", "--out=r.json").err
    (line,) = cli(
        "--providers=claude", "--dry-run", "--samples=2", "--turns=3", "--format=json"
    ).json()
    assert (line["calls"], line["maxCalls"]) == (24, 72) and 50_000 < line["inputTokens"] < 200_000
    assert server.requests == []


@pytest.mark.full
def test_killed_at_twenty_moments_and_resumed(server):
    tasks, flags = (
        generated(100, tiers=("core",)),
        ["--providers=claude", "--generate=100", "--turns=2", "--concurrency=4"],
    )
    server.answer = quick = middling(tasks)
    clean = result(*flags, out="clean.json")
    needed, rng = len(server.requests), random.Random(0)
    server.requests.clear()
    server.answer = lambda request: time.sleep(0.01) or quick(request)
    for _ in range(20):
        target = len(server.requests) + rng.randint(1, 6)
        command = [*COMMAND, *SPLIT, *flags, "--out=r.json", "--resume"]
        with subprocess.Popen(
            command, env=child_environment(), stderr=subprocess.DEVNULL
        ) as process:
            while len(server.requests) < target and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.random() * 0.012)
            process.kill()
    assert result(*flags, "--resume") == clean
    assert needed <= len(server.requests) <= needed + 20 * 4


def test_ctrl_c_does_not_wait_for_calls_and_says_how_to_go_on(server):
    server.fault = lambda request: "endless"
    with subprocess.Popen(
        [*COMMAND, "--providers=claude"], env=child_environment(), stderr=subprocess.PIPE, text=True
    ) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        err = process.stderr.read()
    assert process.returncode == 130 and "--resume" in err and "Traceback" not in err


@pytest.mark.full
def test_models_of_one_vendor_share_its_concurrency(server):
    together, lock, active, peak = threading.Barrier(3, timeout=20), threading.Lock(), set(), []

    def answer(request):
        with lock:
            active.add(id(request))
            peak.append(len(active))
        together.wait()
        with lock:
            active.remove(id(request))
        return Said()

    server.answer = answer
    board = cli("--providers=claude:a,claude:b", "--concurrency=3", "--format=json").json()["board"]
    assert [entry["provider"] for entry in board] == ["claude:a", "claude:b"] and max(peak) == 3
    assert {request.body["model"] for request in server.requests} == {"a", "b"}


def test_a_429_holds_back_every_call_for_the_servers_delay(quick_retries):
    class LimitedOnce:
        seen = []

        def complete(self, conversation, tools):
            self.seen.append(time.monotonic())
            if len(self.seen) == 1:
                raise Transient("slow down", 429, delay=0.05)
            return Reply("ok")

    gate, closures = RateLimitGate(), []
    gate.close_for = closures.append
    assert Caller(LimitedOnce(), gate, 1, print)([], ()).text == "ok"
    assert closures == [0.05] and LimitedOnce.seen[1] - LimitedOnce.seen[0] >= 0.05
    before, gate = time.monotonic(), RateLimitGate()
    gate.close_for(0.05)
    Caller(LimitedOnce(), gate, 1, print)([], ())
    assert LimitedOnce.seen[2] - before >= 0.05


@pytest.mark.full
def test_shards_merge_to_the_whole(model):
    flags = ["--providers=claude,noop", "--samples=2", "--turns=2"]
    whole = result(*flags)
    for number in range(1, 5):
        result(*flags, f"--shard={number}/4", out=f"s{number}.json")
    assert cli("reproduce", "s2.json").status == 0
    assert (
        without_times(
            cli("merge", "s3.json", "s1.json", "s4.json", "s2.json", "--format=json").json()
        )
        == whole
    )
    assert "no file is given for 3 and 4" in cli("merge", "s1.json", "s2.json").err
    result("--providers=noop", "--shard=3/4", out="other.json")
    assert "differ in mode" in cli("merge", "s1.json", "other.json").err


def test_a_shard_whose_prompts_have_changed_is_not_merged():
    for number in (1, 2):
        cli(*SPLIT, f"--shard={number}/2", f"--out=s{number}.json")
    shard = load("s2.json")
    shard["tasks"][0]["spec"] += " Or do nothing."
    outcome = cli("merge", "s1.json", save("s2.json", shard))
    assert outcome.status == 2 and "s2.json" in outcome.err and "edited" in outcome.err


def test_pass_at_k(server):
    task, turn = TRACK.find("autoencoder"), itertools.count()
    server.answer = lambda request: solved(task) if next(turn) == 0 else Said()
    (entry,) = cli("--providers=groq", "--only=autoencoder", "--samples=4", "--format=json").json()[
        "board"
    ]
    assert entry["passAtK"] == {"1": 0.25, "2": 0.5, "4": 1.0}


def test_later_edits_apply_to_the_current_graph(server):
    plans = [
        [update("block2_attn", numHeads=7), update("head", outFeatures=3)],
        [update("block2_attn", numHeads=4)],
        [update("head", outFeatures=2)],
    ]
    server.answer = lambda request: Said(
        json.dumps({"actions": plans[len(request.user_texts) - 1]})
    )
    (row,) = cli(
        "--providers=claude", "--only=fix-broken-attention", "--turns=5", "--format=json"
    ).json()["rows"]
    assert [turn["failureCategories"][:1] for turn in row["turns"]] == [
        ["does-not-run"],
        ["wrong-output"],
        [],
    ]
    feedback = server.requests[1].user_texts[1]
    assert "numHeads is 7" in feedback and '"numHeads": 7' in feedback.split("# Current graph")[1]


def test_amplify_tells_feedback_from_luck(server):
    tasks = curated()
    task_of = knows(tasks)

    def answer(request):  # three at once, six after feedback; the rest get worse
        position, turn = tasks.index(task := task_of(request)), len(request.user_texts)
        if position < 3 or (position < 9 and turn == 2):
            return solved(task)
        return Said() if turn == 1 else Said("I give up.")

    server.answer = answer
    out = cli("amplify", "--providers=claude", "--control", "--out=r.json").out
    (overall,) = (line.split() for line in out.splitlines() if " all " in line)
    assert overall[2:] == ["12", "25.0%", "75.0%", "75.0%", "25.0%"]
    assert out.count("+50.0 points (95% interval +13.4 to +72.3)") == 2 and "3 of 12" in out
    assert len(server.requests) == 3 + 6 * 2 + 3 * 3 + 9 * 2
    assert cli("reproduce", "r.json").status == 0


def test_a_call_that_keeps_missing_its_deadline_is_not_paid_for_ten_times(server, quick_retries):
    server.fault = lambda request: "endless"
    outcome = cli("--providers=claude", "--only=autoencoder", "--timeout=0.3")
    assert (outcome.status, len(server.requests)) == (3, 4) and "see --timeout" in outcome.err


def test_rows_do_not_depend_on_the_cores(monkeypatch):
    monkeypatch.setattr(spread, "cores", lambda: 3)
    monkeypatch.setattr(spread, "TASKS_IN_A_JOB", 7)
    split, mode, names = Split(generate=30, seed="7"), Mode(samples=2), ["reference", "noop"]
    alone = run_policies(TRACK, TRACK.select(split), mode, names)
    assert spread.run_spread(split, mode, names) == alone
    monkeypatch.setattr("neurarch_bench.common.processes._start_worker", os._exit)
    monkeypatch.setattr(spread, "process_pool", partial(spread.process_pool, set_up=1))
    assert spread.run_spread(split, mode, names) == alone
