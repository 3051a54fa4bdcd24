"""What every provider takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..common.chat import Message, Tool

if TYPE_CHECKING:
    from .prices import Price

DONE, CUT_OFF, REFUSAL = "done", "cut-off", "refusal"
MAX_RESPONSE_BYTES = 16 << 20


class Settings(NamedTuple):
    """What is asked of a model, beyond the messages. None leaves it to the provider."""

    max_tokens: int | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    extra: dict[str, Any] | None = None
    label: str | None = None  # the user's own name, which tells two servers of one model apart
    thinking: bool | None = None  # set for a model that thinks only if it is asked to

    def to_json(self) -> dict[str, Any]:
        keys = ("maxTokens", "temperature", "reasoningEffort", "extra", "label", "thinking")
        return {key: value for key, value in zip(keys, self) if value is not None}


class Usage(NamedTuple):
    """Token counts. `input` always includes `cached`, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cached: int = 0


class ToolCall(NamedTuple):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: str  # JSON text as the model wrote it, so perhaps invalid


class Reply(NamedTuple):
    """A model's answer to one call, with what it used and cost."""

    text: str
    stop: str = DONE
    usage: Usage | None = None
    model: str | None = None  # as the server names it, since aliases move
    calls: tuple[ToolCall, ...] = ()
    raw: Any = None  # the turn in the vendor's form, to be echoed unchanged
    ms: int = 0
    category: str | None = None  # the vendor's own, of a refusal
    cache_writes: int = 0  # of the input tokens
    batched: bool = False
    cost: float | None = None  # in dollars

    def as_first_released(self) -> tuple[Any, ...]:
        """Return the fields that the hashes of requests in any journal are made of."""
        return self[:7]

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Reply:
        usage = raw["usage"] and Usage(*raw["usage"])
        calls = tuple(ToolCall(*call) for call in raw["calls"])
        return cls(**raw)._replace(usage=usage, calls=calls)


def total_usage(replies: Sequence[Reply]) -> Usage | None:
    """Return the summed usage, or None if any reply that says something went uncounted."""
    counted = [reply.usage for reply in replies if reply.usage]
    any_uncounted = any((reply.text or reply.calls) and not reply.usage for reply in replies)
    if not counted or any_uncounted:
        return None
    return Usage(*map(sum, zip(*counted)))


class ToolResults(NamedTuple):
    """The answers to the tool calls of one reply."""

    answers: tuple[tuple[ToolCall, str], ...]


Entry = Message | Reply | ToolResults


class ProviderError(Exception):
    """A call gave no reply to grade. It says nothing of the model, and is never scored."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def too_large(limit: int = MAX_RESPONSE_BYTES) -> ProviderError:
    return ProviderError(f"the answer is larger than {limit >> 20} MiB")


class Transient(ProviderError):
    """The same call may work later, after `delay` seconds if the server named any."""

    def __init__(self, message: str, status: int | None = None, delay: float | None = None) -> None:
        super().__init__(message, status)
        self.delay = delay


class DeadlinePassed(Transient):
    """The deadline passed. The vendor may bill the call all the same."""


class Unreachable(Transient):
    """No connection could be made at all."""


class Fatal(ProviderError):
    """No call of this contender can work until the user acts."""


class Provider(Protocol):
    """A contender that turns a conversation into a reply."""

    vendor: str
    server: str  # contenders of one server share its concurrency and its rate limit
    price: Price | None
    limit_was_asked: bool  # otherwise the limit in `settings` is a default
    model: str
    settings: Settings

    def complete(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        """Make one attempt, which may raise ProviderError. Several threads may call at once."""

    def close(self) -> None:
        """Abandon whatever is in flight, for good."""
