"""The score by class, and what a revision did."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum

from ...common.rows import Row
from ...common.sequences import group_by
from ...common.table import Cell, Table
from ..base import Json


def _mean(numbers: Sequence[float]) -> float | None:
    return round(fsum(numbers) / len(numbers), 1) if numbers else None


def _revisions(rows: Sequence[Row]) -> Json:
    """The first turn against the second."""
    pairs = [row["turns"][:2] for row in rows]
    fresh = [row["control"][0]["score"] for row in rows if row.get("control")]
    overshot = undershot = 0
    for first, second in ([turn["facts"] for turn in pair] for pair in pairs):
        before, after = set(first["broken"]), set(second["broken"])
        # Of a canvas that never ran no limit held, and one that does not run mends nothing.
        overshot += "cost" in first and bool(after - before)
        undershot += bool(after & before) or "cost" not in second
    return {
        "revised": len(pairs),
        "firstScore": _mean([first["score"] for first, _ in pairs]),
        "secondScore": _mean([second["score"] for _, second in pairs]),
        "change": _mean([second["score"] - first["score"] for first, second in pairs]),
        "freshScore": _mean(fresh),
        "fixed": sum(second["pass"] for _, second in pairs),
        "overshot": overshot,
        "undershot": undershot,
    }


def measure(rows: Sequence[Row]) -> Json:
    classes = group_by(rows, lambda row: row["family"])
    by_class = {
        name: {
            "score": _mean([r["score"] or 0 for r in own]),
            "passed": sum(r["pass"] for r in own),
            "total": len(own),
        }
        for name, own in classes.items()
    }
    revised = [row for row in rows if len(row["turns"]) > 1]
    return {"classes": by_class} | ({"revisions": _revisions(revised)} if revised else {})


def tables(measured: Sequence[tuple[str, Json]]) -> list[Table]:
    def cell(entry: Json | None) -> Cell:
        return f"{entry['score']:.1f} ({entry['passed']}/{entry['total']})" if entry else None

    classes = dict.fromkeys(name for _, m in measured for name in m["classes"])
    scores = [[name, *(cell(m["classes"].get(c)) for c in classes)] for name, m in measured]
    revisions = [[name, *m["revisions"].values()] for name, m in measured if "revisions" in m]
    header = ["revised", "first", "second", "change", "fresh try", "fixed", "overshot", "undershot"]
    note = (
        "Mean scores of the designs that failed at first. A revision overshot if it broke a limit "
        "that had held, and undershot if it left one broken; it can do both."
    )
    by_class = Table("Score by class, and problems passed", ["contender", *classes], scores)
    return [
        by_class,
        *[Table("Revisions", ["contender", *header], revisions, note)] * bool(revisions),
    ]
