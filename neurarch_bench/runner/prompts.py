"""Plain prompts put to a provider, with a run's retries, concurrency and journal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from ..common.chat import Message
from ..providers.base import Provider, ProviderError
from ..tracks.base import Grade, Track
from .episode import Mode
from .journal import Journal
from .live import LiveRun


class _Prompt(NamedTuple):
    id: str
    messages: list[Message]
    family: str = ""
    level: None = None


class _Ungraded(Track[_Prompt]):
    """One turn with no grade uses nothing else of a track."""

    def messages(self, task: _Prompt) -> list[Message]:
        return task.messages

    def grade(self, task: _Prompt, reply: str, previous: Grade | None = None) -> Grade:
        return Grade(100, ())

    def _unused(self, *arguments: Any, **named: Any) -> NoReturn:
        raise NotImplementedError

    select = find = feedback = policies = to_json = from_json = _unused


def ask_all(
    provider: Provider,
    journal: Journal,
    concurrency: int,
    retries: int,
    requests: Sequence[tuple[str, list[Message]]],
) -> list[str]:
    """Raises ProviderError if any call fails, once the others are in the journal."""
    prompts = [_Prompt(*request) for request in requests]
    run = LiveRun(_Ungraded(), prompts, Mode(), {provider.model: provider}, journal, graded=False)
    (rows,) = run.run(concurrency, retries).values()
    for row in rows:
        if "error" in row:
            raise ProviderError(row["error"])
    return [row["turns"][0]["reply"] for row in rows]
