"""`grade`: replies that were obtained elsewhere."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..common.chat import Message
from ..common.editions import edition_of, edition_of_ids
from ..common.errors import BenchError
from ..common.files import label, read_text
from ..common.rows import Row
from ..common.text import plural, to_json, unknown, well_formed
from ..common.writing import OutputFile
from ..providers.base import ProviderError, Reply
from ..results.document import Header, Result, make_header, make_result
from ..results.splits import edition_in, split_to_json, with_edition_of
from ..runner.episode import History, Mode, Turn, play
from ..runner.keyless import play_each
from ..tracks.base import Split, Track
from ..tracks.splits import choose_split
from . import views
from .modes import add_turn_flags, read_mode, with_feedback_level
from .output import add_output_flags, add_submitter_flag, claim_out, deliver
from .parser import INCOMPLETE, Args, Parser, note
from .reply_lines import Line, Slot, author, read_lines
from .resuming import earlier_result, paid_replies
from .run_files import RunFiles
from .split_flags import SPELLING, add_split_flags, read_request
from .warnings import exit_status, warn_of


def configure(parser: Parser) -> None:
    lines = 'JSON Lines of {"taskId", "reply"}, or - for standard input; a task may repeat'
    parser.add_argument("file", metavar="FILE", help=lines)
    who = "who wrote them (default: the lines' \"model\", or else the file's name)"
    parser.add_argument("--model", metavar="NAME", help=who)
    how = "how the replies were obtained; the result and the leaderboard show it"
    parser.add_argument("--conditions", metavar="TEXT", help=how)
    redo = "on the trained track, train only what is missing"
    parser.add_argument("--resume", nargs="?", const=True, metavar="JOURNAL", help=redo)
    add = parser.add_argument_group('episodes (later lines have a "turn")').add_argument
    add_turn_flags(add, turns=1)
    add("--next", metavar="FILE", help="write the prompts of the turns that have no reply yet")
    add_split_flags(parser)
    add_output_flags(parser)
    add_submitter_flag(parser)


class _Replies:
    """This gives each episode its lines, and notes the turns that have no reply yet."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.unused = {line.slot: line for line in lines}
        self.wanted: dict[Slot, list[Any]] = {}  # each with the conversation so far

    def play(self, track: Track[Any], task: Any, model: str, sample: int, mode: Mode) -> Row:
        def ask(history: History) -> Turn:
            turn = 1 + (history.fresh_try or len(history.played))
            slot = Slot(task.id, sample, turn, bool(history.fresh_try))
            if line := self.unused.pop(slot, None):
                return Turn(Reply(well_formed(line.reply)))
            self.wanted[slot] = history.conversation(track, task)
            raise ProviderError(f"turn {turn} has no reply yet")

        row = play(track, task, model, sample, mode, ask)
        if row["status"] == "ERROR" and mode.control:  # so that both arms can be asked at once
            first_try = Slot(task.id, sample, 2, True)
            if not row["control"] and first_try not in self.unused:
                self.wanted[first_try] = list(track.messages(task))
        return row

    def prompts(self) -> Iterator[str]:
        for slot, conversation in self.wanted.items():
            messages = [entry._asdict() for entry in conversation if isinstance(entry, Message)]
            yield to_json(slot.to_json() | {"messages": messages}) + "\n"


