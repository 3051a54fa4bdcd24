"""`run --extend`: more samples, or a higher token limit, on top of an earlier result."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from ..common.errors import BenchError
from ..common.files import label
from ..common.rows import Row, TurnRecord, all_turns
from ..common.text import join
from ..providers.base import CUT_OFF
from ..results.corrected import read_result
from ..results.document import Header
from ..runner.journal import changes_from


class Extension:
    def __init__(self, path: str) -> None:
        self._path, self.result = path, read_result(path)

    def _limit_was_raised(self, header: Header, contender: str) -> bool:
        was, now = (
            h["settings"].get(contender, {}).get("maxTokens") for h in (self.result, header)
        )
        if was and now and now < was:
            raise BenchError(f"cannot extend {label(self._path)} to a limit below its {was:,}")
        return bool(was != now)

    def kept_rows(self, header: Header) -> list[Row]:
        """Return each paid row, as far as it still stands. A turn that was cut off may not."""
        stored: Mapping[str, Any] = self.result
        if changes := changes_from(_fixed({key: stored[key] for key in header}), _fixed(header)):
            only = "only --samples and --max-tokens may change"
            raise BenchError(f"cannot extend {label(self._path)}: {join(changes)}; {only}")
        if header["mode"]["samples"] < (samples := stored["mode"]["samples"] or 0):
            raise BenchError(
                f"cannot extend {label(self._path)} to fewer than its {samples} samples"
            )
        rows = []
        for row in self.result["rows"]:
            if row["provider"] in header["settings"]:
                raised = self._limit_was_raised(header, row["provider"])
                rows.append(_before_any_cut(row) if raised else row)
        return rows

    def history(self, header: Header) -> list[dict[str, Any]]:
        """Return what the new result records: each earlier stage, and what was kept of it."""
        paid = [row for row in self.result["rows"] if row["provider"] in header["settings"]]
        had, kept = (
            sum(len(all_turns(r)) for r in rows) for rows in (paid, self.kept_rows(header))
        )
        stage = {
            "generatedAt": self.result["generatedAt"],
            "samples": self.result["mode"]["samples"],
            "settings": self.result["settings"],
            "turnsKept": kept,
            "turnsDropped": had - kept,
        }
        return [*self.result.get("extends", ()), stage]


def _fixed(header: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: own | {"maxTokens": None} for name, own in header["settings"].items()}
    return {**header, "mode": header["mode"] | {"samples": None}, "settings": settings}


def _before_any_cut(row: Row) -> Row:
    def whole(turns: list[TurnRecord]) -> list[TurnRecord]:
        return list(takewhile(lambda turn: turn["stop"] != CUT_OFF, turns))

    return {**row, "turns": whole(row["turns"]), "control": whole(row.get("control", []))}
