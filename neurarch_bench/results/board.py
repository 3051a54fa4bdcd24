"""Totals, derived from rows alone. An ERROR or VOID row counts in no score."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from statistics import fmean
from typing import Any

from ..common.errors import BenchError
from ..common.rows import Row, is_scored, is_uncounted
from ..common.sequences import group_by
from ..tracks.base import PASS_RATE, Headline, Track
from . import stats


def grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    return group_by(rows, itemgetter(key))


def scored(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if is_scored(row)]


def per_task(rows: Iterable[Row], value: Callable[[Row], float]) -> dict[str, float]:
    """Each task's mean over its samples, so that sampling one task more gives it no more say."""
    return {
        task: fmean([value(row) for row in group])
        for task, group in grouped(scored(rows), "taskId").items()
    }


def pass_rate(rows: Iterable[Row]) -> dict[str, Any]:
    rates = list(per_task(rows, lambda row: row["pass"]).values())
    if not rates:
        return {"passRate": None, "interval": None}
    rate = fmean(rates)
    interval = [round(end, 4) for end in stats.wilson(rate, len(rates))]
    return {"passRate": round(rate, 4), "interval": interval}


def _headline(rows: Sequence[Row], headline: Headline) -> dict[str, Any]:
    values = list(per_task(rows, headline.of_row).values())
    interval = stats.t_interval(values)
    return {
        "name": headline.name,
        "value": round(fmean(values), 4) if values else None,
        "interval": interval and [round(end, 4) for end in interval],
    }


def summarise(rows: Sequence[Row], headline: Headline = PASS_RATE) -> dict[str, Any]:
    """The totals of one contender's rows."""
    graded = scored(rows)
    passed = sum(row["pass"] for row in graded)
    turns = [turn for row in graded for turn in row["turns"]]
    tokens = 0 if any(map(is_uncounted, turns)) else sum(row["tokens"] for row in graded)
    scores = list(per_task(graded, lambda row: row["score"] or 0).values())
    categories = Counter(category for row in graded for category in row["failureCategories"])
    totals: dict[str, Any] = {
        "passed": passed,
        "total": len(graded),
        "errors": sum(row["status"] == "ERROR" for row in rows),
        **pass_rate(graded),
        "avgScore": round(fmean(scores), 1) if scores else None,
        "tokensPerSolve": round(tokens / passed) if passed and tokens else None,
        "failureCategories": dict(sorted(categories.items(), key=lambda c: (-c[1], c[0]))),
        "families": {
            family: {"passed": sum(row["pass"] for row in group), "total": len(group)}
            for family, group in grouped(graded, "family").items()
        },
    }
    if tokens and all("cost" in turn for turn in turns if "usage" in turn):
        totals["cost"] = round(cost := math.fsum(turn.get("cost", 0) for turn in turns), 6)
        totals["costPerSolve"] = round(cost / passed, 6) if passed else None
    refusals = Counter(turn["refusalCategory"] for turn in turns if "refusalCategory" in turn)
    if refusals:
        totals["refusals"] = dict(sorted(refusals.items()))
    if void := sum(row["status"] == "VOID" for row in rows):
        totals["void"] = void
    if headline is not PASS_RATE:
        totals["headline"] = _headline(graded, headline)
    if any(row["sample"] for row in graded):
        totals["passAtK"] = _pass_at_k(graded)
    return totals


def _pass_at_k(rows: Sequence[Row]) -> dict[str, float]:
    tasks = [(len(g), sum(row["pass"] for row in g)) for g in grouped(rows, "taskId").values()]
    most = min(samples for samples, _ in tasks)
    ks = sorted({k for k in (1, 2, 4, 5, 8, 10, 16, 32, 64, 100, most) if k <= most})
    return {str(k): round(fmean([stats.pass_at_k(*task, k) for task in tasks]), 4) for k in ks}


def measured(track: Track[Any], rows: Sequence[Row]) -> dict[str, Any]:
    try:
        measures = track.measure(graded) if (graded := scored(rows)) else None
    except (LookupError, TypeError) as error:
        raise BenchError(f"the facts stored with a row are damaged ({error!r})") from None
    return {"measures": measures} if measures else {}


def make_board(track: Track[Any], rows: Sequence[Row]) -> list[dict[str, Any]]:
    return [
        {"provider": name, **summarise(own, track.headline), **measured(track, own)}
        for name, own in grouped(rows, "provider").items()
    ]
