"""The measurements behind docs/trained.md. Each training is kept in study_log.csv, and done once.

    python scripts/trained/study.py ranks | noise | warnings | machines | speed

ranks: do varied designs keep their order on fresh seeds? noise: how far does a good design's score
move with its seeds? warnings: how do designs with the verifier's warnings score? machines: how far
does a score move when PyTorch takes other kernels? speed: how long does a design take on one core?
"""

import csv
import math
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from statistics import fmean, median, quantiles, stdev

from scipy.stats import spearmanr
from search import HERE

from neurarch_bench import verify
from neurarch_bench.common.digest import digest
from neurarch_bench.common.rng import Rng
from neurarch_bench.edits import apply_actions
from neurarch_bench.tracks.trained import stock
from neurarch_bench.tracks.trained.catalogue import curated_tasks
from neurarch_bench.tracks.trained.drafting import fitted
from neurarch_bench.tracks.trained.policies import sized
from neurarch_bench.tracks.trained.recipe import GRADED_SEEDS
from neurarch_bench.tracks.trained.scoring import POINTS_PER_TENFOLD
from neurarch_bench.tracks.trained.screening import screen_graph
from neurarch_bench.tracks.trained.sketches import parse
from neurarch_bench.tracks.trained.workers import shared_pool

LOG = HERE / "study_log.csv"  # a digest of the job and the kernels, then the test loss
FRESH_SEEDS = (3, 4, 5)
OTHER_KERNELS = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"}
DESIGNS = 20
ONE_OF_EACH_KIND = (  # the one that trains faster
    "claims", "markers", "controller", "reactor", "triggers", "particles", "vibration", "scents",
    "letters",
)  # fmt: skip
# Slips that people make, each put in at a random place of a good design.
SLIPS = ("logSoftmax relu", "linear:1 norm", "linear:1 softmax", "mul( | logSoftmax relu)",
         "add( | linear:8 logSoftmax relu)", "add( | linear:1 softmax)")  # fmt: skip


@cache
def known():
    with LOG.open(encoding="ascii", newline="") as file:
        return {key: float(loss) for key, loss in csv.reader(file)}


def test_loss(job, kernels=""):
    key = digest([job, kernels])[:12]
    if key not in known():
        known()[key] = shared_pool().train(job).test or math.inf
        with LOG.open("a", encoding="ascii") as file:
            print(key, known()[key], sep=",", file=file)
    return known()[key]


def points(task, graph, seeds, kernels=""):
    """Return each seed's loss on the score's scale, before the start's is taken off."""
    jobs = screen_graph(task, graph).jobs(task, seeds)
    with ThreadPoolExecutor(len(jobs)) as threads:
        losses = threads.map(test_loss, jobs, [kernels] * len(jobs))
    return [-POINTS_PER_TENFOLD * math.log10(loss - task.problem.floor) for loss in losses]


def gain(task, graph, seeds, kernels=""):
    """Return the score, before it is kept within 0 and 100."""
    own, start = (fmean(points(task, each, seeds, kernels)) for each in (graph, task.start))
    return own - start


def reference(task):
    return apply_actions(task.start, task.reference).graph


def sketched(task):
    """Return the problem's lines of sketches.txt."""
    lines = (HERE / "sketches.txt").read_text(encoding="ascii").splitlines()
    return [parse(line.partition(" ")[2]) for line in lines if line.split()[0] == task.problem.name]


def varied_designs(task):
    """Return the reference, designs that suit the problem, stock ones, and then random ones."""
    problem, rng = task.problem, Rng(task.id)
    sketches = [*sketched(task), *stock.stock_sketches(problem).values()]
    sketches += [stock.random_sketch(problem, rng) for _ in range(2 * DESIGNS)]
    graphs = filter(None, (sized(problem, sketch) for sketch in sketches))
    return [reference(task), *islice(graphs, DESIGNS - 1)]


def ranks():
    for task in (task for task in curated_tasks() if task.problem.name in ONE_OF_EACH_KIND):
        designs = varied_designs(task)
        graded, fresh = ([gain(task, d, s) for d in designs] for s in (GRADED_SEEDS, FRESH_SEEDS))
        span = f"{min(graded):.0f} to {max(graded):.0f}"
        print(f"| {task.id} | {span} | {spearmanr(graded, fresh).statistic:.2f} |", flush=True)


def noise():
    gaps = []
    for task in curated_tasks():
        each = points(task, reference(task), (*GRADED_SEEDS, *FRESH_SEEDS))
        gaps.append(stdev(each) * math.sqrt(2 / len(GRADED_SEEDS)))
        print(f"{task.id}: equal designs differ by {gaps[-1]:.1f} points (one deviation)")
    print(f"quartiles: {[round(gap, 1) for gap in quantiles(gaps)]}")


def machines():
    tasks = curated_tasks()
    if sys.argv[2:] != ["again"]:  # a worker reads the variables when it starts
        for task in tasks:
            gain(task, reference(task), GRADED_SEEDS)
        os.execve(sys.executable, [sys.executable, *sys.argv, "again"], os.environ | OTHER_KERNELS)
    moves = []
    for task in tasks:
        for graph in (task.start, reference(task)):
            usual, other = (fmean(points(task, graph, GRADED_SEEDS, k)) for k in ("", "other"))
            moves.append(abs(usual - other))
    print(f"{len(moves)} designs move by a median of {median(moves):.2f}, at most {max(moves):.2f}")


def slipped_designs(task):
    """Yield a design that suits the problem with one slip in it, again and again."""
    rng = Rng(task.id)
    good = sketched(task)[0]
    while True:
        at = rng.between(1, len(good))
        harmless = rng.pick(*stock.ACTIVATIONS, *stock.NORMS, "softmax", "logSoftmax")
        slip = rng.pick(rng.pick(*SLIPS), harmless)
        if sketch := fitted(task.problem, (*good[:at], *parse(slip), *good[at:]), 1):
            yield sized(task.problem, sketch)


def warnings():
    scores = defaultdict(list)
    for task in curated_tasks():
        for graph in islice(slipped_designs(task), 6):
            rules = sorted({finding.rule for finding in verify(graph).findings})
            score = min(100, max(0, gain(task, graph, GRADED_SEEDS[:1])))
            scores[rules[0] if rules else "none"].append(score)
    for rule, own in sorted(scores.items()):
        useless = sum(score < 1 for score in own)
        print(f"| {rule} | {len(own)} | {fmean(own):.1f} | {useless} |")


def speed():
    from neurarch_bench.tracks.trained.training import train

    seconds = []
    for task in curated_tasks():
        sketches = stock.stock_sketches(task.problem).values()
        for graph in (reference(task), *(sized(task.problem, sketch) for sketch in sketches)):
            (job,) = screen_graph(task, graph).jobs(task, GRADED_SEEDS[:1])
            started = time.process_time()
            train(job)
            seconds.append(len(GRADED_SEEDS) * (time.process_time() - started))
    print(f"{len(seconds)} designs: median {median(seconds):.1f} s, at most {max(seconds):.1f} s")


if __name__ == "__main__":
    studies = (ranks, noise, warnings, machines, speed)
    {study.__name__: study for study in studies}[sys.argv[1]]()
