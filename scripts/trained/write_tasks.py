"""Write tasks/trained/curated.json, with the best design that the search found as each reference.

    python scripts/trained/write_tasks.py

That changes the tasks, so it is only for an edition that is not released.
"""

import json

from designs import to_graph
from search import HERE, SURE_AFTER, Search

from neurarch_bench.tracks.design.families.kit import rebuild
from neurarch_bench.tracks.trained.catalogue import KINDS
from neurarch_bench.tracks.trained.drafting import draft, fitted
from neurarch_bench.tracks.trained.problems import PROBLEMS
from neurarch_bench.tracks.trained.stock import start_sketch
from neurarch_bench.tracks.trained.task import TrainedTask


def best_design(search):
    """Return the best of those that enough seeds have tried, if any has been."""
    ranked = search.ranked()
    return next((each for each in ranked if len(each["excess"]) >= SURE_AFTER), ranked[0])


def main():
    lines = []
    for problem in sorted(PROBLEMS.values(), key=lambda each: (*KINDS, "real").index(each.kind)):
        best = best_design(Search(problem.name))
        start = draft(problem, fitted(problem, start_sketch(problem), 1))
        reference = rebuild(to_graph(best["layers"]))
        lines.append(
            json.dumps(TrainedTask(problem.name, problem, problem.name, start, reference).to_json())
        )
    path = HERE.parent.parent / "tasks" / "trained" / "curated.json"
    path.write_text('{"tasks": [\n' + ",\n".join(lines) + "\n]}\n", encoding="ascii")


if __name__ == "__main__":
    main()
