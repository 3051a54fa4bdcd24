"""What the HTTP routes and the MCP tools do: a JSON object in, JSON out. None gives a reference."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from ..common import values
from ..common.editions import edition_of_ids, read_edition
from ..common.errors import BenchError
from ..common.record import Record, field
from ..common.text import join, quote
from ..interop import check as checking
from ..rl.scoring import Scorer, scorer_for
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT, Grade, Split, Track, read_level
from ..tracks.splits import MAX_TASKS, Spelling, SplitRequest, choose_split

MAX_BATCH = 10_000
DEFAULT_COUNT = 20
REQUEST = "the request"
_SPELLING = Spelling(
    "drop it, or ask for split=generated", {"generate": "count", "levels": "level"}
)

Json = dict[str, Any]


class HttpError(BenchError):
    """An error that has an HTTP status of its own. Any other BenchError is a 400."""

    def __init__(
        self, status: HTTPStatus, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


class SplitQuery(Record):
    """A request for a split: "curated", "generated", or the name of a tier."""

    track: str = field(values.name, DEFAULT_TRACK)
    prompt: str = field(values.name, FULL_PROMPT)
    edition: int | None = field(read_edition, None)
    split: str = field(values.name, "generated")
    seed: str | None = field(values.name, None)
    count: int | None = field(values.whole_from(1, f"from 1 to {MAX_TASKS:,}", MAX_TASKS), None)
    families: tuple[str, ...] = field(values.words_of(values.name), ())
    level: tuple[int, ...] = field(values.words_of(read_level), ())

    def load_track(self) -> Track[Any]:
        return load_track(self.track, self.prompt)

    def as_split(self, default_count: int, edition: int | None) -> Split:
        """Return the split that is named. Unless it is generated, `count` only limits a listing."""
        name = self.split.lower()
        track = self.load_track()
        generated = track.generates and name not in ("curated", *track.curated_tiers)
        request = SplitRequest(
            self.track,
            self.prompt,
            edition,
            (self.count or default_count) if generated else None,
            seed=self.seed if generated or self.seed != "0" else None,  # 0 is the default
            tiers=() if name in ("curated", "generated") else (name,),
            families=self.families,
            levels=self.level,
        )
        return choose_split(request, _SPELLING)[1]


class Listing(SplitQuery):
    """A request to list a split's tasks, with or without their messages."""

    messages: bool = field(values.flag, False)


class TaskQuery(SplitQuery):
    """A request that names one task, by its id or by its index in a split."""

    task_id: str | None = field(values.name, None)
    index: int | None = field(values.natural, None)

    def scorer(self) -> Scorer:
        """Return the scorer of the task that is named."""
        self.load_track()  # an unknown prompt is refused, though a grade does not depend on it
        edition = edition_of_ids([self.task_id] if self.task_id else [], self.edition)
        id_at_index = None
        if self.index is not None:
            id_at_index = _id_at(self.as_split(MAX_TASKS, edition), self.index)
        task_id = self.task_id or id_at_index
        if task_id is None:
            raise BenchError("name a task: give taskId, or seed, count and index")
        if id_at_index not in (None, task_id):
            raise BenchError(f"taskId is {quote(task_id)}, but index names {quote(id_at_index)}")
        return scorer_for(task_id, self.track)


@lru_cache(maxsize=4096)
def _id_at(split: Split, index: int) -> str:
    tasks = load_track(split.track).select(split)
    if index >= len(tasks):
        raise BenchError(f"index is {index}, but the split ends at {len(tasks) - 1}")
    return str(tasks[index].id)


class Submission(Record):
    """An answer, given either as the model's text or as a list of edits."""

    reply: str | None = field(values.text, None)
    actions: list[Any] | None = field(values.array, None)

    def text(self) -> str:
        """Return the answer as the text of a reply."""
        if self.reply is not None and self.actions is None:
            return self.reply
        if self.actions is not None and self.reply is None:
            return json.dumps({"actions": self.actions})
        raise BenchError("give one of actions (a list of edits) and reply (the model's text)")


