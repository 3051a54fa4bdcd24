"""The study: one author's figures for each sentence set, which are never added together."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from ...common.rows import Row
from ...common.sequences import group_by
from ...common.table import Cell, Table, percent, percent_range
from ...economics.training import assumptions, show_dollars
from ..base import Json
from .grading import BLOCKED, MALFORMED, WRONG_INTERFACE
from .sentences import curated_sentences

_COUNTS = ("asked", "returned", "malformed", "blocked")


def measure(rows: Sequence[Row]) -> Json:
    """Return one author's figures for each sentence set."""
    sets = group_by(rows, lambda row: row["family"])
    return {name: _measure_set(set_rows) for name, set_rows in sets.items()}


def _share_blocked(graphs: Sequence[Json]) -> float | None:
    outcomes = [graph["outcome"] for graph in graphs if graph["outcome"] != MALFORMED]
    return round(outcomes.count(BLOCKED) / len(outcomes), 4) if outcomes else None


def _measure_set(rows: Sequence[Row]) -> Json:
    by_repeat: dict[int, list[Json]] = {}
    for row in sorted(rows, key=lambda row: row["sample"]):
        by_repeat.setdefault(row["sample"], []).extend(row["turns"][-1]["facts"]["graphs"])
    graphs = [graph for repeat in by_repeat.values() for graph in repeat]
    outcomes = Counter(graph["outcome"] for graph in graphs)
    rules = Counter(rule for graph in graphs for rule in graph.get("rules", ()))
    shares = list(map(_share_blocked, by_repeat.values()))
    known = [share for share in shares if share is not None]
    novel = {graph["structure"]: graph["novel"] for graph in graphs if "structure" in graph}
    quotes = [graph["dollars"] for graph in graphs if graph.get("dollars") is not None]
    return {
        "asked": sum(row["turns"][-1]["facts"]["asked"] for row in rows),
        "returned": len(graphs) - outcomes[MALFORMED],
        "malformed": outcomes[MALFORMED],
        "blocked": outcomes[BLOCKED],
        "blockedShare": _share_blocked(graphs),
        "blockedShareByRepeat": shares,
        "blockedShareRange": [min(known), max(known)] if known else None,
        "blockers": dict(sorted(rules.items(), key=lambda pair: (-pair[1], pair[0]))),
        "wrongInterface": outcomes[WRONG_INTERFACE],
        "structures": len(novel),
        "beyondGenerator": sum(novel.values()),
        "priced": len(quotes),
        "unpriceable": outcomes[BLOCKED] - len(quotes),
        "medianDollars": float(f"{median(quotes):.6g}") if quotes else None,
        "sumDollars": float(f"{math.fsum(quotes):.6g}") if quotes else None,
    }


def _blocked_cells(figures: Json) -> list[Cell]:
    repeats = ", ".join(percent(share) or "-" for share in figures["blockedShareByRepeat"][:10])
    counts = [figures[key] for key in _COUNTS]
    return [
        *counts,
        percent(figures["blockedShare"]),
        repeats,
        percent_range(figures["blockedShareRange"]),
    ]


def _variety_cells(figures: Json) -> list[Cell]:
    top = ", ".join(f"{rule} {count}" for rule, count in list(figures["blockers"].items())[:3])
    return [
        figures["wrongInterface"],
        figures["structures"],
        figures["beyondGenerator"],
        top or None,
    ]


def _cost_cells(figures: Json) -> list[Cell]:
    amounts = (
        figures[key] and show_dollars(figures[key]) for key in ("medianDollars", "sumDollars")
    )
    return [figures["priced"], figures["unpriceable"], *amounts]


def tables(measured: Sequence[tuple[str, Json]]) -> list[Table]:
    """Lay out the figures of `measure`, with a row for each author and set."""
    entries = [
        ([author, name], figures) for author, sets in measured for name, figures in sets.items()
    ]
    used = {name for _, sets in measured for name in sets}
    workloads = "; ".join(
        f"{s.id} {s.samples:,} x {s.epochs}" for s in curated_sentences() if s.family in used
    )
    name_columns = ["author", "set"]
    return [
        Table(
            "Graphs that would not run",
            [*name_columns, *_COUNTS, "share", "by repeat", "range"],
            [[*names, *_blocked_cells(figures)] for names, figures in entries],
            "The share is of those returned. A malformed one is not JSON, or not a graph.",
        ),
        Table(
            "What was written",
            [*name_columns, "wrong interface", "structures", "beyond generator", "top blockers"],
            [[*names, *_variety_cells(figures)] for names, figures in entries],
            "The counts are of graphs that run. A structure ignores names, order and sizes; one "
            "beyond the generator is one that the keyless author cannot write at any scale.",
        ),
        Table(
            "One training run of each blocked graph",
            [*name_columns, "priced", "unpriceable", "median", "sum"],
            [[*names, *_cost_cells(figures)] for names, figures in entries],
            f"A quote is {assumptions()}. Samples x epochs: {workloads or 'as in the task file'}. "
            "This does not measure whether a design trains well, nor money saved: a graph that "
            "cannot run fails at its first step.",
        ),
    ]
