"""One turn of a real model: a call, or a run of calls while it uses the tool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..common.chat import Tool
from ..common.text import plural, quote
from ..providers.base import DONE, Entry, Reply, ToolResults, Usage
from ..tracks.base import Track
from .episode import History, Mode, Turn

Call = Callable[[Sequence[Entry], Sequence[Tool]], Reply]

_ROUNDS_OF_GRACE = 1  # to submit in, after being told that the calls are used up


def take_turn(track: Track[Any], task: Any, mode: Mode, history: History, call: Call) -> Turn:
    conversation = history.conversation(track, task)
    if not mode.tool_calls:
        return Turn(call(conversation, ()))

    limit = f" You may call it {plural(mode.tool_calls, 'time')} in a turn."
    assert track.tool is not None
    tool = track.tool._replace(description=track.tool.description + limit)
    previous = history.played[-1][1] if history.played else None
    exchanges: list[Entry] = []
    log: list[dict[str, str]] = []
    replies: list[Reply] = []
    while True:
        replies.append(reply := call([*conversation, *exchanges], [tool]))
        if (
            reply.stop != DONE
            or not reply.calls
            or len(replies) > mode.tool_calls + _ROUNDS_OF_GRACE
        ):
            break
        answers = []
        for request in reply.calls:
            if len(log) >= mode.tool_calls:
                answer = "No calls are left. Give your final answer now, as text."
            else:
                known = request.name == tool.name
                answer = (
                    track.use_tool(task, request.arguments, previous)
                    if known
                    else f"There is no tool {quote(request.name)}; there is only {tool.name}."
                )
                log.append({"name": request.name, "arguments": request.arguments, "answer": answer})
            answers.append((request, answer))
        exchanges += [reply, ToolResults(tuple(answers))]
    usage = Usage(*map(sum, zip(*(r.usage for r in replies if r.usage))))
    return Turn(reply._replace(usage=usage, ms=sum(r.ms for r in replies)), exchanges, log)
