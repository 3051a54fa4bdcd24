"""`tasks`: a split's prompts, to be answered elsewhere."""

from __future__ import annotations

import json

from ..common.text import printable
from .parser import DONE, Args, Parser
from .split_flags import add_split_flags, read_split


def configure(parser: Parser) -> None:
    add_split_flags(parser)
    parser.add_argument("--json", action="store_true", help="one JSON line per task")
    parser.add_argument("--with-reference", action="store_true", help="include an answer")


def execute(args: Args) -> int:
    track, split = read_split(args)
    shown_system = None
    for task in track.select(split):
        raw, messages = track.to_json(task), track.messages(task)
        reference = raw.pop("reference", None)
        if args.json:
            head = {"taskId": raw.pop("id"), "family": raw.pop("family")}
            line = {**head, "messages": [message._asdict() for message in messages], **raw}
            print(json.dumps(line | ({"reference": reference} if args.with_reference else {})))
            continue
        for message in messages:
            if message.role != "system":
                _section(task.id, message.content)
            elif message.content != shown_system:
                _section(
                    "system prompt, the same for the tasks below", shown_system := message.content
                )
        if args.with_reference:
            _section(f"{task.id}: reference", json.dumps(reference))
    return DONE


def _section(title: str, text: str) -> None:
    print(*map(printable, [f"===== {title} =====", *text.split("\n"), ""]), sep="\n")
