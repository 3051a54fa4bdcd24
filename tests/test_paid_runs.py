"""Dollars, contenders with their own settings, batches, and extending a run."""

import json
from itertools import count

import pytest
from support.api_server import CACHED, INPUT, OUTPUT, ApiServer, Said, error
from support.helpers import KEY, TRACK, cli, load, save
from support.models import solved

from neurarch_bench.providers import batches
from neurarch_bench.runner import batching

TASK = TRACK.find("mlp-tabular")
ONE = (f"--only={TASK.id}", "--out=r.json")
CALL = ((INPUT - CACHED - 10) * 4 + CACHED * 0.2 + 10 * 5 + OUTPUT * 20) / 1e6  # of claude


@pytest.fixture(autouse=True)
def quick(server, monkeypatch, quick_retries):
    monkeypatch.setattr(batching, "FIRST_POLL", 0.001)
    server.answer = lambda request: solved(TASK)


def board(path="r.json"):
    return load(path)["board"][0]


def contender(label, provider="claude", **more):
    return f"--contender={json.dumps({'label': label, 'provider': provider, **more})}"


def test_a_run_is_priced_and_an_unknown_price_is_unknown(server):
    outcome = cli("--providers=claude,local:m", *ONE, "--samples=2")
    claude, local = load("r.json")["board"]
    assert (claude["cost"], claude["costPerSolve"]) == pytest.approx((2 * CALL, CALL))
    assert "cost" not in local and "unknown" in outcome.out and "$0.00 spent" in outcome.err
    assert cli("reproduce", "r.json").status == 0
    own = save("p.json", {"m": {"input": 1e4, "output": 0}})
    cli("--providers=local:m", *ONE, "--overwrite", f"--prices={own}")
    assert board()["cost"] == 1 and load("r.json")["prices"]["local:m"]["input"] == 1e4


def test_a_dry_run_estimates_the_cost(server):
    plain, unknown = cli("--providers=claude,local:m", "--dry-run", "--format=json").json()
    (half,) = cli("--providers=claude", "--dry-run", "--batch", "--format=json").json()
    expected = (plain["inputTokens"] * 4 + 12 * 5000 * 20) / 1e6
    assert (plain["cost"], 2 * half["cost"]) == pytest.approx((expected, expected), abs=1e-3)
    assert unknown["cost"] is None and server.requests == []


def test_max_cost_stops_a_run_and_resume_goes_on(server):
    words = ("--providers=claude", *ONE, "--samples=6", "--concurrency=1", "--resume")
    for _ in range(2):  # the cap is of the whole run, so a requeued job cannot pass it
        assert cli(*words, f"--max-cost={2.5 * CALL}").status == 3 and len(server.requests) == 3
    assert cli(*words, "--max-cost=1").status == 0 and len(server.requests) == 6
    assert "needs the price" in cli("--providers=local:m", "--max-cost=1").err


def test_tokens_are_absent_if_some_replies_were_not_counted(server):
    bare = {"choices": [{"message": {"content": solved(TASK).text}, "finish_reason": "stop"}]}
    turns = count()
    server.fault = lambda request: (200, {}, bare) if next(turns) % 2 else None
    outcome = cli("--providers=openai", *ONE, "--samples=4")
    assert (board()["passed"], board()["tokensPerSolve"], "cost" in board()) == (4, None, False)
    assert "2 of 4 replies came without usage" in outcome.err


def test_two_efforts_are_two_rows_in_one_run_or_in_two(server):
    server.answer = lambda r: solved(TASK) if "high" in str(r.body["output_config"]) else Said()
    for effort in ("low", "high"):
        cli("--providers=claude", ONE[0], f"--reasoning-effort={effort}", f"--out={effort}.json")
    cli(contender("a", effort="low"), contender("b", effort="high"), *ONE)
    for paths in (["low.json", "high.json"], ["r.json"]):
        (ranked,) = cli("leaderboard", *paths, "--format=json").json()["boards"]
        assert [row["passRate"] for row in ranked["rows"]] == [1, 0]
        assert "reasoningEffort high" in ranked["rows"][0]["model"]
    assert cli("compare", "a", "b", "--in", "r.json").status == 0
    assert "stands for" in cli("compare", "claude-opus-5-6", "a", "--in", "r.json").err


