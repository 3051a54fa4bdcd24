"""Speed, as ratios of times measured in one run: python benchmarks/run.py"""

import copy
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.api_server import ApiServer, Said  # noqa: E402
from support.helpers import COMMAND, TRACK, cases, chain, child_environment  # noqa: E402

from neurarch_bench import verify  # noqa: E402
from neurarch_bench.tracks.design.families.kit import insertion  # noqa: E402

TASK = TRACK.find("mlp-tabular")


def best(work, repeats=9):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def tenfold(make_reply, size):
    """The time to grade a reply ten times as large, over the time for the smaller."""
    small, large = make_reply(size), make_reply(10 * size)
    return best(lambda: TRACK.grade(TASK, large)) / best(lambda: TRACK.grade(TASK, small))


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


def main():
    graphs = cases("graphs.jsonl.gz")
    verifying = best(lambda: [verify(graph).ok for graph in graphs])
    figures = {
        "verify, over copy.deepcopy of the same dicts": verifying
        / best(lambda: [bool(copy.deepcopy(graph)) for graph in graphs]),
        "10,000 chained add_component, over 1,000": tenfold(chained_adds, 1000),
        "a reply of 100,000 broken plans, over 10,000": tenfold(
            lambda n: '{"actions": [{"type": x ' * n, 10_000
        ),
        "200 calls at concurrency 32, less start-up, over their floor": concurrent_run(),
        "the slowest hostile namePattern, over one second": worst_pattern(),
    }
    for name, ratio in figures.items():
        print(f"{ratio:6.2f}  {name}")


if __name__ == "__main__":
    main()
