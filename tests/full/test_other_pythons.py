"""The oldest and the newest Python give the same bytes and the same verdicts."""

import subprocess

import pytest
from support.helpers import COMMAND, ROOT, child_environment
from support.pythons import interpreter

SPLIT = ["--generate=240", "--seed=7"]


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
    ):
        assert output(python, *words) == output(COMMAND[0], *words)
    output(python, "reproduce")  # which exits 1 if any stored score differs
