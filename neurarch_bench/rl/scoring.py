"""From a task's address and a reply to a reward."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from ..common.errors import BenchError
from ..common.text import quote
from ..providers import base as providers
from ..runner.episode import Episode
from ..tracks import load_track
from ..tracks.base import CUT_OFF, DEFAULT_TRACK, HARM, UNREADABLE, Grade, Track
from .chats import earlier_turns, text_of

PASS = 1.0
BEST_FAILURE = 0.5
READABLE = 0.05  # also the reward of an empty plan
HARMFUL = 0.01


class Reward(NamedTuple):
    """A reward holds the value of one reply, and the verdict behind it."""

    value: float  # from 0 to 1
    passed: bool
    score: float  # the benchmark's own, from 0 to 100
    failures: tuple[str, ...]
    categories: tuple[str, ...]

    @property
    def reward(self) -> float:
        """Return the value, under the name that it has over HTTP."""
        return self.value

    def __float__(self) -> float:
        return self.value

    def __bool__(self) -> bool:
        return self.passed


class Scorer:
    """A scorer grades the replies to one task, and turns each grade into a reward."""

    def __init__(self, track: Track[Any], task: Any) -> None:
        self.track = track
        self.task = task
        self._idle: Any = None  # the standing of an empty plan, once it is needed

    def progress(self, grade: Grade) -> float:
        """Return how far a grade has come from that of an empty plan."""
        if self._idle is None:
            idle = self.grade(self.track.policies()["noop"](self.task, 0))
            self._idle = self.track.standing(self.task, idle)
        return self.track.progress(self._idle, self.track.standing(self.task, grade))

    def grade(self, reply: object, cut_off: bool = False) -> Grade:
        """Grade a reply, or a chat as the episode that it was.

        Only our own feedback tells a contender that its edits stay. After any other message, the
        next reply starts from the task's own start.
        """
        episode = Episode(self.track, self.task)
        for said, told in earlier_turns(reply):
            if not self.track.keeps_edits(told) or episode.step(said).passed:
                episode = Episode(self.track, self.task)
        return episode.step(text_of(reply), providers.CUT_OFF if cut_off else providers.DONE)

    def reward(self, grade: Grade) -> Reward:
        categories = tuple(grade.categories)
        if grade.passed:
            value = PASS
        elif UNREADABLE in categories or CUT_OFF in categories:
            value = 0.0
        else:
            # Only progress counts. Otherwise the empty plan, which breaks nothing, would beat most
            # honest tries, and a policy would learn to send it.
            progress = self.progress(grade)
            if progress == HARM:
                value = HARMFUL
            else:
                value = round(READABLE + (BEST_FAILURE - READABLE) * progress, 6)
        failures = tuple(failure.message for failure in grade.failures)
        return Reward(value, grade.passed, grade.score, failures, categories)


def scorer_for(task_id: str, track: str = DEFAULT_TRACK) -> Scorer:
    """Return the cached scorer of a task."""
    if not isinstance(task_id, str):
        raise BenchError(f'a task id is a string such as "mlp/7/0", not {quote(task_id)}')
    return _scorer(task_id, track)


@lru_cache(maxsize=1024)  # a trainer asks for each task once per sample
def _scorer(task_id: str, track_name: str) -> Scorer:
    track = load_track(track_name)
    return Scorer(track, track.find(task_id))


def reward(
    task_id: str, reply: object, track: str = DEFAULT_TRACK, cut_off: bool = False
) -> Reward:
    """Grade one reply. No reply raises; an unknown task id raises BenchError.

    `cut_off` says that the reply reached the token limit.
    """
    scorer = scorer_for(task_id, track)
    return scorer.reward(scorer.grade(reply, cut_off))