def execute(args: Args) -> int:
    if args.next and args.turns < 2:
        raise BenchError("--next writes the prompts of later turns; add --turns=2 or more")
    request = read_request(args, ids_follow=True)
    lines = read_lines(args.file, several_turns=args.turns > 1)
    track, split = choose_split(request._replace(edition=_edition(args, lines)), SPELLING)
    track = track.with_feedback(args.feedback)
    tasks, split, unanswered = _answered_tasks(args, track, split, lines)
    model = args.model or author(args.file, lines)
    firsts = [line.slot for line in lines if line.slot.turn == 1]
    counts = set(Counter(slot.task_id for slot in firsts).values())
    asked = list(tasks.values())
    recorded = split_to_json(with_edition_of(asked, split))
    samples = counts.pop() if len(counts) == 1 else None
    mode = read_mode(args, track, tool_calls=0, samples=samples)
    mode = with_feedback_level(mode, track, edition_in(recorded))
    replies = _Replies(lines)

    def header() -> Header:
        return make_header(track, recorded, asked, mode, {model: model}, {})

    def grade_all(grader: Track[Any]) -> list[Row]:
        jobs = (
            partial(replies.play, grader, tasks[slot.task_id], model, slot.sample, mode)
            for slot in firsts
        )
        return play_each(grader, jobs)

    def result() -> Result:
        made = make_result(track, header(), rows, asked, args.submitter)
        if args.conditions:
            made["conditions"] = args.conditions
        return made

    prompts = OutputFile(args.next, args.overwrite, _holds_only_prompts) if args.next else None
    if track.slow:
        files = RunFiles(args, header())
        out: OutputFile | None = files.claim(_holds_only(earlier_result(files), lines))
        with files.journal() as journal:
            rows = grade_all(track.with_notebook(journal))
    elif args.resume:
        raise BenchError(f"the {track.name} track grades at once, so there is nothing to --resume")
    else:
        out = claim_out(args)
        rows = grade_all(track)
    if prompts:
        prompts.write(replies.prompts())
    if replies.wanted:
        where = f"are in {args.next}" if args.next else "are written by --next=FILE"
        note(f"{plural(len(replies.wanted), 'turn')} still to answer, whose prompts {where}.")
        note('Add "reply" to each of those lines, append them to the replies, and grade again.')
        return INCOMPLETE
    for line in replies.unused.values():
        raise BenchError(f"{line.place}: no episode comes to that turn; see --turns and --control")
    view = views.lift_view if mode.turns > 1 else views.board_view
    deliver(args, out, result, lambda style: view(track, rows, mode, style))
    warn_of(rows)
    if unanswered:
        note(f"warning: {plural(unanswered, 'task')} had no reply and no score")
    return exit_status(rows)


def _answered_tasks(
    args: Args, track: Track[Any], split: Split, lines: Sequence[Line]
) -> tuple[dict[str, Any], Split, int]:
    """Return the tasks by id, their split, and how many more the flags had chosen."""
    # An id is an address, so the split flags are needed only to bound it, or for a task file.
    bounded = bool(split.generate or split.tasks_file or split.only or split.tiers or args.curated)
    known = {task.id: task for task in track.select(split)}
    tasks: dict[str, Any] = {}
    for line in lines:
        task_id = line.slot.task_id
        if task_id in tasks:
            continue
        try:
            if bounded and task_id not in known:
                raise BenchError(f"in this split, {unknown('task id', task_id, known)}")
            tasks[task_id] = known.get(task_id) or track.find(task_id)
        except BenchError as error:
            raise BenchError(f"{line.place}: {error}") from None
    if tasks.keys() == known.keys():
        return known, split, 0
    unanswered = len(known) - len(tasks) if bounded else 0
    return tasks, split._replace(only=tuple(tasks)), unanswered


def _holds_only_prompts(path: str) -> bool:
    """Say whether --next wrote this file, and no reply has been added to it."""
    try:
        lines = [json.loads(line) for line in read_text(path, is_input=False).split("\n") if line]
        return all(list(line)[3:] == ["control", "messages"] for line in lines)
    except (BenchError, ValueError, TypeError, RecursionError):
        return False


def _holds_only(result: Result | None, lines: Sequence[Line]) -> bool:
    """Say whether there is a result, and replacing it would lose no reply."""
    if result is None:
        return False
    given = {well_formed(line.reply) for line in lines}
    return given.issuperset(paid_replies(result["rows"], result["models"]))


def _edition(args: Args, lines: Sequence[Line]) -> int | None:
    """Return the edition that the replies were written for, as their ids say."""
    ids = [line.slot.task_id for line in lines]
    if args.tasks:  # its ids may be of any form
        return args.edition or max(map(edition_of, ids))
    try:
        return edition_of_ids(ids, args.edition)
    except BenchError as error:
        raise BenchError(f"{label(args.file)}: {error}") from None
