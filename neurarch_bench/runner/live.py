"""Episodes of real contenders. A turn is a call, or a run of calls while the tool is in use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ..common.chat import Tool
from ..common.rows import Row, all_turns, row_key
from ..common.text import plural, quote, well_formed
from ..providers.base import DONE, Entry, ProviderError, Reply, ToolResults, total_usage
from ..tracks.base import Track
from .batching import Batching
from .calls import Call, CallLimits, Calls, Job, request_key
from .episode import NO_CALLS_LEFT, History, Mode, Turn, play, turn_stored_in
from .keyless import play_each
from .ledger import COST_DECIMALS, Ledger
from .progress import Progress

_ROUNDS_OF_GRACE = 1  # to submit in, after being told that the calls are used up


def run_live(
    track: Track[Any],
    tasks: Sequence[Any],
    mode: Mode,
    ledger: Ledger,
    limits: CallLimits,
    batch: bool = False,
    begun: Sequence[Row] = (),
) -> dict[str, list[Row]]:
    """Return each contender's rows, by task and then by sample. `begun` are rows to go on from."""
    by_id = {task.id: task for task in tasks}
    journal = ledger.journal
    labels = ledger.providers
    begun_by_job = {row_key(row): row for row in begun}

    def episode(job: Job, call: Call) -> Row:
        task = by_id[job.name]

        def ask(history: History) -> Turn:
            kept = turn_stored_in(begun_by_job[job], history) if job in begun_by_job else None
            return kept or _take_turn(track, task, mode, call, history)

        return journal.rows.get(job) or play(track, task, job.provider, job.sample, mode, ask)

    def work(job: Job, call: Call) -> tuple[Row, str]:
        row = episode(job, call)
        return row, row["status"]

    samples = range(mode.samples or 1)
    jobs = [Job(label, name, sample) for name in by_id for sample in samples for label in labels]
    rows: dict[Job, Row] = {}
    if batch or journal.open_batches():  # what is out is collected, even by a run without --batch
        rows = _in_rounds(track, jobs, episode, Batching(ledger, limits.retries), batch)
    left = [job for job in jobs if job not in rows]
    if left:
        rows |= Calls(ledger, limits, work).run(left, Progress(len(left)))
    return {label: [rows[job] for job in jobs if job.provider == label] for label in labels}


def _in_rounds(
    track: Track[Any],
    jobs: Sequence[Job],
    episode: Callable[[Job, Call], Row],
    batching: Batching,
    may_send: bool,
) -> dict[Job, Row]:
    """Return the rows that batches settle."""
    rows: dict[Job, Row] = {}
    while jobs:
        episodes = (partial(episode, job, partial(batching.call, job)) for job in jobs)
        rows |= zip(jobs, play_each(track, episodes))
        jobs = [job for job in jobs if rows[job]["status"] == "ERROR"]
        if not batching.next_round(may_send):
            break
    if may_send:
        return rows
    left = {job for job in jobs if job.provider not in batching.stopped()}
    return {job: row for job, row in rows.items() if job not in left}


def _take_turn(
    track: Track[Any], task: Any, mode: Mode, call_in_try: Call, history: History
) -> Turn:
    """Ask for one turn, answering the model's tool calls until it gives a final reply."""
    call = partial(call_in_try, history.fresh_try)
    conversation = history.conversation(track, task)
    if not mode.tool_calls:
        return Turn(call(conversation, ()))

    limit = f" You may call it {plural(mode.tool_calls, 'time')} in a turn."
    assert track.tool is not None
    tool = track.tool._replace(description=track.tool.description + limit)
    previous_grade = history.played[-1][1] if history.played else None
    exchanges: list[Entry] = []
    log: list[dict[str, str]] = []
    replies: list[Reply] = []
    while True:
        reply = call([*conversation, *exchanges], [tool])
        replies.append(reply)
        out_of_rounds = len(replies) > mode.tool_calls + _ROUNDS_OF_GRACE
        if reply.stop != DONE or not reply.calls or out_of_rounds:
            break
        answers = []
        for request in reply.calls:
            if len(log) >= mode.tool_calls:
                answer = NO_CALLS_LEFT
            else:
                if request.name == tool.name:
                    answer = track.use_tool(task, request.arguments, previous_grade)
                else:
                    answer = f"There is no tool {quote(request.name)}; there is only {tool.name}."
                log.append({"name": request.name, "arguments": request.arguments, "answer": answer})
            answers.append((request, answer))
        exchanges += [reply, ToolResults(tuple(answers))]
    return Turn(_with_totals(replies), exchanges, log)


def _with_totals(replies: Sequence[Reply]) -> Reply:
    """Return the last reply, with the usage, time and cost of them all."""
    usage = total_usage(replies)
    costs = [reply.cost for reply in replies if reply.cost is not None]
    return replies[-1]._replace(
        usage=usage,
        ms=sum(reply.ms for reply in replies),
        cache_writes=sum(reply.cache_writes for reply in replies),
        cost=round(sum(costs), COST_DECIMALS) if usage and costs else None,
    )


def contradicts(
    track: Track[Any], task: Any, mode: Mode, replies: Mapping[str, Reply], row: Row
) -> bool:
    """Say whether a journal's replies answer one of the row's requests in another way."""
    job = Job(*row_key(row))

    def call(fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        reply = replies.get(request_key(job, fresh_try, conversation, tools))
        if reply is None:
            raise ProviderError("the reply is not in the journal")
        return reply

    ask = partial(_take_turn, track, task, mode, call)
    held = play(track, task, job.provider, job.sample, mode, ask)
    turns = zip(all_turns(held), all_turns(row))
    return any(well_formed(ours["reply"]) != well_formed(theirs["reply"]) for ours, theirs in turns)