def test_a_file_describes_a_run_of_two_servers_and_flags_win(server):
    with ApiServer() as other:
        urls = {"new": server.base_url("local"), "old": other.base_url("local")}
        described = [{"label": k, "provider": "local:m", "baseUrl": url} for k, url in urls.items()]
        run = {"contenders": described, "only": [TASK.id], "samples": 9, "maxTokens": 99}
        assert cli(f"--config={save('run.json', run)}", "--samples=2", "--out=r.json").status == 0
        assert len(server.requests) == len(other.requests) == 2
    (ranked,) = cli("leaderboard", "r.json", "--format=json").json()["boards"]
    assert [row["model"] for row in ranked["rows"]] == ["m (new)", "m (old)"]
    assert "127.0.0.1" not in json.dumps(load("r.json"))
    assert "samples" in cli(f"--config={save('bad.json', {'sampels': 1})}").err


def test_a_gateway_takes_a_base_url_and_a_header(server):
    url = f"{server.base_url('azure')}?api-version=2026-01-01"
    flags = (f"--base-url={url}", "--key-header=api-key", "--header=X-Team: secret-team")
    assert cli("--providers=openai:mine", *ONE, *flags).status == 0
    (request,) = server.requests
    assert request.path.endswith("/chat/completions?api-version=2026-01-01")
    assert (request.headers["api-key"], "authorization" in request.headers) == (KEY, False)
    assert request.headers["x-team"] == "secret-team" not in json.dumps(load("r.json"))


def test_a_resume_that_reaches_another_model_is_refused_unless_meant(server):
    words = ("--providers=claude", *ONE, "--samples=4", "--concurrency=1", "--resume")
    cli(*words, f"--max-cost={CALL / 2}")
    server.model = "served-2"
    outcome = cli(*words)
    assert (outcome.status, board()["total"]) == (3, 1) and "--allow-model-change" in outcome.err
    outcome = cli(*words, "--allow-model-change")
    assert (outcome.status, len(server.requests)) == (0, 4) and "mixes the served" in outcome.err


def test_a_journal_keeps_its_own_token_limit(server):
    words = ("--providers=claude", *ONE, "--samples=2", "--concurrency=1")
    cli(*words, "--max-tokens=20000", f"--max-cost={CALL / 2}")
    assert cli(*words, "--resume").status == 0
    assert [request.body["max_tokens"] for request in server.requests] == [20000] * 2


def test_extending_pays_only_for_more_samples_and_for_what_was_cut_off(server):
    said = iter([Said(), Said("", "cut-off"), solved(TASK)])
    server.answer = lambda request: next(said, solved(TASK))
    words = ("--providers=claude", ONE[0], "--turns=2", "--concurrency=1")
    cli(*words, "--samples=2", "--max-tokens=500", "--out=a.json")
    cli(*words, "--extend=a.json", "--samples=3", "--out=b.json")
    assert (len(server.requests), board("b.json")["passed"]) == (4, 2)
    last = (*words, "--extend=b.json", "--max-tokens=900", "--out=c.json")
    assert cli(*last).status == cli(*last, "--resume").status == 0
    assert (len(server.requests), len(server.requests[-1].turns)) == (5, 3)
    stages = [(s["samples"], s["turnsKept"], s["turnsDropped"]) for s in load("c.json")["extends"]]
    assert stages == [(2, 3, 0), (3, 3, 1)] and cli("reproduce", "c.json").status == 0
    (ranked,) = cli("leaderboard", "a.json", "b.json", "c.json", "--format=json").json()["boards"]
    assert [row["runs"] for row in ranked["rows"]] == [["c.json"]]
    for change in ("--samples=1", "--max-tokens=100", "--reasoning-effort=low"):
        assert "cannot extend" in cli(*words, "--extend=a.json", change).err


BATCHED = pytest.mark.parametrize("spec", ["claude", "openai"])


@BATCHED
@pytest.mark.parametrize("flags", [[], ["--tools"]])
def test_a_batch_gives_the_same_run_at_half_price(server, spec, flags):
    server.answer = lambda request: solved(TASK) if len(request.user_texts) > 1 else Said()
    words = (f"--providers={spec}", ONE[0], "--samples=3", "--turns=2", *flags)
    cli(*words, "--out=live.json")
    assert cli(*words, "--out=r.json", "--batch").status == 0
    assert [len(batch["results"]) for batch in server.batches.sent] == [3, 3]
    halved = {key: pytest.approx(board("live.json")[key] / 2) for key in ("cost", "costPerSolve")}
    assert board() == board("live.json") | halved and cli("reproduce", "r.json").status == 0


