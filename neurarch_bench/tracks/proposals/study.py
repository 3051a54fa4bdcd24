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


def measure(rows: Sequence[Row]) -> Json:
    sets = group_by(rows, lambda row: row["family"])
    return {name: _measure_set(own) for name, own in sets.items()}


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


def _runs(m: Json) -> list[Cell]:
    repeats = ", ".join(percent(share) or "-" for share in m["blockedShareByRepeat"][:10])
    counts = [m[key] for key in ("asked", "returned", "malformed", "blocked")]
    return [*counts, percent(m["blockedShare"]), repeats, percent_range(m["blockedShareRange"])]


def _variety(m: Json) -> list[Cell]:
    top = ", ".join(f"{rule} {count}" for rule, count in list(m["blockers"].items())[:3])
    return [m["wrongInterface"], m["structures"], m["beyondGenerator"], top or None]


def _cost(m: Json) -> list[Cell]:
    amounts = (m[key] and show_dollars(m[key]) for key in ("medianDollars", "sumDollars"))
    return [m["priced"], m["unpriceable"], *amounts]


def tables(measured: Sequence[tuple[str, Json]]) -> list[Table]:
    entries = [([author, name], m) for author, sets in measured for name, m in sets.items()]
    used = {name for _, sets in measured for name in sets}
    workloads = "; ".join(
        f"{s.id} {s.samples:,} x {s.epochs}" for s in curated_sentences() if s.family in used
    )
    who = ["author", "set"]
    return [
        Table(
            "Graphs that would not run",
            [*who, "asked", "returned", "malformed", "blocked", "share", "by repeat", "range"],
            [[*names, *_runs(m)] for names, m in entries],
            "The share is of those returned. A malformed one is not JSON, or not a graph.",
        ),
        Table(
            "What was written",
            [*who, "wrong interface", "structures", "beyond generator", "top blockers"],
            [[*names, *_variety(m)] for names, m in entries],
            "The counts are of graphs that run. A structure ignores names, order and sizes; one "
            "beyond the generator is one that the keyless author cannot write at any scale.",
        ),
        Table(
            "One training run of each blocked graph",
            [*who, "priced", "unpriceable", "median", "sum"],
            [[*names, *_cost(m)] for names, m in entries],
            f"A quote is {assumptions()}. Samples x epochs: {workloads or 'as in the task file'}. "
            "This does not measure whether a design trains well, nor money saved: a graph that "
            "cannot run fails at its first step.",
        ),
    ]
