"""The episodes that are open, within limits on their number, age and size."""

from __future__ import annotations

import secrets
import threading
import time
from http import HTTPStatus
from typing import Any

from ..common import values
from ..common.record import field
from ..rl.environment import DEFAULT_TURNS, RewardedEpisode
from ..runner.episode import MAX_TURNS
from .api import (
    REQUEST,
    HttpError,
    Json,
    Submission,
    TaskQuery,
    as_object,
    describe_grade,
    describe_task,
)

IDLE_SECONDS = 3600
MAX_HELD_CHARS = 64 << 20  # of the replies behind all open episodes, whose graphs are kept
_RETRY = {"Retry-After": "5"}


class _StartRequest(TaskQuery):
    max_turns: int = field(values.whole_from(1, f"from 1 to {MAX_TURNS}", MAX_TURNS), DEFAULT_TURNS)
    feedback: str | None = field(values.name, None)


class _StepRequest(Submission):
    episode_id: str = field(values.name)


class _OpenEpisode:
    def __init__(self, episode: RewardedEpisode) -> None:
        self.episode = episode
        self.touched = time.monotonic()
        self.chars = 0
        self.busy = False


class Episodes:
    """The server's open episodes, by id. Several threads may use it at once."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._chars = 0
        self._open: dict[str, _OpenEpisode] = {}  # the longest idle first
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._open)

    def start(self, body: Any) -> Json:
        """Open an episode, and return its id with its task."""
        request = _StartRequest.parse(as_object(body), REQUEST)
        scorer = request.scorer()
        key = secrets.token_urlsafe(16)
        task = describe_task(request.load_track(), scorer.task, with_messages=True)
        episode = RewardedEpisode(scorer, request.max_turns, request.feedback)
        with self._lock:
            self._expire()
            if len(self._open) >= self._most:
                message = f"{self._most:,} episodes are open; finish some, or raise --max-episodes"
                raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, message, _RETRY)
            self._open[key] = _OpenEpisode(episode)
        del task["id"]
        return {"episodeId": key, **task, "turn": 0, "maxTurns": episode.max_turns}

    def step(self, body: Any) -> Json:
        """Grade the next reply of an episode, and close the episode if it is done."""
        request = _StepRequest.parse(as_object(body), REQUEST)
        reply = request.text()
        entry = self._claim(request.episode_id, len(reply))
        episode = entry.episode
        try:
            step = episode.reward_step(reply)
            grade = episode.grade
            assert grade is not None
        finally:
            with self._lock:
                entry.busy = False
                if episode.done:
                    self._close(request.episode_id)
        return describe_grade(episode.scorer, grade) | {
            "gain": step.gain,
            "observation": episode.track.observation(grade),
            "feedback": step.feedback,
            "turn": episode.turn,
            "done": step.done,
        }

    def _claim(self, key: str, chars: int) -> _OpenEpisode:
        """Mark an episode as busy, and count its new reply against the limit on size."""
        with self._lock:
            self._expire()
            entry = self._open.get(key)
            if entry is None:
                message = "no such episode is open: it is done, or was idle for an hour"
                raise HttpError(HTTPStatus.NOT_FOUND, message)
            if entry.busy:
                raise HttpError(HTTPStatus.CONFLICT, "this episode is in the middle of a step")
            if self._chars + chars > MAX_HELD_CHARS:
                message = f"the open episodes hold {MAX_HELD_CHARS >> 20} MiB of replies already"
                raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, message, _RETRY)
            self._chars += chars
            entry.chars += chars
            entry.touched = time.monotonic()
            entry.busy = True
            self._open[key] = self._open.pop(key)  # it moves to the end, as the least idle
            return entry

    def _close(self, key: str) -> None:
        if entry := self._open.pop(key, None):
            self._chars -= entry.chars

    def _expire(self) -> None:
        stale = time.monotonic() - IDLE_SECONDS
        while self._open:
            key = next(iter(self._open))
            if self._open[key].touched >= stale:
                break
            self._close(key)
