"""`check --track=systems`: one design through the simulator, and where its requests were lost."""

from __future__ import annotations

import json

from ..common.editions import edition_of
from ..common.errors import BenchError
from ..common.files import read_json
from ..common.table import render
from ..common.text import printable
from ..tracks.base import Grade, Split
from ..tracks.systems.canvas import ignored_keys
from ..tracks.systems.exhibits import figures, losses, plot, size_and_cost
from ..tracks.systems.grading import Outcome, grade_canvas
from ..tracks.systems.problem import SystemProblem
from ..tracks.systems.track import PROMPTS
from .output import write_svg
from .parser import DONE, NEGATIVE, Args, note


def execute(args: Args) -> int:
    if not args.only:
        raise BenchError("say which problem the design is for, as --only=bakery")
    track = PROMPTS["full"]
    split = Split(only=(args.only,), tasks_file=args.tasks, edition=edition_of(args.only))
    (problem,) = track.select(split)
    raw = read_json(args.files[0])
    grade = grade_canvas(problem, raw)
    if grade.state:
        for remark in ignored_keys(raw):
            note(f"warning: {remark}")
    if args.svg and grade.state:
        write_svg(args, plot(grade.state.metrics))
    if args.json:
        print(json.dumps(_as_json(grade)))
    elif args.svg != "-" or not grade.state:
        faults = [printable(failure.message) for failure in grade.failures]
        verdict = f"{'PASS' if grade.passed else 'FAIL'}, score {grade.score}."
        tables = _tables(problem, grade.state) if grade.state else []
        print(*tables, "\n".join([*faults, verdict]), sep="\n\n")
    return DONE if grade.passed else NEGATIVE


def _as_json(grade: Grade) -> dict[str, object]:
    lost = {}
    if grade.state:
        for scenario, metrics in grade.state.metrics.items():
            lost[scenario] = [
                {"component": component or None, "cause": cause, "count": count}
                for component, cause, count in metrics.losses
            ]
    failures = [failure.message for failure in grade.failures]
    head = {"ok": grade.passed, "score": grade.score, "failures": failures}
    return {**head, **(grade.facts or {}), "losses": lost}


def _tables(problem: SystemProblem, outcome: Outcome) -> list[str]:
    measured = figures(problem, outcome)
    lost = losses(outcome)
    return [
        render(measured.header, measured.rows),
        lost.note or render(lost.header, lost.rows),
        size_and_cost(problem, outcome),
    ]
