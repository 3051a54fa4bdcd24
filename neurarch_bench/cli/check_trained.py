"""`check --track=trained`: one graph, trained on one problem."""

from __future__ import annotations

import json

from ..common.editions import FIRST, NEWEST, edition_of, id_in_edition
from ..common.errors import BenchError
from ..common.files import label, read_json
from ..common.table import Cell, render
from ..common.text import printable
from ..common.values import lookup
from ..interop.models import read_model
from ..interop.svg import draw
from ..tracks.base import Split
from ..tracks.trained import prompt, recipe
from ..tracks.trained.grading import grade_by_training, screen_reply
from ..tracks.trained.plot import plot
from ..tracks.trained.scoring import Losses, mean_loss
from ..tracks.trained.screening import Screened, screen_graph
from ..tracks.trained.task import TrainedTask
from ..tracks.trained.track import PROMPTS
from .output import write_svg
from .parser import DONE, NEGATIVE, Args, note


def execute(args: Args) -> int:
    if not args.only:
        raise BenchError("say which problem the graph is for, as --only=e2:alloy")
    track = PROMPTS["full"]
    task_id = args.only
    if edition_of(task_id) == FIRST and not args.tasks:  # no task of this track is so spelled
        task_id = id_in_edition(task_id, NEWEST)
    split = Split(only=(task_id,), tasks_file=args.tasks, edition=edition_of(task_id))
    (task,) = track.select(split)
    design = _read_design(task, args.files[0])
    if design.report is not None and not design.failures:
        for finding in design.report.findings:
            note(f"warning: {finding.message}")
        track.require_extras()
        note(f"Training it, the start and the reference, on {len(recipe.GRADED_SEEDS)} seeds each.")
    grade = grade_by_training(track.trainer, task, design)
    if args.svg and grade.state.losses:
        write_svg(args, plot(grade.state.losses, task.problem.floor))
    elif args.svg and design.report is not None:
        write_svg(args, draw(design.report))
    failures = [failure.message for failure in grade.failures]
    if args.json:
        head = {"ok": grade.passed, "score": grade.score, "failures": failures}
        print(json.dumps(head | track.describe_grade(grade)))
    elif args.svg != "-":
        losses = grade.state.losses
        verdict = f"{'PASS' if grade.passed else 'FAIL'}, score {grade.score}."
        if losses:
            print(prompt.experiment(task.problem, design, losses.runs), end="\n\n")
            print(_test_table(losses, task.problem.floor), end="\n\n")
        print(*map(printable, failures), verdict, sep="\n")
    return DONE if grade.passed else NEGATIVE


def _read_design(task: TrainedTask, path: str) -> Screened:
    """Read a file that holds a graph, or a plan of edits to the starting graph."""
    raw = read_json(path)
    if isinstance(raw, dict) and lookup(raw, "actions") is not None:
        return screen_reply(task, json.dumps(raw))
    return screen_graph(task, read_model(raw, label(path)).graph)


def _test_table(losses: Losses, floor: float) -> str:
    tested = {"start": losses.start, "yours": losses.test, "reference": losses.reference}
    lines: list[list[Cell]] = [
        [name, f"{mean_loss(test_losses, floor):.4g}", losses.score_of(test_losses, floor)]
        for name, test_losses in tested.items()
    ]
    return render(["design", "test loss", "score"], lines)
