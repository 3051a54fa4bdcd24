"""No file is ever lost: the one rule for writing, locks, signals and full disks."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.helpers import COMMAND, ROOT, child_environment, cli, generated, load, save

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and locks")

CAT = ["--providers=cmd:cat", "--generate=2"]
GRAPH = ROOT / "examples" / "broken_cnn.json"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*words):
    """Run a command that must exit 2 and change no file, and return its message."""
    before = contents()
    outcome = cli(*words)
    assert outcome.status == 2, outcome.err
    assert contents() == before
    return outcome.err


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_waiting_run():
    """Start a run whose agent says its process id, and then waits for a file named go."""
    Path("agent.sh").write_text("echo $$ >> pids; until [ -e go ]; do sleep 0.05; done; echo {}")
    words = ["--providers=cmd:sh agent.sh", "--generate=2", "--out=r.json", "--resume"]
    run = subprocess.Popen(
        [*COMMAND, *words],
        env=child_environment(),
        stderr=subprocess.DEVNULL,
        # Tests that run under nohup would hand its ignored SIGHUP to the run.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_for(lambda: Path("pids").exists() and len(agents()) == 2)
    return run, words


def agents():
    return [int(word) for word in Path("pids").read_text().split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def limited(limit, *words):
    """Run the command under a `ulimit`."""
    command = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *COMMAND, *words]
    environment = child_environment(PYTHONDONTWRITEBYTECODE="1")
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_resume_spares_another_result_at_its_out():
    cli(*CAT, "--out=a.json")
    cli("--providers=noop", "--out=a.json", "--overwrite")
    assert "a.json exists" in refused(*CAT, "--out=a.json", "--resume")


def test_and_one_with_the_same_replies_to_other_tasks():
    words = ["--providers=cmd:sh agent.sh", "--generate=2", "--concurrency=1"]
    Path("agent.sh").write_text("head -n 1 replies; tail -n +2 replies > rest; mv rest replies")
    Path("replies").write_text("A\nB\nB\nA\n")
    cli(*words, "--out=a.json")
    cli(*words, "--out=b.json")
    os.replace("b.json", "a.json")
    assert "a.json exists" in refused(*words, "--out=a.json", "--resume")


def test_an_agents_own_script_is_an_input():
    Path("agent.sh").write_text("echo")
    assert "reads it" in refused("--providers=cmd:sh agent.sh", "--traces=agent.sh", "--overwrite")


def test_resume_spares_a_file_beside_the_journal_that_it_names():
    cli(*CAT, "--out=a.json")
    shutil.copy("a.json.journal.jsonl", "other.journal.jsonl")
    save("other.json", {"mine": True})
    assert "other.json exists" in refused(*CAT, "--resume=other.journal.jsonl")


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
@pytest.mark.parametrize("spelling", ["task.json", "./task.json", "soft.json", "hard.json"])
@pytest.mark.parametrize("outputs", ["--out=b.json --traces={}", "--out={}"])
def test_an_input_is_never_replaced(flag, spelling, outputs):
    save("task.json", [task.to_json() for task in generated(2)])
    os.symlink("task.json", "soft.json")
    os.link("task.json", "hard.json")
    words = ["--providers=cmd:cat", "--tasks=task.json", *outputs.format(spelling).split(), flag]
    assert "this command reads it" in refused(*words)


@pytest.mark.parametrize(
    "words",
    [
        "--out={} --overwrite",
        "--out=d.json --traces={} --overwrite",
        "dataset --generate=1 --out={} --overwrite",
        "report c.json --out={} --overwrite",
        "leaderboard c.json --out={} --overwrite",
        f"check {GRAPH} --svg={{}} --overwrite",
    ],
)
@pytest.mark.parametrize("spelling", ["c.json.journal.jsonl", "soft", "hard"])
def test_a_journal_is_never_replaced(words, spelling):
    cli(*CAT, "--out=c.json")
    os.symlink("c.json.journal.jsonl", "soft")
    os.link("c.json.journal.jsonl", "hard")
    assert "journal" in refused(*words.format(spelling).split())


def test_nor_is_the_one_that_the_run_is_about_to_begin():
    assert "journal" in refused(*CAT, "--out=c.json", "--traces=c.json.journal.jsonl")


def test_overwrite_sets_an_earlier_journal_aside():
    cli(*CAT, "--out=c.json")
    paid = Path("c.json.journal.jsonl").read_bytes()
    assert cli(*CAT, "--seed=1", "--out=c.json", "--overwrite").status == 0
    assert Path("c.json.1.journal.jsonl").read_bytes() == paid


@pytest.mark.parametrize(
    "words",
    [f"check {GRAPH} --svg=mine", "report r.json --out=mine", "leaderboard r.json --out=mine"],
)
def test_our_own_pictures_and_reports_are_replaced_and_no_others(words):
    cli("--out=r.json")
    Path("mine").write_text('<svg xmlns="http://www.w3.org/2000/svg"><circle r="9"/></svg>')
    assert "--overwrite" in refused(*words.split())
    assert cli(*words.split(), "--overwrite").status < 2
    assert cli(*words.split()).status < 2


def test_a_drawing_of_the_first_release_is_ours():
    shutil.copy(ROOT / "tests" / "cases" / "release-1" / "drawing.svg", "old.svg")
    assert cli("check", GRAPH, "--svg=old.svg").status == 1


def test_a_second_run_on_one_out_pays_nothing():
    run, words = start_waiting_run()
    for second in (words, [*words[:-1], "--overwrite"], ["--out=r.json"]):
        assert "another run" in refused(*second)
    Path("go").touch()
    assert run.wait(60) == 0 and len(agents()) == 2


def test_a_killed_run_leaves_no_lock():
    run, words = start_waiting_run()
    run.kill()
    run.wait()
    Path("go").touch()
    assert cli(*words).status == 0


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_agents_and_leaves_no_temporary_file(name, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run, _ = start_waiting_run()
    run.send_signal(getattr(signal, name))
    try:
        assert run.wait(60) == 128 + getattr(signal, name)
        wait_for(lambda: not any(map(is_running, agents())))
        assert sorted(os.listdir()) == ["agent.sh", "pids", "r.json.journal.jsonl"]
    finally:
        Path("go").touch()


@pytest.mark.parametrize(("providers", "journal"), [("noop", 0), ("cmd:cat", 0), ("cmd:cat", 1)])
def test_resuming_a_finished_run_says_that_nothing_is_left(providers, journal):
    words = [f"--providers={providers}", "--generate=2", "--out=r.json"]
    cli(*words, "--as=me")
    if not journal:
        Path("r.json.journal.jsonl").unlink(missing_ok=True)
    before = contents()
    outcome = cli(*words, "--resume")
    assert outcome.status == 0 and "Nothing is left" in outcome.err and contents() == before


@pytest.mark.parametrize(
    "words", ["--overwrite", "--providers=cmd:cat --overwrite", "dataset --generate=9 --overwrite"]
)
def test_a_full_disk_is_an_error_that_keeps_the_earlier_file(words):
    save("r.json", {"mine": True})
    done = limited("-f 8", *words.split(), "--out=r.json")
    assert done.returncode == 2 and "cannot write r.json" in done.stderr
    assert "Traceback" not in done.stderr and load("r.json") == {"mine": True}
    assert not list(Path().glob(".*.tmp"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_traces_that_cannot_be_written_do_not_lose_the_result():
    outcome = cli("--out=r.json", "--traces=/dev/full")
    assert outcome.status == 2 and "/dev/full" in outcome.err and len(load("r.json")["rows"]) == 12


def test_overwrite_keeps_a_private_file_private():
    Path(save("r.json", {})).chmod(0o600)
    cli(*CAT, "--out=r.json", "--overwrite")
    assert {path.stat().st_mode & 0o777 for path in Path().iterdir()} == {0o600}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_reading_a_file_reserves_little_memory():
    assert limited("-v 600000").returncode == 0


def test_a_lone_surrogate_in_a_reply_leaves_a_result_that_strict_readers_take():
    Path("replies.jsonl").write_text('{"taskId": "e2:mlp/7/0", "reply": "half a pair: \\ud83d"}\n')
    assert cli("grade", "replies.jsonl", "--out=r.json").status == 0
    assert "half a pair" in json.dumps(load("r.json"), ensure_ascii=False).encode().decode()
    assert cli("reproduce", "r.json").status == 0


def test_a_torn_line_leaves_the_journal():
    cli(*CAT, "--out=r.json")
    journal = Path("r.json.journal.jsonl")
    journal.write_bytes(journal.read_bytes()[:-50])
    assert cli(*CAT, "--out=r.json", "--resume").status == 0
    assert len([json.loads(line) for line in journal.read_text().splitlines()]) == 3
