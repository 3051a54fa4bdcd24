"""The batched trainer against the code that the prompt shows, and a real mint."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from support.helpers import COMMAND, child_environment, cli, load

from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.intuition import training
from neurarch_bench.tracks.intuition.questions import Question
from neurarch_bench.tracks.intuition.recipes import (
    ACTIVATIONS,
    METHODS,
    Architecture,
    Optimizer,
    Recipe,
)
from neurarch_bench.tracks.intuition.setups import draw_setup

TRACK = load_track("intuition")


def losses_by_the_prompt(question, choice):
    """Runs the prompt's own code blocks: the data, one recipe, and the plain loop."""
    data, loop, *recipes = re.findall(
        r"```python\n(.*?)```", TRACK.messages(question)[1].content, re.S
    )
    exec(f"{data}\n{recipes[choice]}\n{loop}", scope := {})
    return scope["test_losses"]


@pytest.mark.parametrize("number", range(12))
def test_the_batched_trainer_is_the_plain_loop(number):
    setup = draw_setup(Rng(f"parity/{number}"))._replace(steps=24)
    model = Architecture(
        16, 1 + number % 3, ACTIVATIONS[number % 5], number % 4 < 2, number % 2 == 0
    )
    recipe = Recipe(model, Optimizer(list(METHODS)[number % 6], 0.003, 0.01 * (number > 3)))
    plain = losses_by_the_prompt(Question("q", "mixed", setup, (recipe, recipe), 0), 0)
    assert len(set(plain)) == 10
    assert training.train(setup, recipe, range(10)) == pytest.approx(plain, rel=2e-3)


def test_a_shipped_label_holds_in_the_plain_loop():
    question = min(TRACK.select(Split("intuition")), key=lambda q: q.setup.steps)
    means = [sum(losses_by_the_prompt(question, choice)) for choice in range(3)]
    assert means.index(min(means)) == question.answer


def test_a_lab_mints_resumes_audits_and_runs_its_own_bank():
    Path("seed").write_text("a long and secret phrase")
    mint = "mint", "--out=bank.json", "--seed-file=seed", "--questions=3"
    assert cli(*mint, "--workers=2").status == 0
    first, journal = load("bank.json"), Path("bank.json.journal.jsonl")
    assert len(first["questions"]) == 3 and "secret" not in str(first) + journal.read_text()
    journal.write_bytes(journal.read_bytes()[:-50])
    assert cli(*mint, "--workers=1", "--resume").status == 0 and load("bank.json") == first
    audit = cli("audit", "bank.json", "--retrain=3")
    assert audit.status == 0 and "3 of 3" in audit.out
    assert "3/3" in cli("--track=intuition", "--tasks=bank.json").out


def test_a_killed_worker_ends_the_mint_and_says_how_to_go_on():
    def workers():
        listed = subprocess.run(["pgrep", "-P", str(mint.pid), "-f", "spawn_main"], stdout=PIPE)
        return listed.stdout.split()

    words = ["mint", "--out=bank.json", "--seed=1", "--questions=30", "--workers=1"]
    with subprocess.Popen([*COMMAND, *words], env=child_environment(), stderr=PIPE) as mint:
        try:
            while mint.poll() is None and not workers():
                time.sleep(0.1)
            os.kill(int(workers()[0]), signal.SIGKILL)
            assert b"--resume" in mint.communicate(timeout=60)[1] and mint.returncode == 3
        finally:
            mint.kill()
