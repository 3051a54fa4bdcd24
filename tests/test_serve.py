import json
import re
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ROOT, TRACK, cli, generated, load
from support.service import Client, serving

from neurarch_bench import BenchError
from neurarch_bench.rl import dataset, reward
from neurarch_bench.serve import episodes, routes

TASKS = list(generated(24))


@pytest.fixture(scope="module", params=[0, 2], ids=["alone", "with workers"])
def port(request):
    with serving(workers=request.param) as number:
        yield number


@pytest.fixture
def client(port):
    return Client(port)


def grade_with(monkeypatch, answer):
    monkeypatch.setitem(routes.GRADING, routes.GRADE, routes.Route("POST", answer))


def raw(port, data):
    """Everything that the server says before it hangs up."""
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()


def test_a_listed_task_is_graded_by_its_index_or_its_id(client):
    status, listed = client.get("/tasks?count=24&seed=7")
    assert status == 200 and [entry["id"] for entry in listed] == [task.id for task in TASKS]
    for entry, task in zip(listed, TASKS):
        assert all(line in entry["observation"] for line in entry["constraints"]["requirements"])
        address = {"seed": 7, "count": 24, "index": entry["index"]}
        _, answer = client.post("/grade", {**address, "actions": task.reference})
        assert (answer["pass"], answer["reward"], answer["blockers"]) == (True, 1.0, [])
        assert answer["applied"] == len(task.reference) and answer["params"] > 0
        assert client.post("/grade", {"taskId": task.id, "actions": task.reference})[1] == answer


def test_splits_and_the_names_of_constraints(client):
    curated = {entry["id"]: entry for entry in client.get("/tasks?split=curated")[1]}
    assert len(curated) == 12 and curated["e2:scale-under-budget"]["constraints"]["maxParams"] > 0
    assert all("@" in entry["id"] for entry in client.get("/tasks?split=hard&count=3")[1])
    (entry,) = client.get("/tasks?count=1&messages=true&prompt=short")[1]
    assert [message["role"] for message in entry["messages"]] == ["system", "user"]


def test_levels_and_families_are_chosen_as_by_the_flags(client):
    for query in ("level=5", "families=cnn,mlp"):
        ids = [t["taskId"] for t in cli("tasks", "--json", "--generate=3", f"--{query}").lines()]
        assert [entry["taskId"] for entry in client.get(f"/tasks?count=3&{query}")[1]] == ids


def test_options_in_the_wrong_place_are_not_lost_in_silence(client):
    config = {"model_type": "gpt2", "batch": 8}
    assert "batch went unread" in client.post("/api/v1/check", config)[1]["notes"][-1]
    batch = {"track": "intuition", "items": [{"taskId": "test/0", "reply": ""}]}
    assert client.post("/grade/batch", batch)[1]["results"][0]["reward"] == 0


def test_faults_are_told_apart(client):
    plan = [{"type": "delete_component", "name": "nobody"}]
    _, answer = client.post("/grade", {"taskId": "fix-broken-attention", "actions": plan})
    assert (answer["pass"], answer["applied"], answer["params"]) == (False, 0, None)
    assert "nobody" in answer["applyErrors"][0] and answer["blockers"]


def test_one_bad_item_does_not_lose_a_batch(client):
    good = f"Here:\n```json\n{TRACK.policies()['reference'](TASKS[0], 0)}\n```"
    items = [{"taskId": TASKS[0].id, "reply": reply} for reply in (good, "no idea")]
    status, answer = client.post("/grade/batch", {"items": [*items, {"taskId": "x"}, 5]})
    assert status == 200 and [r.get("reward") for r in answer["results"]] == [1.0, 0.0, None, None]
    assert "unknown task id" in answer["results"][2]["error"]


def test_check_gives_what_the_command_gives(client):
    for name, options in (("broken_cnn.json", {}), ("llama-3-8b.json", {"batch": 8})):
        path = ROOT / "examples" / name
        expected = cli("check", path, "--json", *(f"--{k}={v}" for k, v in options.items())).json()
        body = {"graph": load(path), **options} if options else load(path)
        assert client.post("/api/v1/check", body) == (200, expected)


def test_an_episode_repairs_and_closes(client):
    task = TASKS[0]
    broken, mend = TRACK.slip(task)
    _, opened = client.post("/episode/start", {"taskId": task.id, "maxTurns": 4})
    assert (opened["turn"], opened["maxTurns"], opened["spec"]) == (0, 4, task.spec)
    key = {"episodeId": opened["episodeId"]}
    _, first = client.post("/episode/step", {**key, "reply": broken})
    assert not first["done"] and first["observation"] in first["feedback"]
    _, second = client.post("/episode/step", {**key, **json.loads(mend)})
    assert (second["pass"], second["done"], second["turn"]) == (True, True, 2)
    assert first["gain"] + second["gain"] == pytest.approx(1)
    assert client.post("/episode/step", {**key, "actions": []})[0] == 404


