"""The oldest and the newest Python give the same bytes and the same verdicts."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.helpers import COMMAND, ROOT, child_environment

SPLIT = ["--generate=240", "--seed=7"]


def interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for path in (*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    pytest.fail(f"the full tests need python{version}, on PATH or under pyenv")


def output(python, *words):
    command = [python, *COMMAND[1:], *words]
    return subprocess.check_output(command, cwd=ROOT, env=child_environment(LC_ALL="C"))


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_tasks_grades_and_results_are_the_same(version):
    python = interpreter(version)
    for words in (
        ["tasks", "--json", "--with-reference", *SPLIT],
        ["--providers=reference,game-borrow,game-bottleneck", *SPLIT],
        ["check", "examples/llama-3-8b.json", "--json", "--batch=7"],
        ["tasks", "--track=systems", "--json", "--generate=2"],
        ["--track=intuition", "--tier=pairs", "--providers=random,tree"],
        ["reproduce"],
    ):
        assert output(python, *words) == output(COMMAND[0], *words)
