"""`compare`: two contenders, paired task by task."""

from __future__ import annotations

import json
import os
from typing import Any

from ..common.errors import BenchError
from ..common.files import label
from ..common.table import Cell, percent, render
from ..common.text import join, unknown
from ..results.compare import compare
from ..results.lift import Gap
from ..results.runs import RESULTS_FOLDER, Run, load_runs
from ..tracks.base import PASS_RATE
from .output import add_format_flag
from .parser import DONE, INCOMPLETE, Args, Parser, note
from .views import points, real_range


def configure(parser: Parser) -> None:
    who = "a result file of one contender; or a model, a provider or SUBMITTER/MODEL"
    parser.add_argument("a", metavar="A", help=who)
    parser.add_argument("b", metavar="B", help="the same")
    where = f"the files or folders to look names up in (default {RESULTS_FOLDER}/)"
    parser.add_argument("--in", dest="paths", nargs="+", default=[], metavar="PATH", help=where)
    add_format_flag(parser)


def execute(args: Args) -> int:
    a = _runs_of(args.a, args.paths)
    b = _runs_of(args.b, args.paths)
    comparisons = compare(a, b)
    if args.format == "json":
        print(json.dumps([{"a": args.a, "b": args.b, **c} for c in comparisons], indent=1))
    elif args.format == "csv":
        keys = ("on", "tasks", "wins", "losses", "gap", "pValue")
        lines = [
            [args.a, args.b, *map(c.get, keys), *(c["interval"] or (None, None))]
            for c in comparisons
        ]
        print(render(["a", "b", *keys, "intervalLow", "intervalHigh"], lines, "csv"))
    else:
        print("\n\n".join(_describe(args.a, args.b, c, args.format) for c in comparisons))
    gaps = [f"warning: {run.name} is incomplete: {run.gap()}" for run in (*a, *b) if run.gap()]
    for gap in gaps:
        note(gap)
    return INCOMPLETE if gaps else DONE


def _runs_of(name: str, paths: list[str]) -> list[Run]:
    """Return the runs of the one contender that a file or a name stands for."""
    if os.path.isfile(name) or name.lower().endswith(".json"):
        runs = load_runs([name])
        if len(runs) != 1:
            holds = join(run.provider for run in runs) or "no rows"
            raise BenchError(f"{label(name)} holds {holds}; write compare A B --in FILE")
        return runs
    by_name: dict[str, list[Run]] = {}
    for run in load_runs(paths):
        aliases = {run.model, run.provider, f"{run.submitter}/{run.model}", run.full_name}
        for alias in aliases:
            by_name.setdefault(alias, []).append(run)
    if name not in by_name:
        raise BenchError(unknown("contender", name, sorted(by_name)))
    models = sorted({run.full_name for run in by_name[name]})
    if len(models) > 1:
        raise BenchError(f"{name} stands for {join(models)}; name one of them")
    return by_name[name]


def _describe(a: str, b: str, comparison: dict[str, Any], style: str) -> str:
    if comparison["measure"] == PASS_RATE.name:
        means = [percent(mean) for mean in comparison["means"]]
        gap = points(Gap(comparison["gap"], comparison["interval"]))
        test = "paired test"
    else:
        means = [f"{comparison['measure']} {mean:.1f}" for mean in comparison["means"]]
        interval = real_range(comparison["interval"]) or "unknown"
        gap = f"{comparison['gap']:+.1f} (95% interval {interval})"
        test = "paired t-test"
    if comparison["significant"]:
        leader = a if comparison["gap"] > 0 else b
        verdict = f"{leader} is better"
    else:
        verdict = "the gap may be noise; more tasks would be needed to tell them apart"
    tasks = f"{comparison['tasks']}"
    if comparison["unpaired"]:
        tasks += f" ({comparison['unpaired']} more were scored for only one)"
    lines: list[list[Cell]] = [
        ["tasks", tasks],
        [a, f"{means[0]}, ahead on {comparison['wins']}"],
        [b, f"{means[1]}, ahead on {comparison['losses']}"],
        ["gap", gap],
        ["verdict", f"{verdict} ({test}, p = {comparison['pValue']:.2g})"],
    ]
    return render(["on", comparison["on"]], lines, style)
