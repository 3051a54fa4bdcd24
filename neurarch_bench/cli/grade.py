"""`grade`: replies that were obtained elsewhere."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from ..common.editions import edition_of, edition_of_ids
from ..common.errors import BenchError
from ..common.files import label, read_records
from ..common.rows import Row
from ..common.text import fold, join, plural, quote, unknown, well_formed
from ..common.writing import Output
from ..results.document import Header, Result, make_header, make_result
from ..results.splits import split_to_json, with_edition_of
from ..runner.episode import Mode
from ..runner.keyless import grade_text, play_each
from ..tracks.base import Track
from ..tracks.splits import choose_split
from . import views
from .output import add_output_flags, add_submitter_flag, claim_out, deliver
from .parser import Args, Parser, note
from .resuming import earlier_result, paid_replies
from .run_files import RunFiles
from .split_flags import SPELLING, add_split_flags, read_request
from .warnings import exit_status, warn_of


class _Line(NamedTuple):
    place: str
    task_id: str
    reply: str
    model: str


def configure(parser: Parser) -> None:
    lines = 'JSON Lines of {"taskId", "reply"}, or - for standard input; a task may repeat'
    parser.add_argument("file", metavar="FILE", help=lines)
    who = "who wrote them (default: the lines' \"model\", or else the file's name)"
    parser.add_argument("--model", metavar="NAME", help=who)
    redo = "on the trained track, train only what is missing"
    parser.add_argument("--resume", nargs="?", const=True, metavar="JOURNAL", help=redo)
    add_split_flags(parser)
    add_output_flags(parser)
    add_submitter_flag(parser)


def execute(args: Args) -> int:
    request = read_request(args, ids_follow=True)
    lines = list(_lines(args.file))
    request = request._replace(edition=_edition(args, lines))
    track, split = choose_split(request, SPELLING)
    # An id is an address, so the split flags are needed only to bound it, or for a task file.
    bounded = bool(split.generate or split.tasks_file or split.only or split.tiers or args.curated)
    known = {task.id: task for task in track.select(split)}
    tasks: dict[str, Any] = {}
    samples: Counter[str] = Counter()
    model = args.model or _author(args.file, lines)
    replies = []
    for place, task_id, reply, _ in lines:
        if task_id not in tasks:
            try:
                if bounded and task_id not in known:
                    raise BenchError(f"in this split, {unknown('task id', task_id, known)}")
                tasks[task_id] = known.get(task_id) or track.find(task_id)
            except BenchError as error:
                raise BenchError(f"{place}: {error}") from None
        replies.append((tasks[task_id], model, samples[task_id], reply))
        samples[task_id] += 1

    if tasks.keys() == known.keys():
        tasks = known
    else:
        split = split._replace(only=tuple(tasks))
    counts = set(samples.values())
    mode = Mode(samples=counts.pop() if len(counts) == 1 else None)
    asked = list(tasks.values())

    def header() -> Header:
        recorded = split_to_json(with_edition_of(asked, split))
        return make_header(track, recorded, asked, mode, {model: model}, {})

    def grade_all(grader: Track[Any]) -> list[Row]:
        return play_each(grader, (partial(grade_text, grader, *each) for each in replies))

    if track.slow:
        files = RunFiles(args, header())
        out: Output | None = files.claim(_holds_only(earlier_result(files), lines))
        with files.journal() as journal:
            rows = grade_all(track.with_notebook(journal))
    elif args.resume:
        raise BenchError(f"the {track.name} track grades at once, so there is nothing to --resume")
    else:
        out, rows = claim_out(args), grade_all(track)
    deliver(
        args,
        out,
        lambda: make_result(track, header(), rows, asked, args.submitter),
        lambda style: views.board_view(track, rows, mode, style),
    )
    warn_of(rows)
    if bounded and (unanswered := len(known) - len(tasks)):
        note(f"warning: {plural(unanswered, 'task')} had no reply and no score")
    return exit_status(rows)


def _holds_only(result: Result | None, lines: Sequence[_Line]) -> bool:
    """Say whether there is a result, and replacing it would lose no reply."""
    if result is None:
        return False
    given = {well_formed(line.reply) for line in lines}
    return given.issuperset(paid_replies(result["rows"], result["models"]))


def _edition(args: Args, lines: Sequence[_Line]) -> int | None:
    """Return the edition that the replies were written for, as their ids say."""
    ids = [line.task_id for line in lines]
    if args.tasks:  # its ids may be of any form
        return args.edition or max(map(edition_of, ids))
    try:
        return edition_of_ids(ids, args.edition)
    except BenchError as error:
        raise BenchError(f"{label(args.file)}: {error}") from None


def _author(path: str, lines: Sequence[_Line]) -> str:
    if len(named := list(dict.fromkeys(line.model for line in lines if line.model))) > 1:
        models = join(map(quote, named), limit=3)
        raise BenchError(f"{label(path)} mixes {models}; split it, or pool them with --model NAME")
    return named[0] if named else "replies" if path == "-" else PurePath(path).stem


def _lines(path: str) -> Iterator[_Line]:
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
        model = fields.get("model")
        yield _Line(place, task_id.strip(), reply, model if isinstance(model, str) else "")
