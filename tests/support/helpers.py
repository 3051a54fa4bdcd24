import contextlib
import gzip
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from neurarch_bench.cli import main
from neurarch_bench.edits import apply_actions
from neurarch_bench.graph import Builder
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.design.grading import grade_plan

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
KEY = "sk-marker-4f9a1c7e2b"
TRACK = load_track("design")
COMMAND = [sys.executable, "-m", "neurarch_bench"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cli(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return Outcome(status, out.getvalue(), err.getvalue())


def child_environment(**more):
    return {**os.environ, "PYTHONPATH": str(ROOT), **more}


def apart(*words, **environment):
    """In a process of its own, since a seed or a plugin stays loaded."""
    return subprocess.run(
        [*COMMAND, *map(str, words)],
        env=child_environment(**environment),
        capture_output=True,
        text=True,
    )


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def console_blocks():
    return [block for page in PAGES for block in code_blocks(page, "console")]


def assert_shown_output_is_real(block):
    command, _, output = block.partition("\n")
    printed = cli(*shlex.split(command)[2:]).out
    assert all(piece.strip() in printed for piece in output.split("...\n")), command


def cases(name):
    path = ROOT / "tests" / "cases" / name
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def save(path, value):
    Path(path).write_text(json.dumps(value), encoding="utf-8")
    return path


def save_lines(path, values):
    Path(path).write_text("".join(json.dumps(value) + "\n" for value in values), encoding="utf-8")
    return path


def chain(shape, *layers):
    """A graph of `layers`, each (name, type, params) and then any sources, from x to out."""
    net = Builder()
    net.source("x", "input", shape=list(shape))
    for name, kind, params, *sources in layers:
        net.add(name, kind, *sources, **params)
    net.add("out", "output")
    return net.graph()


def linear(name, taken, given, *sources):
    return (name, "linear", {"inFeatures": taken, "outFeatures": given}, *sources)


def conv(name, taken, given, kernel=3, *sources, **more):
    params = {"inChannels": taken, "outChannels": given, "kernelSize": kernel, **more}
    return (name, "conv2d", params, *sources)


def generated(count, seed="7", **split):
    return TRACK.select(Split(generate=count, seed=seed, **split))


def curated():
    return TRACK.select(Split())


def solution(task):
    return apply_actions(task.start, task.reference).graph


def rebuild(graph):
    return [{"type": "replace_model", **graph.to_json()}]


def update(name, **params):
    return {"type": "update_params", "name": name, "params": params}


def grade(task, plan):
    return grade_plan(task, plan, task.start)


def categories(task, plan):
    return [failure.category for failure in grade(task, plan).failures]


def without_times(value):
    if isinstance(value, dict):
        return {k: without_times(v) for k, v in value.items() if k not in ("ms", "generatedAt")}
    return [without_times(item) for item in value] if isinstance(value, list) else value
