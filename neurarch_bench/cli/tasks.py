"""`tasks`: a split's prompts, to be answered elsewhere."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..common.editions import edition_of
from ..common.text import plural, printable, to_json
from ..runner.keyless import admission_problems
from ..tracks.base import Track
from .parser import DONE, NEGATIVE, Args, Parser, note
from .split_flags import add_split_flags, read_split


def configure(parser: Parser) -> None:
    add_split_flags(parser)
    parser.add_argument("--json", action="store_true", help="one JSON line per task")
    parser.add_argument("--with-reference", action="store_true", help="include an answer")
    proof = "prove that each reference passes, and that noop and every gaming policy fail"
    parser.add_argument("--validate", action="store_true", help=proof)


def execute(args: Args) -> int:
    track, split = read_split(args)
    if args.validate:
        return _validate(track, track.select(split), args.json)
    show = _as_json if args.json else _as_text
    tasks = _warning_of_void(track, track.select(split))
    sys.stdout.writelines(show(track, tasks, args.with_reference))
    return DONE


def _warning_of_void(track: Track[Any], tasks: Iterable[Any]) -> Iterator[Any]:
    for task in tasks:
        if reason := track.why_void(task):
            note(f"warning: {task.id} is void, and counts in no score: {reason}")
        yield task


def _as_json(track: Track[Any], tasks: Iterable[Any], with_reference: bool) -> Iterator[str]:
    for task in tasks:
        raw = track.to_json(task)
        messages = track.messages(task)
        reference = raw.pop(track.answer_key, None)
        if not with_reference:
            for key in track.secret_keys:
                del raw[key]
        head = {"taskId": raw.pop("id"), "family": raw.pop("family")}
        line = {**head, "messages": [message._asdict() for message in messages], **raw}
        if with_reference:
            line["reference"] = reference
        yield to_json(line) + "\n"


def _as_text(track: Track[Any], tasks: Iterable[Any], with_reference: bool) -> Iterator[str]:
    shown_system = None
    for task in tasks:
        for message in track.messages(task):
            if message.role != "system":
                yield _section(task.id, message.content)
            elif message.content != shown_system:
                shown_system = message.content
                yield _section("system prompt, the same for the tasks below", shown_system)
        if with_reference:
            reference = track.to_json(task).get(track.answer_key)
            yield _section(f"{task.id}: reference", json.dumps(reference))


def _validate(track: Track[Any], tasks: Sequence[Any], as_json: bool) -> int:
    rejected = 0
    for task in tasks:
        problems = admission_problems(track, task)
        if problems:
            rejected += 1
        if as_json:
            print(json.dumps({"taskId": task.id, "ok": not problems, "problems": problems}))
        else:
            for problem in problems:
                print(printable(f"{task.id}: {problem}"))
    if not as_json:
        cheats = track.must_fail(edition_of(tasks[0].id))
        others = plural(len(cheats) - 1, "gaming policy", "gaming policies")
        print(
            f"{len(tasks) - rejected:,} of {plural(len(tasks), 'task')} sound. To be sound, the "
            f"reference must pass, and noop and {others} must fail."
        )
    return NEGATIVE if rejected else DONE


def _section(title: str, text: str) -> str:
    return "\n".join(map(printable, [f"===== {title} =====", *text.split("\n")])) + "\n\n"
