"""The trained track with real workers."""

import threading

import pytest
from support.helpers import ROOT, apart, cli, load, without_times

from neurarch_bench.common.errors import NoVerdict
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.trained import workers
from neurarch_bench.tracks.trained.runs import TrainingJob
from neurarch_bench.tracks.trained.screening import screen_graph

TASK = load_track("trained").find("e2:letters")
(QUICK,) = screen_graph(TASK, TASK.start).jobs(TASK, [0])


def job(line):
    return TrainingJob("letters", "letters", f"{line}\n{QUICK.source}", 0)


@pytest.fixture(scope="module")
def pool():
    return workers.WorkerPool(1)


def test_two_runs_give_the_same_losses_on_a_generated_rule():
    words = ("--track=trained", "--only=e2:table/7/1", "--providers=reference,noop")
    for name, count in (("a", "1"), ("b", "2")):
        assert apart(*words, f"--out={name}.json", NEURARCH_BENCH_TRAINERS=count).returncode == 0
    first, second = (without_times(load(f"{name}.json")) for name in "ab")
    assert first == second
    reference, noop = first["rows"]
    assert (reference["status"], noop["score"]) == ("PASS", 0) and reference["score"] > 30


def test_checked_in_losses_retrain_within_the_tolerance():
    result = load(ROOT / "results" / "edition-2" / "trained.json")
    track = load_track("trained")
    rows = [r for r in result["rows"] if r["taskId"] in (TASK.id, "e2:claims")]
    for row in rows[:2]:
        (turn,) = row["turns"]
        assert track.measure_again(track.find(row["taskId"]), turn["reply"], turn["facts"]) == []
    assert len(rows) >= 2 and cli("reproduce", ROOT / "results/edition-2/trained.json").status == 0


def test_a_killed_worker_is_replaced_and_its_job_is_redone(pool):
    expected = pool.train(QUICK)
    threading.Timer(0.05, pool._idle.queue[0]._process.kill).start()
    assert pool.train(QUICK) == expected


def test_a_diverged_run_is_a_result(pool):
    overflow = "\nModel.forward = lambda self, x, usual=Model.forward: usual(self, x) / 0"
    assert pool.train(QUICK._replace(source=QUICK.source + overflow)).diverged


def test_memory_is_capped(pool):
    with pytest.raises(NoVerdict, match="MemoryError"):
        pool.train(job(f"bytearray({workers.MAX_BYTES})"))


def test_time_is_capped(pool, monkeypatch):
    monkeypatch.setattr(workers, "MAX_SECONDS", 0.5)
    with pytest.raises(NoVerdict, match="ran past"):
        pool.train(job("import time; time.sleep(60)"))
