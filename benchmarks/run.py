"""Speed, as ratios of times measured in one run: python benchmarks/run.py"""

import copy
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.api_server import ApiServer, Said  # noqa: E402
from support.helpers import (  # noqa: E402
    COMMAND,
    TRACK,
    cases,
    chain,
    child_environment,
    curated,
    linear,
    solution,
)

from neurarch_bench import verify  # noqa: E402
from neurarch_bench.interop.torch_export import export_source  # noqa: E402
from neurarch_bench.tracks.design.families.kit import insertion  # noqa: E402

TASK = TRACK.find("mlp-tabular")


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best(work, repeats):
    return min(seconds(work) for _ in range(repeats))


def ratio(work, yardstick, repeats=15):
    """The two take turns, so that a slow spell of the machine falls on both."""
    above, below = zip(*((seconds(work), seconds(yardstick)) for _ in range(repeats)))
    return min(above) / min(below)


def tenfold(make_work, size):
    """Against ten of the smaller: the best of a short time would dodge more of the noise."""
    small = make_work(size)
    return 10 * ratio(make_work(10 * size), lambda: [small() is None for _ in range(10)])


def grading(make_reply):
    return lambda size: partial(TRACK.grade, TASK, make_reply(size))


def each(work, graphs):
    return lambda: [work(graph) is None for graph in graphs]


def chained_adds(count):
    names = ["features", *(f"n{i}" for i in range(count))]
    return json.dumps(
        {"actions": [insertion(names[i], names[i + 1], "relu") for i in range(count)]}
    )


def worst_pattern():
    graph = chain([1, 32], *((f"{'a' * 400}{i}", "relu", {}) for i in range(50)))
    patterns = ["(a+)+$", "(" * 20 + "a?" + "){99}" * 20, "(?=(a*)*b)" * 50, "[^b]" * 400 + "b"]
    replies = [
        json.dumps(
            [
                {"type": "replace_model", **graph.to_json()},
                {"type": "delete_components_matching", "namePattern": pattern},
            ]
        )
        for pattern in patterns
    ]
    return max(best(lambda reply=reply: TRACK.grade(TASK, reply), 3) for reply in replies)


def concurrent_run():
    """200 calls of 200 ms, 32 at a time, need seven rounds: 1.4 s."""
    with ApiServer() as server, tempfile.TemporaryDirectory() as folder:
        words = ["--providers=local:m", "--base-url", server.base_url("local"), "--concurrency=32"]

        def run(*more):
            command = [*COMMAND, *words, *more]
            environment = child_environment(no_proxy="127.0.0.1")
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)

        start_up = best(lambda: run("--generate=1"), 5)
        server.answer = lambda request: time.sleep(0.2) or Said()
        return (best(lambda: run("--generate=200", "--seed=7"), 3) - start_up) / 1.4


def over_deepcopy(graphs):
    """The verifier keeps nothing of a graph, so a repeat is as the first sight of it."""
    return ratio(each(verify, graphs), each(copy.deepcopy, graphs))


def pytorch_over_verify(graphs):
    """The source is compiled beforehand, so PyTorch pays only to build and to run."""
    import torch

    jobs = []
    for report in map(verify, graphs):
        exec(export_source(report), scope := {})
        kinds = {"int": torch.long, "float": torch.float}
        inputs = [torch.zeros(2, *n.shape[1:], dtype=kinds[n.dtype]) for n in report.input_nodes]
        jobs.append((scope["Model"], inputs))
    with torch.no_grad():
        return ratio(each(lambda job: job[0]().eval()(*job[1]), jobs), each(verify, graphs), 7)


def command_lines(folder):
    environment = child_environment(PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE="")

    def command(*words):
        options = {"cwd": folder, "env": environment, "capture_output": True, "check": True}
        return partial(subprocess.run, words, **options)

    bare = command(sys.executable, "-c", "import argparse,json,dataclasses,re,hashlib,random")
    yield "--providers=reference, over bare start-up", ratio(command(*COMMAND), bare, 30)
    core = [*COMMAND, "--tier=core", "--edition=1"]
    many = command(*core, "--generate=10000")
    yield "10,000 core tasks of edition 1, over bare start-up", ratio(many, bare, 7)
    yield "10,000 tasks, over 1,000", ratio(many, command(*core, "--generate=1000"), 3)
    for count in (300, 3000):
        command(*core, f"--generate={count}", f"--out={count}.json")()
    more, few = (command(*COMMAND, "reproduce", f"{count}.json") for count in (3000, 300))
    yield "reproduce 3,000 rows, over 300", ratio(more, few, 3)


def long_chain(count):
    graph = chain([1, 8], *(linear(f"n{i}", 8, 8) for i in range(count))).to_json()
    return partial(verify, graph)


def figures():
    graphs = cases("graphs.jsonl.gz")
    yield "verify, over copy.deepcopy of the same dicts", over_deepcopy(graphs)
    valid = [graph for graph in graphs if graph["expect"]["ok"]]
    yield "the same, for the graphs that run", over_deepcopy(valid)
    with tempfile.TemporaryDirectory() as folder:
        yield from command_lines(folder)
    yield "verify 10,000 layers, over 1,000", tenfold(long_chain, 1000)
    yield "10,000 chained add_component, over 1,000", tenfold(grading(chained_adds), 1000)
    broken = tenfold(grading(lambda n: '{"actions": [{"type": x ' * n), 10_000)
    yield "a reply of 100,000 broken plans, over 10,000", broken
    hostile = partial(TRACK.grade, TASK, "[{'" * 1_300_000)
    yield "a reply of 1,300,000 unclosed brackets, over one second", best(hostile, 3)
    yield "200 calls at concurrency 32, less start-up, over their floor", concurrent_run()
    yield "the slowest hostile namePattern, over one second", worst_pattern()
    yield (
        "building and running the valid graphs in PyTorch, over verify",
        pytorch_over_verify(valid),
    )
    answers = [solution(task).to_json() for task in curated()]
    yield "the same, for the curated references", pytorch_over_verify(answers)


if __name__ == "__main__":
    for name, figure in figures():
        print(f"{figure:7.2f}  {name}", flush=True)
