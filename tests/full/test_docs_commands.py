"""Every command and Python example in the docs, run in a copy of what a clone holds."""

import re
import runpy
import shlex
import shutil
import subprocess

import pytest
from support.helpers import (
    COMMAND,
    PAGES,
    ROOT,
    assert_shown_output_is_real,
    child_environment,
    cli,
    code_blocks,
    console_blocks,
)
from support.service import Client

# Later flags win, so these shrink a command that would take many minutes.
SMALLER = {"mint": ["--questions=3"], "learn": ["--epochs=1", "--per-epoch=2", "--held-out=2"]}
BLOCKED = ("examples/model.py:Net",)
# Each has a test of its own, or is another program's.
ELSEWHERE = r"python scripts/|pip |claude mcp"


def commands(page):
    text = "".join(code_blocks(page, "sh")).replace("\\\n", " ")
    return [line for line in text.splitlines() if line and not re.match(ELSEWHERE, line)]


def serve_and_ask(words, curl):
    with subprocess.Popen(
        [*COMMAND, *words, "--port=0"], env=child_environment(), stderr=subprocess.PIPE
    ) as server:
        try:
            port = int(re.search(rb":(\d+);", server.stderr.readline())[1])
            *_, address, _, body = shlex.split(curl)
            assert Client(port).post(address[address.index("/") :], body.encode())[0] == 200
        finally:
            server.terminate()


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_the_commands_run(page, server):
    for folder in ("examples", "tasks"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copytree(ROOT / "results", "results", ignore=shutil.ignore_patterns("[!b]*"))
    for name, policy in (("mine", "reference"), ("theirs", "noop")):
        cli(f"--providers={policy}", f"--out={name}.json")
    lines = iter(commands(page))
    for line in lines:
        words = shlex.split(
            re.sub(r"^\w+=\.\.\. ", "", line).replace("python -m neurarch_bench", "neurarch-bench"),
            comments=True,
        )
        if words[0] == "python":
            with open(words[-1], "w") as file:
                subprocess.run([COMMAND[0], *words[1:-2]], stdout=file, check=True)
        elif words[1] == "serve":
            serve_and_ask(words[1:], next(lines))
        else:
            command = [*COMMAND, *words[1:], *SMALLER.get(words[1], ())]
            if "--track=trained" in words and words[1].startswith("--"):
                command += [] if "--generate" in line or "--only" in line else ["--only=e2:letters"]
            done = subprocess.run(command, env=child_environment(), capture_output=True, text=True)
            assert words[0] == "neurarch-bench", line
            assert done.returncode == any(name in line for name in BLOCKED), (line, done.stderr)
            assert "Traceback" not in done.stderr


def test_the_python_examples_run():
    """TRL's runs for one step on a tiny model, in place of the one that it names."""
    helpers = runpy.run_path(str(ROOT / "tests" / "full" / "test_trainers.py"))
    helpers["save_tiny_model"]("tiny")
    smaller = {
        "Qwen/Qwen2.5-0.5B-Instruct": "tiny",
        "10_000": "8",
        "=1024": "=2, max_steps=1, use_cpu=True, bf16=False, report_to='none'",
    }
    blocks = [block for page in PAGES for block in code_blocks(page, "python")]
    assert len(blocks) >= 4
    for block in blocks:
        for usual, small in smaller.items():
            block = block.replace(usual, small)
        exec(block, {})


def test_the_output_that_the_docs_show_of_a_module_is_real(monkeypatch):
    monkeypatch.chdir(ROOT)
    (block,) = (block for block in console_blocks() if ".py:" in block)
    assert_shown_output_is_real(block)
