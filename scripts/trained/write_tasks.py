"""Write tasks/trained/curated.json, with the best design in the search's log as each reference.

    python scripts/trained/write_tasks.py

That changes the tasks, so it is only for an edition that is not released.
"""

import json

from search import HERE, SURE_AFTER, Search

from neurarch_bench.tracks.design.families.kit import rebuild
from neurarch_bench.tracks.trained.catalogue import KINDS
from neurarch_bench.tracks.trained.drafting import draft, fitted
from neurarch_bench.tracks.trained.problems import PROBLEMS
from neurarch_bench.tracks.trained.sketches import parse
from neurarch_bench.tracks.trained.stock import start_sketch
from neurarch_bench.tracks.trained.task import Task


def best_sketch(search):
    """Return the best of those that enough seeds have tried, if any has been."""
    ranked = search.ranked()
    return next((s for s in ranked if len(search.points[s]) >= SURE_AFTER), ranked[0])


def main():
    lines = []
    for problem in sorted(PROBLEMS.values(), key=lambda each: (*KINDS, "real").index(each.kind)):
        search = Search(problem.name)
        best = best_sketch(search)
        print(f"{problem.name}, after {search.trainings()} trainings: {best}")
        start = draft(problem, fitted(problem, start_sketch(problem), 1))
        reference = rebuild(draft(problem, parse(best)))
        lines.append(
            json.dumps(Task(problem.name, problem, problem.name, start, reference).to_json())
        )
    path = HERE.parent.parent / "tasks" / "trained" / "curated.json"
    path.write_text('{"tasks": [\n' + ",\n".join(lines) + "\n]}\n", encoding="ascii")


if __name__ == "__main__":
    main()
