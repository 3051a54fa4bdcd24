"""What keeps grading quick and small, tested without a clock."""

import gc
import subprocess
import sys

from support.helpers import TRACK, cases, child_environment, generated

from neurarch_bench import verify
from neurarch_bench.common.values import MAX_DEPTH, too_deep
from neurarch_bench.edits.canvas import CanvasItem
from neurarch_bench.verifier import Node


def garbage_of(work):
    """The layers that outlive `work` with the collector off."""

    def alive():
        return sum(type(thing) in (Node, CanvasItem) for thing in gc.get_objects())

    gc.disable()
    try:
        before = alive()
        work()
        return alive() - before
    finally:
        gc.enable()


def test_a_verdict_leaves_nothing_for_the_collector():
    graphs = [
        graph
        for graph in cases("graphs.jsonl.gz")[:300]
        if all(finding.rule != "structure-cycle" for finding in verify(graph).findings)
    ]
    assert garbage_of(lambda: list(map(verify, graphs))) == 0


def test_nor_does_a_grade():
    work = [(task, TRACK.policies()["reference"](task, 0)) for task in generated(48)]
    assert garbage_of(lambda: [TRACK.grade(*pair) for pair in work]) == 0


def test_the_limit_on_nesting_is_exact():
    value = "text"
    for depth in range(1, MAX_DEPTH + 2):
        value = [0, value] if depth % 2 else {"key": value}
        assert too_deep(value) == (depth > MAX_DEPTH)


def test_the_default_run_loads_only_what_it_needs():
    code = "import sys; from neurarch_bench.cli import main; main([]); print(*sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", code], env=child_environment(), text=True)
    unneeded = ("tracks.systems", "tracks.design.families", "providers.transport")
    assert not {f"neurarch_bench.{name}" for name in unneeded} & set(said.split())
