"""`grade`: replies that were obtained elsewhere."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..common.errors import BenchError
from ..common.files import check_writable, label, read_records
from ..common.text import fold, plural, quote, unknown
from ..results.document import conditions, make_result
from ..results.splits import split_to_json
from ..runner.episode import Mode
from ..runner.keyless import grade_text
from . import views
from .output import add_output_flags, add_submitter_flag, deliver
from .parser import DONE, Args, Parser, note
from .split_flags import add_split_flags, read_split


def configure(parser: Parser) -> None:
    lines = 'JSON Lines of {"taskId", "reply"}, or - for standard input; a task may repeat'
    parser.add_argument("file", metavar="FILE", help=lines)
    parser.add_argument("--model", default="replies", metavar="NAME", help="who wrote the replies")
    add_split_flags(parser)
    add_output_flags(parser)
    add_submitter_flag(parser)


def execute(args: Args) -> int:
    track, split = read_split(args, ids_follow=True)
    if args.out:
        check_writable(args.out, args.overwrite)
    # An id is an address, so the split flags are needed only to bound it, or for a task file.
    bounded = bool(split.generate or split.tasks_file or split.only or split.tiers or args.curated)
    known = {task.id: task for task in track.select(split)}
    tasks: dict[str, Any] = {}
    samples: Counter[str] = Counter()
    rows = []
    for place, task_id, reply in _replies(args.file):
        if task_id not in tasks:
            try:
                if bounded and task_id not in known:
                    raise BenchError(f"in this split, {unknown('task id', task_id, known)}")
                tasks[task_id] = known.get(task_id) or track.find(task_id)
            except BenchError as error:
                raise BenchError(f"{place}: {error}") from None
        rows.append(grade_text(track, tasks[task_id], args.model, samples[task_id], reply))
        samples[task_id] += 1

    if tasks.keys() == known.keys():
        tasks = known
    else:
        split = split._replace(only=tuple(tasks))
        if bounded:
            note(f"note: {plural(len(known) - len(tasks), 'task')} had no reply and no score")
    counts = set(samples.values())
    mode = Mode(samples=counts.pop() if len(counts) == 1 else None)

    def result() -> dict[str, Any]:
        header = conditions(track, split_to_json(split), list(tasks.values()), mode)
        header |= {"models": {args.model: args.model}, "settings": {}}
        return make_result(track, header, rows, list(tasks.values()), args.submitter)

    deliver(args, args.out, result, lambda style: views.board_view(track, rows, mode, style))
    return DONE


def _replies(path: str) -> Iterator[tuple[str, str, str]]:
    records = read_records(path)
    if not records:
        raise BenchError(f"{label(path)} holds no replies")
    for place, raw in records:
        if isinstance(raw, BenchError):
            raise raw
        fields = {fold(key): value for key, value in raw.items()} if isinstance(raw, dict) else {}
        if missing := [key for key in ("taskId", "reply") if fold(key) not in fields]:
            raise BenchError(
                f'{place}: there is no "{missing[0]}"; write {{"taskId": ..., "reply": ...}}'
            )
        if not isinstance(task_id := fields["taskid"], str):
            raise BenchError(f"{place}: taskId is {quote(task_id)} but must be a string")
        reply = "" if fields["reply"] is None else fields["reply"]
        if isinstance(reply, dict) and "actions" in reply:
            reply = json.dumps(reply)
        if not isinstance(reply, str):
            raise BenchError(f"{place}: reply is {quote(reply)} but must be the model's text")
        yield place, task_id.strip(), reply
