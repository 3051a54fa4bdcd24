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
    """An extension holds an earlier result, and says which of its turns a new run keeps."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.result = read_result(path)

    def _limit_was_raised(self, header: Header, contender: str) -> bool:
        was = self.result["settings"].get(contender, {}).get("maxTokens")
        now = header["settings"].get(contender, {}).get("maxTokens")
        if was and now and now < was:
            raise BenchError(f"cannot extend {label(self._path)} to a limit below its {was:,}")
        return bool(was != now)

    def kept_rows(self, header: Header) -> list[Row]:
        """Return each paid row, as far as it still stands. A turn that was cut off may not."""
        stored: Mapping[str, Any] = self.result
        earlier = {key: stored[key] for key in header}
        if changes := changes_from(_fixed(earlier), _fixed(header)):
            only = "only --samples and --max-tokens may change"
            raise BenchError(f"cannot extend {label(self._path)}: {join(changes)}; {only}")
        samples = stored["mode"]["samples"] or 0
        if header["mode"]["samples"] < samples:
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
        had = sum(len(all_turns(row)) for row in paid)
        kept = sum(len(all_turns(row)) for row in self.kept_rows(header))
        stage = {
            "generatedAt": self.result["generatedAt"],
            "samples": self.result["mode"]["samples"],
            "settings": self.result["settings"],
            "turnsKept": kept,
            "turnsDropped": had - kept,
        }
        return [*self.result.get("extends", ()), stage]


def _fixed(header: Mapping[str, Any]) -> dict[str, Any]:
    """Return a header without the two values that an extension may change."""
    settings = {name: values | {"maxTokens": None} for name, values in header["settings"].items()}
    return {**header, "mode": header["mode"] | {"samples": None}, "settings": settings}


def _before_any_cut(row: Row) -> Row:
    """Return a row with only the turns before the first that was cut off."""

    def whole(turns: list[TurnRecord]) -> list[TurnRecord]:
        return list(takewhile(lambda turn: turn["stop"] != CUT_OFF, turns))

    return {**row, "turns": whole(row["turns"]), "control": whole(row.get("control", []))}
