"""Private seeds, custom families, validation and calibration."""

import sys
from pathlib import Path

import pytest
from support.api_server import Said
from support.helpers import ROOT, TRACK, apart, cli, generated, load, save
from support.models import knows, solved

from neurarch_bench.cli.calibrate import band

SECRET = "correct-horse-battery-staple"
EXAMPLE = ROOT / "examples" / "forecaster_family.py"


@pytest.mark.full
def test_a_private_seed_is_recorded_only_as_a_fingerprint():
    Path("agent.py").write_text("import os; print(os.environ.get('NEURARCH_BENCH_SEED'))")
    run = apart(
        f"--providers=reference,cmd:'{sys.executable}' agent.py",
        "--generate=3",
        "--out=r.json",
        NEURARCH_BENCH_SEED=SECRET,
    )
    assert SECRET not in run.stdout + run.stderr + "".join(p.read_text() for p in Path().iterdir())
    name = load("r.json")["split"]["seed"]
    assert name.startswith("private-") and name in run.stdout
    assert "is private" in apart("--generate=3", f"--seed={name}").stderr
    assert "taken as stored" in apart("reproduce", "r.json").stdout
    Path("seed.txt").write_text(f"{SECRET}\r\n", encoding="utf-8-sig")
    assert (
        apart("reproduce", "r.json", "--seed-file=seed.txt").stdout
        == "ok    r.json: 6 rows reproduced\n"
    )
    for weak in ("7", ""):
        assert "could be guessed" in apart("--generate=3", NEURARCH_BENCH_SEED=weak).stderr


@pytest.mark.full
def test_the_example_family_is_sound_and_its_results_reproduce():
    assert (
        "50 of 50 tasks sound"
        in apart("tasks", "--plugin", EXAMPLE, "--generate=50", "--validate").stdout
    )
    assert "4/4" in apart("--plugin", EXAMPLE, "--generate=4", "--out=r.json").stdout
    assert "note" not in apart("reproduce", "r.json", "--plugin", EXAMPLE).stdout
    without = apart("reproduce", "r.json")
    assert without.returncode == 0 and 'unknown family "forecaster"' in without.stdout


def test_an_installed_family_is_found_and_leaves_the_standard_split_alone(tmp_path):
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("lab-1.dist-info/entry_points.txt").write_text("[neurarch_bench.families]\nlab = lab\n")
    Path("lab.py").write_text(EXAMPLE.read_text())
    assert "forecaster/0/1" in apart("--generate=2", "--families=forecaster").stdout
    assert "forecaster/0/1" in apart("--generate=2", "--tier=custom").stdout
    assert "forecaster" not in apart("--generate=40").stdout


def test_a_broken_plugin_is_reported_by_line():
    Path("p.py").write_text(
        EXAMPLE.read_text().replace("hidden = rng.between(32, 256)", "hidden = 1 // 0")
    )
    failed = apart("--plugin=p.py", "--generate=1")
    assert (
        failed.returncode == 2
        and "ZeroDivisionError" in failed.stderr
        and "(p.py, line " in failed.stderr
    )


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda task: task.pop("reference"), "has no reference"),
        (lambda task: task.update(reference=[]), "the reference fails"),
        (lambda task: task.update(requirements=[]), "the starting graph already passes"),
        (
            lambda task: task.update(
                requirements=[r for r in task["requirements"] if r["type"] != "minWidth"]
            ),
            "game-side-branch passes",
        ),
    ],
)
def test_validate_refuses_an_unsound_task(change, problem):
    task = TRACK.find("mlp-tabular").to_json()
    assert cli("tasks", "--validate", "--tasks", save("t.json", task)).status == 0
    change(task)
    outcome = cli("tasks", "--validate", "--tasks", save("t.json", task))
    assert outcome.status == 1 and problem in outcome.out


def test_the_curated_tasks_are_sound():
    assert cli("tasks", "--validate").status == 0


def test_calibrate_reports_by_family_and_level(server):
    task_of = knows(generated(10, "0", families=("exact-count",)))
    server.answer = lambda request: solved(task) if (task := task_of(request)).level < 3 else Said()
    out = cli(
        "calibrate",
        "--providers=claude",
        "--families=exact-count",
        "--per-family=10",
        "--format=csv",
    ).out
    assert out.splitlines()[2:4] == [
        "claude,exact-count,2,2,2,100.0%,34.2 to 100.0%,saturated",
        "claude,exact-count,3,0,2,0.0%,0.0 to 65.8%,too hard",
    ]
    assert "62/62" in (both := cli("calibrate", "--per-family=2").out) and "0/62" in both
    assert [band(rate) for rate in (0.019, 0.02, 0.15, 0.151, 0.7, 0.701)] == [
        "too hard",
        "hard",
        "hard",
        "useful",
        "useful",
        "saturated",
    ]
