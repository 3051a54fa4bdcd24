"""The attempts on one task, for the report: each turn with the evidence of its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.rows import Row, TurnRecord
from ..runner.episode import Episode
from ..tracks.base import Grade, Json, Track

_TurnKey = tuple[str, str, str]  # a reply, why it stopped, and its stored facts


class Transcripts:
    """This collects the attempts on one task.

    Contenders often send the same replies, so each distinct turn is graded and stored once.
    """

    def __init__(self, track: Track[Any], task: Any) -> None:
        self._track = track
        self._task = task
        self._seen: dict[tuple[_TurnKey, ...], tuple[int, Grade]] = {}  # by the episode so far
        self._turns: list[Json] = []
        self._attempts: list[Json] = []

    def add(self, row: Row, file: str, submitter: str) -> None:
        self._attempts.append(
            {
                "file": file,
                "submitter": submitter,
                "error": row.get("error", row.get("void")),
                "turns": self._episode(row["turns"]),
                "control": [self._episode([turn])[0] for turn in row.get("control", ())],
            }
        )

    def to_json(self) -> Json:
        shown = [exhibit.to_json() for exhibit in self._track.task_exhibits(self._task)]
        return {"exhibits": shown, "turns": self._turns, "attempts": self._attempts}

    def _episode(self, records: Sequence[TurnRecord]) -> list[Json]:
        episode = Episode(self._track, self._task)
        turns = []
        history: tuple[_TurnKey, ...] = ()
        for record in records:
            facts = record.get("facts", {})
            history += ((record["reply"], record["stop"], repr(facts)),)
            if history not in self._seen:
                grade = episode.step(record["reply"], record["stop"], facts)
                self._seen[history] = len(self._turns), grade
                self._turns.append(self._turn(record, grade))
            position, episode.grade = self._seen[history]
            verdict = {"pass": record["pass"], "score": record["score"]}
            turns.append({"at": position, **verdict, "toolCalls": record.get("toolCalls", [])})
        return turns

    def _turn(self, record: TurnRecord, grade: Grade) -> Json:
        """Return a turn with today's messages, which name the layers that the drawings mark."""
        exhibits = self._track.exhibits(self._task, grade)
        placed = {message for exhibit in exhibits for message in exhibit.failures}
        return {
            "reply": record["reply"],
            "failures": [
                [f.category, f.message] for f in grade.failures if f.message not in placed
            ],
            "exhibits": [exhibit.to_json() for exhibit in exhibits],
        }