def test_no_answer_holds_a_reference(client):
    address = {"taskId": "mlp-tabular"}
    opened = client.post("/episode/start", address)[1]
    step = client.post("/episode/step", {"episodeId": opened["episodeId"], "actions": []})
    said = json.dumps([client.get("/tasks?split=curated&messages=1"), opened, step])
    assert '"reference"' not in said
    assert json.dumps(TRACK.find("mlp-tabular").reference[0]) not in said.replace('\\"', '"')


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/grades", None, 404, "did you mean /grade?"),
        ("GET", "/grade", None, 405, "use POST"),
        ("DELETE", "/health", None, 405, "use GET"),
        ("GET", "/tasks?count=many", None, 400, "count is"),
        ("GET", "/tasks?count=99999", None, 400, "at most 10,000"),
        ("GET", "/tasks?split=cor", None, 400, "did you mean core?"),
        ("POST", "/grade", b"", 400, "empty"),
        ("POST", "/grade", b"{'a': 1}", 400, "line 1, column 2"),
        ("POST", "/grade", b"\xff\xff\xff", 400, "not UTF-8"),
        ("POST", "/grade", b"[" * 100_000, 400, "nested"),
        ("POST", "/grade", [], 400, "must be a JSON object"),
        ("POST", "/grade", {"actions": []}, 400, "name a task"),
        ("POST", "/grade", {"taskId": "mlp/7/0"}, 400, "give one of"),
        ("POST", "/grade", {"count": 3, "index": 3, "actions": []}, 400, "ends at 2"),
        ("POST", "/grade", {"taskId": "mlp/7/0", "action": []}, 400, "did you mean actions?"),
        ("POST", "/grade", {"taskId": "mlp/7/0", "index": 3, "actions": []}, 400, "index names"),
        ("POST", "//grade/", {"taskId": "mlp/7/0", "prompt": "x"}, 400, "unknown prompt"),
        ("POST", "/api/v1/check?batch=8", {"components": []}, 400, "in the body"),
        ("POST", "/api/v1/check", {"components": 3}, 400, "components"),
        ("POST", "/api/v1/check", {"graph": {}, "gpu": "h1000"}, 400, "gpu is"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_named_and_the_connection_lives(client, method, path, body, status, words):
    got, answer = client.send(method, path, body)
    assert got == status and words in answer["error"]
    held = client.connection.sock
    assert client.get("/health")[1]["ok"] and client.connection.sock is held


def test_chunks_and_windows_encodings_are_read(client):
    text = json.dumps({"taskId": TASKS[0].id, "actions": TASKS[0].reference})
    for body in (iter([text[:9].encode(), text[9:].encode()]), text.encode("utf-16")):
        assert client.post("/grade", body)[1]["pass"]


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"nonsense\r\n", 400),
        (b"GET /health HTTP/2.0\r\n", 400),
        (b"GET /health HTTP/1.1\r\nHost : x\r\n", 400),
        (b"GET /health HTTP/1.1\r\nA: b\r\n folded\r\n", 400),
        (b"GET /health HTTP/1.1\r\n" + b"A: b\r\n" * 20_000, 431),
        (b"GET /" + b"x" * 70_000, 431),
        (b"GET /health HTTP/1.1\r\nA: b", 408),
        (b"POST /grade HTTP/1.1\r\nContent-Length: 1\r\ncontent-length: 2\r\n", 400),
        (b"POST /grade HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n", 400),
        (b"BREW /grade HTTP/1.1\r\n", 501),
        (b"POST /grade HTTP/1.1\r\nContent-Length: -1\r\n", 400),
        (b"POST /grade HTTP/1.1\r\nContent-Length: 1001\r\n", 413),
        (b"POST /grade HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1001\r\n", 413),
        (b"POST /grade HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffff", 413),
        (b"POST /grade HTTP/1.1\r\nContent-Length: 5\r\n", 408),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_broken_request_gets_json_and_is_hung_up_on(head, status):
    with serving(body_bytes=1000, request_seconds=0.2) as port:
        top, _, body = raw(port, head + b"\r\n").partition(b"\r\n\r\n")
    assert top.startswith(b"HTTP/1.1 %d" % status) and json.loads(body)["error"]


def test_requests_sent_together_are_answered_in_order(port):
    body = b'{"taskId": "mlp/7/0", "actions": []}'
    said = raw(
        port,
        b"HEAD /health HTTP/1.1\r\n\r\n"
        b"POST /grade HTTP/1.1\nEXPECT: 100-continue\ncontent-length:%d\n\n%s\r\n"
        b"GET /nowhere HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"
        b"GET /health HTTP/1.0\r\n\r\n" % (len(body), body),
    )
    assert re.findall(rb"HTTP/1.1 (\d+)", said) == [b"200", b"100", b"200", b"404", b"200"]
    assert said.count(b'"openEpisodes"') == 1 and b'"mlp/7/0"' in said


