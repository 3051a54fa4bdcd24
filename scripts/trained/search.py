"""Search for the trained track's references, by evolution on the validation loss.

    python scripts/trained/search.py MINUTES [PROBLEM ...]

It starts from first_sketches.txt, and adds each training to search_log.csv, so a later search goes
on from there. It uses none of the graded seeds, and never looks at a test loss. Run one for each
core, on different problems. After changing a problem or the recipe, delete its lines from the log.
"""

import csv
import math
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from mutations import Context, mutated  # noqa: E402

from neurarch_bench import verify  # noqa: E402
from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.interop.torch_export import export_source  # noqa: E402
from neurarch_bench.tracks.trained import stock  # noqa: E402
from neurarch_bench.tracks.trained.drafting import draft, fitted  # noqa: E402
from neurarch_bench.tracks.trained.problems import PROBLEMS  # noqa: E402
from neurarch_bench.tracks.trained.recipe import FIRST_FREE_SEED  # noqa: E402
from neurarch_bench.tracks.trained.runs import Job  # noqa: E402
from neurarch_bench.tracks.trained.sketches import parse, written  # noqa: E402

LOG = HERE / "search_log.csv"  # problem, seed, excess, seconds, sketch
SURE_AFTER = 4  # seeds
DOUBT = 4.0  # points, of one seed's score


class Search:
    """What is known of one problem's designs."""

    def __init__(self, name):
        self.problem = PROBLEMS[name]
        self.points = defaultdict(list)  # of each sketch, on the score's scale, for each seed
        self.seconds = 0.0
        with LOG.open(encoding="ascii", newline="") as file:
            for problem, _, excess, seconds, sketch in csv.reader(file):
                if problem == name:
                    self._note(sketch, float(excess), float(seconds))
        self._rng = Rng(f"{name}/{self.trainings()}")

    def _note(self, sketch, excess, seconds):
        self.points[sketch].append(-50 * math.log10(excess))
        self.seconds += seconds

    def trainings(self):
        return sum(map(len, self.points.values()))

    def ranked(self, doubt=DOUBT):
        """Return the sketches, best first. One that few seeds have tried is doubted."""

        def worth(sketch):
            return fmean(self.points[sketch]) - doubt / math.sqrt(len(self.points[sketch]))

        return sorted(self.points, key=worth, reverse=True)

    def _untried_first_sketch(self):
        for line in (HERE / "first_sketches.txt").read_text(encoding="ascii").splitlines():
            name, _, text = line.partition(" ")
            sketch = name == self.problem.name and fitted(self.problem, parse(text))
            if sketch and written(sketch) not in self.points:
                yield written(sketch)

    def _offspring(self):
        rng, best = self._rng, self.ranked()
        if rng.chance(0.04):
            return fitted(self.problem, stock.random_sketch(self.problem, rng))
        sketch, other = (parse(best[int(rng.unit() ** 3 * min(10, len(best)))]) for _ in range(2))
        for _ in range(rng.pick(1, 1, 2, 2, 3)):
            sketch = mutated(sketch, rng, Context(self.problem, sketch, other))
        return fitted(self.problem, sketch, rng.pick(1.0, 1.6, 1.6))

    def sketches(self):
        """Yield what to train next, for ever."""
        yield from self._untried_first_sketch()
        while True:
            leader = self.ranked(doubt=1.0)[0]
            if len(self.points[leader]) < SURE_AFTER and self._rng.chance(0.6):
                yield leader
            elif (child := self._offspring()) and written(child) not in self.points:
                report = verify(draft(self.problem, child))
                if not report.findings:
                    yield written(child)

    def train(self, sketch):
        from neurarch_bench.tracks.trained.training import train

        problem, seed = self.problem, FIRST_FREE_SEED + len(self.points.get(sketch, ()))
        source = export_source(verify(draft(problem, parse(sketch))))
        started = time.process_time()
        run = train(Job(problem.name, problem.name, source, seed))
        excess = 100.0 if run.diverged else float(f"{run.validation[-1] - problem.floor:.5g}")
        seconds = round(time.process_time() - started, 1)
        self._note(sketch, excess, seconds)
        with LOG.open("a", encoding="ascii", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([problem.name, seed, excess, seconds, sketch])


def main(minutes, *names):
    searches = {search: search.sketches() for search in map(Search, names or PROBLEMS)}
    deadline = time.monotonic() + 60 * float(minutes)
    while time.monotonic() < deadline:
        search = min(searches, key=lambda each: each.seconds * each.trainings())
        search.train(next(searches[search]))


if __name__ == "__main__":
    main(*sys.argv[1:])
