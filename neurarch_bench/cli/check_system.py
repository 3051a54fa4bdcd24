"""`check --track=systems`: one design through the simulator, and where its requests were lost."""

from __future__ import annotations

import json

from ..common.editions import edition_of
from ..common.errors import BenchError
from ..common.files import read_json
from ..common.table import Cell, percent, render
from ..common.text import clip, plural, printable
from ..tracks.base import Grade, Split
from ..tracks.systems.canvas import ignored_keys
from ..tracks.systems.grading import Outcome, grade_canvas
from ..tracks.systems.problem import Problem
from ..tracks.systems.track import PROMPTS
from .output import write_svg
from .parser import DONE, NEGATIVE, Args, note

_LOSSES_SHOWN = 4


def execute(args: Args) -> int:
    if not args.only:
        raise BenchError("say which problem the design is for, as --only=bakery")
    track = PROMPTS["full"]
    split = Split(only=(args.only,), tasks_file=args.tasks, edition=edition_of(args.only))
    (problem,) = track.select(split)
    grade = grade_canvas(problem, raw := read_json(args.files[0]))
    for remark in ignored_keys(raw) if grade.state else ():
        note(f"warning: {remark}")
    for svg in track.draw(problem, grade) if args.svg else ():
        write_svg(args, svg)
    if args.json:
        print(json.dumps(_as_json(grade)))
    elif args.svg != "-" or not grade.state:
        faults = [printable(failure.message) for failure in grade.failures]
        verdict = "\n".join(
            [*faults, f"{'PASS' if grade.passed else 'FAIL'}, score {grade.score}."]
        )
        print(*(_tables(problem, grade.state) if grade.state else ()), verdict, sep="\n\n")
    return DONE if grade.passed else NEGATIVE


def _as_json(grade: Grade) -> dict[str, object]:
    losses = {
        kind: [{"component": where or None, "cause": why, "count": n} for where, why, n in m.losses]
        for kind, m in (grade.state.metrics if grade.state else {}).items()
    }
    failures = [failure.message for failure in grade.failures]
    head = {"ok": grade.passed, "score": grade.score, "failures": failures}
    return {**head, **(grade.facts or {}), "losses": losses}


def _tables(problem: Problem, outcome: Outcome) -> list[str]:
    figures: list[list[Cell]] = []
    losses: list[list[Cell]] = []
    for s in problem.scenarios:
        m = outcome.metrics[s.name]
        pairs = (
            (m.delivery, s.min_delivery),
            (m.stability, s.min_stability),
            (m.errors, s.max_errors),
        )
        cells = (cell for value, limit in pairs for cell in (percent(value), f"{limit:.0%}"))
        figures.append([s.name, *cells, percent(m.drops), m.p95])
        losses += [[s.name, clip(at) or None, why, n] for at, why, n in m.losses[:_LOSSES_SHOWN]]
    header = ["delivery", "min", "stability", "min", "errors", "max", "dropped", "p95 ticks"]
    size = f"{plural(len(outcome.canvas.parts), 'component')} of {problem.max_components}"
    return [
        render(["scenario", *header], figures),
        render(["scenario", "lost at", "cause", "requests"], losses)
        if losses
        else "No request was lost.",
        f"${outcome.cost:,} a month of ${problem.monthly_cost_usd:,}; {size}.",
    ]