PIECES = [b"Content-Length:", b"Transfer-Encoding: chunked", b"\r\n", b"\n", b"2", b" ", b"\xb2"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=14))
def test_any_bytes_are_refused_in_good_order(port, pieces):
    request = b"POST /grade HTTP/1.1\r\n" + b"".join(pieces) + b"\r\n\r\n2\r\nab\r\n0\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().startswith((b"HTTP/1.1 400", b"HTTP/1.1 413"))


def test_a_line_end_after_a_body_starts_no_request():
    with serving(request_seconds=0.05, idle_seconds=0.3) as port:
        assert raw(port, b"GET /health HTTP/1.1\r\n\r\n\r\n").count(b"HTTP/1.1") == 1


def test_a_refused_head_request_gets_no_body():
    with serving("token") as port:
        said = raw(port, b"HEAD /tasks HTTP/1.1\r\n\r\n")
    assert said.startswith(b"HTTP/1.1 401") and said.endswith(b"\r\n\r\n")


def test_past_the_limit_on_connections_no_request_is_cut_short(monkeypatch):
    entered, release = threading.Semaphore(0), threading.Event()
    grade_with(monkeypatch, lambda body: entered.release() or release.wait(30))
    with serving(connections=1) as port, ThreadPoolExecutor(1) as pool:
        call = pool.submit(Client(port).post, "/grade", {})
        assert entered.acquire(timeout=30) and Client(port).get("/health")[0] == 503
        release.set()
        assert call.result() == (200, True)


def test_other_routes_are_answered_while_one_is_busy(monkeypatch):
    entered, release = threading.Semaphore(0), threading.Event()
    grade_with(monkeypatch, lambda body: entered.release() or release.wait(30))
    with serving() as port, ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(Client(port).post, "/grade", {}) for _ in range(4)]
        assert entered.acquire(timeout=30) and entered.acquire(timeout=30)
        assert Client(port).get("/health")[0] == 200
        assert Client(port).get("/tasks?count=1")[0] == 200
        assert not any(call.done() for call in calls)
        release.set()
        assert [call.result() for call in calls] == [(200, True)] * 4


def test_a_bug_costs_one_request(monkeypatch):
    grade_with(monkeypatch, lambda body: body["n"] or sys.exit())
    with serving() as port:
        client = Client(port)
        assert [client.post("/grade", {"n": n})[0] for n in (0, 0, 0, 1)] == [500, 500, 500, 200]


def test_stalled_clients_make_room_for_others():
    with serving(connections=4) as port:
        stalled = [socket.create_connection(("127.0.0.1", port), timeout=10) for _ in range(8)]
        assert Client(port).get("/health")[0] == 200
        assert stalled[0].recv(1) == b""
        for connection in stalled:
            connection.close()


def test_episodes_are_limited_and_expire(monkeypatch):
    with serving(episodes=2) as port:
        client, start = Client(port), ("/episode/start", {"taskId": "mlp/7/0"})
        answers = [client.post(*start) for _ in range(3)]
        assert [status for status, _ in answers] == [200, 200, 429]
        monkeypatch.setattr(episodes, "MAX_HELD_CHARS", 10)
        step = {"episodeId": answers[0][1]["episodeId"], "reply": "x" * 11}
        assert client.post("/episode/step", step)[0] == 429
        monkeypatch.setattr(episodes, "IDLE_SECONDS", -1)
        assert client.post(*start)[0] == 200


def test_a_token_guards_all_but_health():
    with serving("open sesame") as port:
        tried = [Client(port, t).get("/tasks?count=1")[0] for t in (None, "open", "open sesame")]
        assert tried == [401, 401, 200] and Client(port).get("/health")[0] == 200


def test_it_will_not_start_unguarded_or_on_a_taken_port(port, monkeypatch):
    monkeypatch.delenv("NEURARCH_BENCH_TOKEN", raising=False)
    assert "set NEURARCH_BENCH_TOKEN" in cli("serve", "--host=0.0.0.0", "--port=0").err
    assert f"port {port}" in cli("serve", f"--port={port}").err
    monkeypatch.setenv("NEURARCH_BENCH_TOKEN", " ")
    assert "empty" in cli("serve", "--port=0").err


def test_many_clients_get_their_own_grades(port):
    def work(task):
        client = Client(port)
        for reply in (*TRACK.slip(task), TRACK.policies()["reference"](task, 0)):
            _, answer = client.post("/grade", {"taskId": task.id, "reply": reply})
            assert (answer["taskId"], answer["reward"]) == (task.id, reward(task.id, reply).value)

    with ThreadPoolExecutor(24) as pool:
        list(pool.map(work, TASKS))


def test_a_seed_that_would_have_no_effect_is_refused_as_it_is_in_python(client):
    status, answer = client.get("/tasks?track=intuition&seed=7")
    with pytest.raises(BenchError, match="seed") as refused:
        dataset(track="intuition", seed=7)
    assert (status, answer["error"]) == (400, str(refused.value))