@BATCHED
@pytest.mark.parametrize("step", ["create", "outcomes"])
@pytest.mark.parametrize("again", [["--batch"], []])
def test_a_batch_survives_a_kill_and_is_never_sent_twice(server, monkeypatch, spec, step, again):
    words = (f"--providers={spec}", ONE[0], "--samples=3")
    cli(*words, "--batch", "--out=another.json")  # of the same size, and so easy to take for ours
    kind = batches.AnthropicBatches if spec == "claude" else batches.OpenAiBatches
    usual = getattr(kind, step)

    def killed(*arguments):
        usual(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(kind, step, killed)
        server.answer = lambda request: Said()
        assert cli(*words, "--batch", ONE[1]).status == 130
    assert cli(*words, *again, ONE[1], "--resume").status == 0
    assert (len(server.batches.sent), len(server.requests), board()["passed"]) == (2, 6, 0)


@BATCHED
def test_a_batch_that_was_made_despite_an_error_is_found(server, spec):
    server.batches.after_create = lambda: (504, {}, error("timed out"))
    assert cli(f"--providers={spec}", *ONE, "--batch").status == 0
    assert len(server.batches.sent) == 1


@BATCHED
def test_only_the_entries_that_failed_are_sent_again(server, spec):
    faults = [(500, {}, error("oops", type="api_error"))]
    faults.append((400, {}, error("bad", type="invalid_request_error")))
    server.fault = lambda request: faults.pop() if faults else None
    assert cli(f"--providers={spec}", *ONE, "--batch", "--samples=3").status == 3
    assert [len(batch["results"]) for batch in server.batches.sent] == [3, 1]
    assert (board()["passed"], board()["errors"]) == (2, 1)


def test_a_batch_holds_only_what_max_cost_covers_at_worst(server):
    words = ("--providers=claude", *ONE, "--batch", "--samples=3", "--resume")
    assert cli(*words, "--max-cost=0.1").status == 3 and server.batches.sent == []
    assert cli(*words, "--max-cost=1.5").status == 0
    assert [len(batch["results"]) for batch in server.batches.sent] == [2, 1]


def test_a_poll_that_fails_leaves_the_batch_to_be_collected(server, monkeypatch):
    words, route = ("--providers=claude", *ONE, "--batch", "--resume"), server.batches.route
    with monkeypatch.context() as patch:
        lost = 404, {}, error("no such route")
        patch.setattr(server.batches, "route", lambda *a: lost if a[0] == "GET" else route(*a))
        assert "no such route" in cli(*words).err
    assert (cli(*words).status, len(server.batches.sent)) == (0, 1)


def test_a_change_of_model_costs_one_batch_and_no_more(server):
    cli("--providers=claude", ONE[0], "--out=a.json")
    server.model = "served-2"
    words = ("--providers=claude", *ONE, "--extend=a.json", "--samples=3", "--batch", "--resume")
    assert [cli(*words).status, cli(*words).status] == [3, 3]
    assert (cli(*words, "--allow-model-change").status, len(server.batches.sent)) == (0, 1)


def test_extended_shards_count_once(server):
    for number in (1, 2):
        words = ("--providers=claude", "--generate=2", f"--shard={number}/2")
        cli(*words, f"--out=a{number}.json")
        save(f"a{number}.json", load(f"a{number}.json") | {"generatedAt": f"202{number}"})
        cli(*words, f"--extend=a{number}.json", "--samples=2", f"--out=b{number}.json")
    (ranked,) = cli("leaderboard", ".", "--format=json").json()["boards"]
    assert ranked["rows"][0]["total"] == 4


def test_a_run_that_began_without_thinking_goes_on_without(server):
    words = ("--providers=claude:claude-opus-4-6", ONE[0])
    cli(*words, "--out=a.json")
    earlier = load("a.json")
    del earlier["settings"]["claude:claude-opus-4-6"]["thinking"]
    assert cli(*words, f"--extend={save('a.json', earlier)}", "--samples=2").status == 0
    assert ["thinking" in request.body for request in server.requests] == [True, False]


def test_a_header_s_value_is_blanked_and_a_suspended_account_is_no_refusal(server):
    server.fault = lambda request: (403, {}, error("account flagged; saw gateway-secret"))
    outcome = cli("--providers=openai", *ONE, "--header=X-Key: Bearer gateway-secret")
    assert outcome.status == 3 and "gateway-secret" not in outcome.err + str(load("r.json"))


def test_a_whole_seed_saved_with_a_point_asks_the_same_tasks():
    saved = save("run.json", {"generate": 2.0, "seed": 7.0})
    assert cli(f"--config={saved}").out == cli("--generate=2", "--seed=7").out
