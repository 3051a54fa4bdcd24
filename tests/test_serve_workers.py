"""`serve` with its worker processes, from the command line."""

import contextlib
import multiprocessing
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.helpers import COMMAND, ROOT, child_environment
from support.service import Client

from neurarch_bench.serve import workers
from neurarch_bench.serve.server import RequestLimits, Server

# A plugin by which the task "die" kills a worker, and "wait" holds one until the file "go" exists.
STAGED = """
import multiprocessing, os, pathlib, time
from neurarch_bench.rl import scoring

print("a plugin may print")
find = scoring._scorer

def staged(task_id, track):
    if task_id == "die" and multiprocessing.parent_process():
        os._exit(1)
    if task_id == "wait":
        pathlib.Path("waiting").touch()
        while not os.path.exists("go"):
            time.sleep(0.01)
    return find(task_id if "/" in task_id else "mlp/7/0", track)

scoring._scorer = staged
"""
FAMILY = ROOT / "examples" / "forecaster_family.py"


@contextlib.contextmanager
def served(*words, stop=subprocess.Popen.kill):
    """Yields the port, and a list that ends up holding the log."""
    command = [*COMMAND, "serve", "--port=0", *words]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=child_environment(), **pipes) as server:
        log = []
        try:
            yield int(re.search(r":(\d+);", server.stderr.readline())[1]), log
        finally:
            stop(server)
        # The log ends only once every worker, which shares it, has left too.
        log += server.communicate(timeout=60)[1].splitlines()


def staged(count, **more):
    Path("staged.py").write_text(FAMILY.read_text() + STAGED)
    return served(f"--workers={count}", "--plugin=staged.py", **more)


def item(task_id):
    return {"taskId": task_id, "actions": []}


@pytest.mark.full
def test_workers_know_the_private_seed_and_the_plugins():
    Path("seed.txt").write_text("correct-horse-battery-staple")
    lab = ("--seed-file=seed.txt", f"--plugin={FAMILY}")
    listed = subprocess.check_output(
        [*COMMAND, "tasks", *lab, "--generate=1"], env=child_environment(), text=True
    )
    task_id = re.search(r"forecaster/private-\w+/0", listed)[0]
    answers = []
    for count in (0, 2):
        with served(f"--workers={count}", *lab) as (port, log):
            answers += [Client(port).post("/grade", item(task_id)) for _ in range(2)]
        assert log == []
    assert answers[0][0] == 200 and answers == answers[:1] * 4


@pytest.mark.parametrize("in_file", [True, False])
@pytest.mark.full
def test_the_private_seed_is_the_default(in_file, monkeypatch):
    Path("seed.txt").write_text(secret := "correct-horse-battery-staple")
    flags = ["--seed-file=seed.txt"] * in_file
    if not in_file:
        monkeypatch.setenv("NEURARCH_BENCH_SEED", secret)
    with served("--workers=1", *flags) as (port, _):
        client = Client(port)
        ((listed,), (public,)) = (client.get(f"/tasks?count=1{q}")[1] for q in ("", "&seed=0"))
        assert "/private-" in listed["id"] and public["id"].endswith("/0/0")
        assert client.post("/grade", {"index": 0, "actions": []})[1]["taskId"] == listed["id"]
    call = '{"id": 1, "method": "tools/call", "params": {"name": "generate_tasks"}}'
    assert listed["id"] in subprocess.check_output(
        [*COMMAND, "mcp", *flags], input=call, env=child_environment(), text=True
    )


@pytest.mark.skipif(os.name == "nt", reason="there, a process cannot answer SIGTERM")
def test_sigterm_ends_a_busy_worker():
    with ThreadPoolExecutor(1) as pool:
        try:
            with staged(1, stop=subprocess.Popen.terminate) as (port, log):
                call = pool.submit(Client(port).post, "/grade", item("wait"))
                while not (Path("waiting").exists() or call.done()):
                    time.sleep(0.01)
        finally:
            Path("go").touch()
    assert log == [] and isinstance(call.exception(), ConnectionError)


def test_a_worker_that_dies_costs_no_grade():
    with staged(2) as (port, log):
        client = Client(port)
        expected = client.post("/grade", item("mlp/7/0"))
        assert [client.post("/grade", item("die")) for _ in range(6)] == [expected] * 6
        assert client.post("/grade/batch", [item("die")]) == (200, {"results": [expected[1]]})
    assert expected[0] == 200
    assert set(log) == {"warning: a worker stopped; the server now grades alone"}
    assert len(log) == 1


def test_batches_leave_a_worker_for_single_grades():
    with staged(2) as (port, _), ThreadPoolExecutor(3) as pool:
        try:
            calls = [pool.submit(Client(port).post, "/grade/batch", [item("wait")]) for _ in "abc"]
            while not (Path("waiting").exists() or calls[0].done()):
                time.sleep(0.01)
            assert [Client(port).post("/grade", item("mlp/7/0"))[0] for _ in range(5)] == [200] * 5
            assert not any(call.done() for call in calls)
        finally:
            Path("go").touch()
        assert [call.result()[0] for call in calls] == [200] * 3


def test_closing_the_server_ends_its_workers(capfd):
    with Server("127.0.0.1", 0, None, RequestLimits(), workers=2):
        assert len(multiprocessing.active_children()) == 2
    assert multiprocessing.active_children() == []
    assert capfd.readouterr().err == ""


def test_the_usual_count_follows_the_cores(monkeypatch):
    for cores, count in ((1, 0), (2, 2), (96, 8)):
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        assert workers.usual_count() == count
