"""The file that `grade` reads: a reply to a line, each with its place in an episode."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from ..common import values
from ..common.errors import BenchError
from ..common.files import label, read_records
from ..common.text import fold, join, quote
from ..results.schema import MAX_SAMPLES
from ..runner.episode import MAX_TURNS

_OPTIONAL: dict[str, values.Reader[Any]] = {
    "turn": values.whole_from(1, f"from 1 to {MAX_TURNS}", MAX_TURNS),
    "sample": values.whole_from(0, f"from 0 to {MAX_SAMPLES:,}", MAX_SAMPLES),
    "control": values.flag,
}


class Slot(NamedTuple):
    """A slot says which reply of a run a line is."""

    task_id: str
    sample: int
    turn: int  # from 1
    control: bool  # a fresh try in place of that turn

    def to_json(self) -> dict[str, Any]:
        return dict(zip(("taskId", "sample", "turn", "control"), self))


class Line(NamedTuple):
    """A line holds one reply, with its place in the file and its slot in the run."""

    place: str
    slot: Slot
    reply: str
    model: str


def read_lines(path: str, several_turns: bool) -> list[Line]:
    """Read a file of replies. The first replies to one task are its samples, in order."""
    records = read_records(path)
    if not records:
        raise BenchError(f"{label(path)} holds no replies")
    lines: dict[Slot, Line] = {}
    samples: Counter[str] = Counter()
    for place, raw in records:
        if isinstance(raw, BenchError):
            raise raw
        line = _line(place, raw, several_turns)
        task_id = line.slot.task_id
        if line.slot.turn == 1:
            line = line._replace(slot=Slot(task_id, samples[task_id], 1, False))
            samples[task_id] += 1
        earlier = lines.setdefault(line.slot, line)
        if earlier is not line:
            raise BenchError(f"{place}: that turn of that sample is already at {earlier.place}")
    return list(lines.values())


def _line(place: str, raw: Any, several_turns: bool) -> Line:
    fields = {fold(key): value for key, value in raw.items()} if isinstance(raw, dict) else {}
    if missing := [key for key in ("taskId", "reply") if fold(key) not in fields]:
        form = '{"taskId": ..., "reply": ...}'
        raise BenchError(f'{place}: there is no "{missing[0]}"; write {form}')
    task_id = fields["taskid"]
    if not isinstance(task_id, str):
        raise BenchError(f"{place}: taskId is {quote(task_id)} but must be a string")
    reply = "" if fields["reply"] is None else fields["reply"]
    if isinstance(reply, dict) and "actions" in reply:
        reply = json.dumps(reply)
    if not isinstance(reply, str):
        raise BenchError(f"{place}: reply is {quote(reply)} but must be the model's text")
    slot = Slot(task_id.strip(), 0, 1, False)
    optional = _OPTIONAL if several_turns else {}
    for key, read in optional.items():
        if fields.get(key) is None:
            continue
        try:
            slot = slot._replace(**{key: read(fields[key])})
        except values.Invalid as wanted:
            raise BenchError(
                f"{place}: {key} is {quote(fields[key])} but must be {wanted}"
            ) from None
    model = fields.get("model")
    return Line(place, slot, reply, model if isinstance(model, str) else "")


def author(path: str, lines: Sequence[Line]) -> str:
    """Return the model that the lines name, or else a name taken from the file."""
    named = list(dict.fromkeys(line.model for line in lines if line.model))
    if len(named) > 1:
        models = join(map(quote, named), limit=3)
        raise BenchError(f"{label(path)} mixes {models}; split it, or pool them with --model NAME")
    if named:
        return named[0]
    return "replies" if path == "-" else PurePath(path).stem