class _GradeRequest(TaskQuery, Submission):
    fields = TaskQuery.fields | Submission.fields


class _BatchRequest(Record):
    items: list[Any] = field(values.array)
    # These two apply to the items that name none of their own.
    track: str = field(values.name, DEFAULT_TRACK)
    edition: int | None = field(read_edition, None)


def as_object(body: Any) -> Json:
    if not isinstance(body, dict):
        raise BenchError(f"{REQUEST} must be a JSON object, not {quote(body)}")
    return body


def describe_task(track: Track[Any], task: Any, with_messages: bool) -> Json:
    """Return what a client is shown of a task."""
    messages = track.messages(task)
    entry = {"id": task.id, "taskId": task.id, "family": task.family}
    entry["observation"] = messages[-1].content
    entry |= track.describe_task(task)
    if reason := track.why_void(task):
        entry["void"] = reason
    if with_messages:
        return entry | {"messages": [message._asdict() for message in messages]}
    return entry


def select(listing: SplitQuery, most: int = MAX_TASKS) -> tuple[Track[Any], Sequence[Any]]:
    """Return the track and the tasks that a query names, refusing a count above `most`."""
    track = listing.load_track()
    most = min(most, track.most_listed)
    if (listing.count or 0) > most:
        raise BenchError(f"count is {listing.count:,}, but at most {most:,} are listed at once")
    split = listing.as_split(DEFAULT_COUNT, listing.edition)
    return track, track.select(split)[: listing.count]


def list_tasks(query: Json) -> list[Json]:
    listing = Listing.parse(query, REQUEST)
    track, tasks = select(listing)
    return [{"index": i, **describe_task(track, t, listing.messages)} for i, t in enumerate(tasks)]


def describe_grade(scorer: Scorer, grade: Grade) -> Json:
    """Return what a client is shown of a grade."""
    reward = scorer.reward(grade)
    void = scorer.track.why_void(scorer.task)
    description: Json = {
        "taskId": scorer.task.id,
        "pass": reward.passed,
        "score": reward.score,
        "reward": reward.value,
        "value": reward.value,  # this name and the next two are those of `rl.Reward`
        "passed": reward.passed,
        "categories": list(reward.categories),
        "failures": list(reward.failures),
        "failureCategories": list(reward.categories),
        **scorer.track.describe_grade(grade),
    }
    if void:
        description["void"] = void
    return description


def grade(body: Any) -> Json:
    """Grade one answer to the task that the body names."""
    request = _GradeRequest.parse(as_object(body), REQUEST)
    scorer = request.scorer()
    return describe_grade(scorer, scorer.grade(request.text()))


def grade_batch(body: Any) -> Json:
    """Grade each item. One that cannot be graded gets its own error, and the rest are kept."""
    raw = {"items": body} if isinstance(body, list) else as_object(body)
    batch = _BatchRequest.parse(raw, REQUEST)
    if len(batch.items) > MAX_BATCH:
        raise BenchError(f"there are {len(batch.items):,} items; the limit is {MAX_BATCH:,}")
    defaults = {"track": batch.track, "edition": batch.edition}
    results = []
    for item in batch.items:
        try:
            results.append(grade(defaults | as_object(item)))
        except BenchError as error:
            results.append({"error": str(error)})
    return {"results": results}


def check(body: Any) -> Json:
    """Check a model: the body itself, or its "graph", beside which stand the options."""
    raw = as_object(body)
    options = {}
    if "graph" in raw and "components" not in raw:
        options = dict(raw)
        raw = options.pop("graph")
    answer = checking.check(raw, "the graph", checking.Options.parse(options, REQUEST))[0]
    unread = [key for key in checking.Options.fields if isinstance(raw, dict) and key in raw]
    if unread:
        form = '{"graph": ..., "batch": 8}'
        answer["notes"] = [*answer.get("notes", ()), f"{join(unread)} went unread; write {form}"]
    return answer
