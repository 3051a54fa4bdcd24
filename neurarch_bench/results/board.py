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

_USUAL_KS = (1, 2, 4, 5, 8, 10, 16, 32, 64, 100)  # for pass@k


def grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    return group_by(rows, itemgetter(key))


def scored(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if is_scored(row)]


def per_task(rows: Iterable[Row], value: Callable[[Row], float]) -> dict[str, float]:
    """Return each task's mean over its samples, so that more samples give it no more weight."""
    return {
        task: fmean([value(row) for row in group])
        for task, group in grouped(scored(rows), "taskId").items()
    }


def pass_rate(rows: Iterable[Row]) -> dict[str, Any]:
    """Return the pass rate over tasks, and its 95% interval."""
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
    """Return the totals of one contender's rows."""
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
        cost = math.fsum(turn.get("cost", 0) for turn in turns)
        totals["cost"] = round(cost, 6)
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
    groups = grouped(rows, "taskId").values()
    tasks = [(len(group), sum(row["pass"] for row in group)) for group in groups]
    most = min(samples for samples, _ in tasks)
    ks = sorted({k for k in (*_USUAL_KS, most) if k <= most})
    return {str(k): round(fmean([stats.pass_at_k(*task, k) for task in tasks]), 4) for k in ks}


def measured(track: Track[Any], rows: Sequence[Row]) -> dict[str, Any]:
    """Return the track's own figures under "measures", or an empty dict if it has none."""
    try:
        graded = scored(rows)
        measures = track.measure(graded) if graded else None
    except (LookupError, TypeError) as error:
        raise BenchError(f"the facts stored with a row are damaged ({error!r})") from None
    return {"measures": measures} if measures else {}


def make_board(track: Track[Any], rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Return the totals of each contender in the rows."""
    return [
        {
            "provider": name,
            **summarise(provider_rows, track.headline),
            **measured(track, provider_rows),
        }
        for name, provider_rows in grouped(rows, "provider").items()
    ]
