"""Repair over several turns, as reset and step."""

from __future__ import annotations

from typing import NamedTuple

from ..common.errors import BenchError
from ..runner.episode import Episode
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT
from .chats import text_of
from .scoring import Reward, Scorer, scorer_for

DEFAULT_TURNS = 3
Chat = list[dict[str, str]]


class Step(NamedTuple):
    """A step holds the outcome of one turn."""

    feedback: str | None  # the next user message; None once the episode is done
    gain: float  # this turn's reward, less that of the best turn before it
    done: bool
    details: Reward

    @property
    def reward(self) -> float:
        """Return this turn's own reward, as over HTTP."""
        return self.details.value

    @property
    def value(self) -> float:
        """Return the same as `reward`."""
        return self.details.value


class RewardedEpisode(Episode):
    """This episode's rewards sum to that of its best turn, so no detour can add to them."""

    def __init__(self, scorer: Scorer, max_turns: int, feedback: str | None = None) -> None:
        super().__init__(scorer.track.with_feedback(feedback), scorer.task, max_turns)
        self.scorer = scorer
        self._best = 0.0

    def reward_step(self, reply: str) -> Step:
        details = self.scorer.reward(self.step(reply))
        gain = round(max(0.0, details.value - self._best), 6)
        self._best = max(self._best, details.value)
        return Step(self.feedback(), gain, self.done, details)


class Environment:
    """An environment plays one episode at a time. Make one per parallel rollout; it is cheap."""

    def __init__(
        self,
        max_turns: int = DEFAULT_TURNS,
        *,
        track: str = DEFAULT_TRACK,
        prompt: str = FULL_PROMPT,
        feedback: str | None = None,
    ) -> None:
        if not isinstance(max_turns, int) or max_turns < 1:
            raise BenchError("max_turns must be a whole number, 1 or more")
        self.messages: Chat = []  # the conversation so far
        self._max_turns = max_turns
        self._track = load_track(track, prompt).with_feedback(feedback)
        self._feedback = feedback
        self._episode: RewardedEpisode | None = None

    def reset(self, task_id: str) -> Chat:
        """Start on a task, and return its prompt."""
        scorer = scorer_for(task_id, self._track.name)
        self._episode = RewardedEpisode(scorer, self._max_turns, self._feedback)
        self.messages = [message._asdict() for message in self._track.messages(scorer.task)]
        return list(self.messages)

    def step(self, reply: object) -> Step:
        """Grade the next reply, and add it and any feedback to `messages`."""
        if self._episode is None or self._episode.done:
            raise BenchError("no episode is open; call reset(task_id) first")
        text = text_of(reply)
        step = self._episode.reward_step(text)
        self.messages.append({"role": "assistant", "content": text})
        if step.feedback is not None:
            self.messages.append({"role": "user", "content": step.feedback})
        return step
