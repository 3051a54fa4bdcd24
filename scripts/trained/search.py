"""Search for the trained track's references, by evolution on the validation loss.

    python scripts/trained/search.py MINUTES [PROBLEM ...]
    python scripts/trained/search.py add PROBLEM GRAPH.json ...

Each problem's best designs are kept in found/, so a later search goes on from there. `add` puts
designs of your own among them, to be tried first. The search uses none of the graded seeds, and
never looks at a test loss. Run one for each core, on different problems. After changing a problem
or the recipe, empty its lists of `excess`.
"""

import json
import math
import sys
import time
from pathlib import Path
from statistics import fmean

from designs import Layer, from_graph, to_graph
from mutations import CHANGES, changed, rewidth

from neurarch_bench.common.digest import digest
from neurarch_bench.common.rng import Rng
from neurarch_bench.graph import Graph
from neurarch_bench.tracks.trained.catalogue import curated_tasks
from neurarch_bench.tracks.trained.recipe import FIRST_FREE_SEED
from neurarch_bench.tracks.trained.scoring import POINTS_PER_TENFOLD
from neurarch_bench.tracks.trained.screening import OVER_BUDGET, screen_graph

HERE = Path(__file__).resolve().parent
SURE_AFTER = 4  # seeds
DOUBT = 4.0  # points, of one seed's score
KEPT = 6  # designs
DIVERGED = 100.0  # stands for the excess of such a run


class Search:
    """What is known of one problem's designs: each is its `layers`, and its `excess` by seed."""

    def __init__(self, name):
        self.task = next(task for task in curated_tasks() if task.problem.name == name)
        self._path = HERE / "found" / f"{name}.json"
        self.load()

    def load(self):
        stored = json.loads(self._path.read_text(encoding="ascii"))
        self.trainings, self.seconds = stored["trainings"], stored["seconds"]
        self.designs = stored["designs"]
        for design in self.designs:
            design["layers"] = [Layer(*layer) for layer in design["layers"]]

    def save(self):
        untried = [design for design in self.designs if not design["excess"]]
        kept = ",\n".join(json.dumps(design) for design in self.ranked()[:KEPT] + untried)
        head = f'"trainings": {self.trainings}, "seconds": {round(self.seconds)}'
        self._path.write_text(f'{{{head}, "designs": [\n{kept}\n]}}\n', encoding="ascii")

    def ranked(self, doubt=DOUBT):
        """Return the tried designs, best first. One that few seeds have tried is doubted."""

        def worth(design):
            points = [-POINTS_PER_TENFOLD * math.log10(excess) for excess in design["excess"]]
            return fmean(points) - doubt / math.sqrt(len(points))

        return sorted((each for each in self.designs if each["excess"]), key=worth, reverse=True)

    def _within_budget(self, layers, rng):
        """Narrow the design until it fits. Return None if it has any other fault, or a warning."""
        for _ in range(12):
            if not layers:
                break
            screened = screen_graph(self.task, to_graph(layers))
            if not screened.failures:
                return None if screened.report.findings else layers
            if screened.failures[0].category != OVER_BUDGET:
                break
            layers = changed(layers, rng, rewidth, factor=0.92)
        return None

    def _offspring(self, rng):
        known = {digest(design["layers"]) for design in self.designs}
        while True:
            child = self.ranked()[int(rng.unit() ** 3 * min(4, len(self.ranked())))]["layers"]
            for _ in range(rng.pick(1, 1, 2, 2, 3)):
                child = child and changed(child, rng, rng.pick(*CHANGES))
            child = self._within_budget(child, rng)
            if child and digest(child) not in known:
                self.designs.append({"excess": [], "layers": child})
                return self.designs[-1]

    def _next_design(self):
        if untried := [design for design in self.designs if not design["excess"]]:
            return untried[0]
        leader = self.ranked(doubt=0.0)[0]
        if len(leader["excess"]) < SURE_AFTER:
            return leader
        return self._offspring(Rng(f"{self.task.id}/{self.trainings}"))

    def step(self):
        from neurarch_bench.tracks.trained.training import train

        self.load()  # `add` may have run since
        design = self._next_design()
        seed = FIRST_FREE_SEED + len(design["excess"])
        (job,) = screen_graph(self.task, to_graph(design["layers"])).jobs(self.task, [seed])
        started = time.process_time()
        run = train(job)
        excess = DIVERGED if run.diverged else run.validation[-1] - self.task.problem.floor
        design["excess"].append(float(f"{excess:.4g}"))
        self.trainings += 1
        self.seconds += time.process_time() - started
        self.save()


def add(name, *paths):
    search = Search(name)
    for path in paths:
        graph = Graph.from_json(json.loads(Path(path).read_bytes()))
        if failures := screen_graph(search.task, graph).failures:
            sys.exit(f"{path}: {failures[0].message}")
        search.designs.append({"excess": [], "layers": from_graph(graph)})
    search.save()


def main(minutes, *names):
    searches = [Search(name) for name in names or (t.problem.name for t in curated_tasks())]
    deadline = time.monotonic() + 60 * float(minutes)
    while time.monotonic() < deadline:
        min(searches, key=lambda each: each.seconds * each.trainings).step()


if __name__ == "__main__":
    add(*sys.argv[2:]) if sys.argv[1] == "add" else main(*sys.argv[1:])
