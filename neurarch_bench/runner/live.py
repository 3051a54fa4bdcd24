"""Episodes of real contenders. A turn is a call, or a run of calls while the tool is in use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..common.chat import Tool
from ..common.rows import Row, all_turns, row_key
from ..common.text import plural, quote, well_formed
from ..providers.base import DONE, Entry, Provider, ProviderError, Reply, ToolResults, Usage
from ..tracks.base import Track
from .calls import Call, Calls, Job, Limits, request_key
from .episode import History, Mode, Turn, play
from .journal import Journal
from .progress import Progress

_ROUNDS_OF_GRACE = 1  # to submit in, after being told that the calls are used up


def run_live(
    track: Track[Any],
    tasks: Sequence[Any],
    mode: Mode,
    providers: Mapping[str, Provider],
    journal: Journal,
    limits: Limits,
) -> dict[str, list[Row]]:
    """Return each contender's rows, by task and then by sample."""
    by_id = {task.id: task for task in tasks}

    def work(job: Job, call: Call) -> tuple[Row, str]:
        task = by_id[job.name]
        ask = partial(_take_turn, track, task, mode, call)
        row = journal.rows.get(job) or play(track, task, job.provider, job.sample, mode, ask)
        return row, row["status"]

    samples = range(mode.samples or 1)
    jobs = [Job(label, name, sample) for name in by_id for sample in samples for label in providers]
    rows = Calls(providers, journal, limits, work).run(jobs, Progress(len(jobs)))
    return {label: [rows[job] for job in jobs if job.provider == label] for label in providers}


def _take_turn(track: Track[Any], task: Any, mode: Mode, any_call: Call, history: History) -> Turn:
    call = partial(any_call, history.fresh_try)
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


def contradicts(
    track: Track[Any], task: Any, mode: Mode, replies: Mapping[str, Reply], row: Row
) -> bool:
    """Say whether a journal's replies answer one of the row's requests in another way."""
    job = Job(*row_key(row))

    def call(fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        if (reply := replies.get(request_key(job, fresh_try, conversation, tools))) is None:
            raise ProviderError("the reply is not in the journal")
        return reply

    ask = partial(_take_turn, track, task, mode, call)
    held = play(track, task, job.provider, job.sample, mode, ask)
    turns = zip(all_turns(held), all_turns(row))
    return any(well_formed(ours["reply"]) != well_formed(theirs["reply"]) for ours, theirs in turns)
