"""Accuracy by kind, on pairs, and by the number of choices."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum
from statistics import fmean

from ...common.rng import Rng
from ...common.rows import Row
from ...common.sequences import group_by
from ...common.table import Cell, Table, percent, percent_range
from ..base import UNREADABLE, Json
from .recipes import KINDS

_RESAMPLES = 1000
_TAIL = _RESAMPLES // 40  # the resamples beyond each end of a 95% interval


def _facts(row: Row) -> Json:
    return row["turns"][-1]["facts"]


def _share(flags: Sequence[float]) -> float | None:
    return round(fmean(flags), 4) if flags else None


def _accuracy(rows: Sequence[Row]) -> Json:
    """Return the accuracy. Its interval resamples datasets, whose questions go together."""
    groups = sorted(group_by(rows, lambda row: _facts(row)["dataset"]).items())
    cells = [(sum(row["pass"] for row in group), len(group)) for _, group in groups]
    rng = Rng("bootstrap")
    rates = []
    for _ in range(_RESAMPLES):
        right, asked = map(sum, zip(*rng.choices(cells, len(cells))))
        rates.append(right / asked)
    rates.sort()
    return {
        "questions": len(rows),
        "accuracy": _share([row["pass"] for row in rows]),
        "interval": [round(rates[_TAIL], 4), round(rates[-1 - _TAIL], 4)],
    }


def _pairs(rows: Sequence[Row]) -> Json:
    halves = group_by(rows, lambda row: (row["taskId"][:-1], row["sample"])).values()
    pairs = [pair for pair in halves if len(pair) == 2]
    figures = {}
    for name, flips in (("stays", False), ("flips", True)):
        group = [pair for pair in pairs if _facts(pair[0])["flips"] == flips]
        picks = [[_facts(row)["picked"] for row in pair] for pair in group]
        figures[name] = {
            "pairs": len(group),
            "accuracy": _share([row["pass"] for pair in group for row in pair]),
            "bothRight": _share([a["pass"] and b["pass"] for a, b in group]),
            "switchRate": _share([a != b for a, b in picks if a and b]),
        }
    return figures


def fit_known_share(accuracy: dict[int, float]) -> tuple[float, float | None]:
    """Return the least-squares a of accuracy = a + (1 - a) / k, and its R squared."""
    a = fsum((1 - 1 / k) * (rate - 1 / k) for k, rate in accuracy.items())
    a /= fsum((1 - 1 / k) ** 2 for k in accuracy)
    mean = fmean(accuracy.values())
    total_squares = fsum((rate - mean) ** 2 for rate in accuracy.values())
    residual_squares = fsum((rate - a - (1 - a) / k) ** 2 for k, rate in accuracy.items())
    r_squared = round(1 - residual_squares / total_squares, 4) if total_squares > 1e-12 else None
    return round(a, 4), r_squared


def measure(rows: Sequence[Row]) -> Json:
    """Return the accuracy by kind, and on pairs and by number of choices where asked."""
    by_kind = group_by(rows, lambda row: row["family"])
    measures: Json = {
        "chance": _share([1 / _facts(row)["choices"] for row in rows]),
        "formatFailures": sum(UNREADABLE in row["failureCategories"] for row in rows),
        "kinds": {k: _accuracy(by_kind[k]) for k in KINDS if k in by_kind}
        | {"all": _accuracy(rows)},
    }
    if paired := [row for row in rows if "flips" in _facts(row)]:
        measures["pairs"] = _pairs(paired)
    by_count = group_by(rows, lambda row: _facts(row)["choices"])
    if len(by_count) > 1:
        rates = {
            k: _share([r["pass"] for r in group]) or 0 for k, group in sorted(by_count.items())
        }
        a, r_squared = fit_known_share(rates)
        accuracy = {str(k): rate for k, rate in rates.items()}
        measures["choices"] = {"accuracy": accuracy, "a": a, "rSquared": r_squared}
    return measures


def _with_interval(entry: Json | None) -> str | None:
    if entry is None:
        return None
    return f"{percent(entry['accuracy'])} ({percent_range(entry['interval'])})"


def tables(measured: Sequence[tuple[str, Json]]) -> list[Table]:
    """Lay out the figures of `measure`, leaving out any table that has no rows."""
    accuracy: list[list[Cell]] = [
        [
            name,
            *(_with_interval(m["kinds"].get(k)) for k in KINDS),
            percent(m["chance"]),
            m["formatFailures"],
        ]
        for name, m in measured
    ]
    pairs: list[list[Cell]] = [
        [
            name,
            pair_kind,
            p["pairs"],
            *(percent(p[k]) for k in ("accuracy", "bothRight", "switchRate")),
        ]
        for name, m in measured
        for pair_kind, p in m.get("pairs", {}).items()
    ]
    fits = [(name, m["choices"]) for name, m in measured if "choices" in m]
    counts = sorted({k for _, fit in fits for k in fit["accuracy"]}, key=int)
    every = [
        Table(
            "Accuracy by kind of question",
            ["contender", *KINDS, "chance", "no answer"],
            accuracy,
            "With 95% intervals, bootstrapped over datasets.",
        ),
        Table(
            "The same recipes on two datasets",
            ["contender", "winner", "pairs", "accuracy", "both right", "switched"],
            pairs,
            "A contender that ignores the data never switches, and gets no flip wholly right.",
        ),
        Table(
            "By the number of choices",
            ["contender", *counts, "a", "R^2"],
            [
                [n, *(percent(f["accuracy"].get(k)) for k in counts), f["a"], f["rSquared"]]
                for n, f in fits
            ],
            "The fit of accuracy = a + (1 - a) / k: it knows a share a, and guesses the rest.",
        ),
    ]
    return [table for table in every if table.rows]
