"""The score by class, and what a revision did."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from ...common.rows import Row
from ...common.sequences import group_by
from ...common.table import Cell, Table
from ..base import Json


def _mean(numbers: Sequence[float]) -> float | None:
    return round(fmean(numbers), 1) if numbers else None


def _revisions(rows: Sequence[Row]) -> Json:
    """Compare the first turn of each row with its second."""
    pairs = [row["turns"][:2] for row in rows]
    fresh = [row["control"][0]["score"] for row in rows if row.get("control")]
    overshot = undershot = 0
    for first_turn, second_turn in pairs:
        first, second = first_turn["facts"], second_turn["facts"]
        before, after = set(first["broken"]), set(second["broken"])
        # Only a canvas that ran has a cost. One that did not run held no limit, and mends none.
        if "cost" in first and after - before:
            overshot += 1
        if after & before or "cost" not in second:
            undershot += 1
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
    """Return the scores by class, and the effect of revisions if there were any."""
    classes = group_by(rows, lambda row: row["family"])
    by_class = {
        name: {
            "score": _mean([r["score"] or 0 for r in class_rows]),
            "passed": sum(r["pass"] for r in class_rows),
            "total": len(class_rows),
        }
        for name, class_rows in classes.items()
    }
    revised = [row for row in rows if len(row["turns"]) > 1]
    figures: Json = {"classes": by_class}
    if revised:
        figures["revisions"] = _revisions(revised)
    return figures


def tables(measured: Sequence[tuple[str, Json]]) -> list[Table]:
    """Lay out the figures of `measure`, with a row for each contender."""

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
    shown = [Table("Score by class, and problems passed", ["contender", *classes], scores)]
    if revisions:
        shown.append(Table("Revisions", ["contender", *header], revisions, note))
    return shown
