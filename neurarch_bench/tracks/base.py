"""What a track provides. The runner, the results and the commands know only this."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from ..common.chat import Message, Tool

# Failure categories that every track shares.
UNREADABLE = "unreadable-reply"
CUT_OFF = "cut-off"
REFUSAL = "refusal"

DEFAULT_TRACK = "design"
FULL_PROMPT = "full"


class Split(NamedTuple):
    """Which tasks to take. Without `generate` or `tasks_file`, the curated ones."""

    track: str = DEFAULT_TRACK
    generate: int | None = None
    seed: str = "0"
    tiers: tuple[str, ...] = ()
    families: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()
    only: tuple[str, ...] = ()
    tasks_file: str | None = None
    prompt: str = FULL_PROMPT


class Failure(NamedTuple):
    category: str
    message: str
    nearness: float = 0.0  # 0 to 1: how close the answer came on this point


class Grade(NamedTuple):
    score: int
    failures: tuple[Failure, ...]
    state: Any = None  # the track's own: what the next turn starts from

    @property
    def passed(self) -> bool:
        return not self.failures


class Task(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def level(self) -> int | None: ...


T = TypeVar("T", bound=Task)


class Track(Protocol[T]):
    name: str
    rubric_version: int  # rises when a reply could be graded differently
    generator_version: int  # rises when an address could give a different task
    tool: Tool

    def select(self, split: Split) -> Sequence[T]:
        """The split's tasks. Generated ones are made on access, so any count is cheap."""

    def families(self, split: Split) -> list[str]:
        """The names of the families that the split would generate from."""

    def load_plugin(self, path: str) -> list[str]:
        """Run a Python file that adds families, and return their names."""

    def find(self, task_id: str) -> T:
        """The curated or generated task with this id."""

    def messages(self, task: T) -> list[Message]: ...

    def grade(self, task: T, reply: str, previous: Grade | None = None) -> Grade:
        """Never raises, whatever the reply."""

    def feedback(self, task: T, grade: Grade) -> str: ...

    def use_tool(self, task: T, arguments: str, previous: Grade | None) -> str: ...

    def draw(self, grade: Grade) -> str | None:
        """An SVG of what a reply made, if it made anything."""

    def policies(self) -> Mapping[str, Callable[[T, int], str]]:
        """Contenders that need no key: a task and a turn, counted from 0, give a reply.

        "reference" passes every task, and all the others must fail.
        """

    def slip(self, task: T) -> tuple[str, str] | None:
        """A reply with one mistake and the next reply, which mends it; for training data."""

    def to_json(self, task: T) -> dict[str, Any]:
        """All that `from_json` needs. The answer, if any, is under "reference"."""

    def from_json(self, raw: Any, place: str) -> T: ...
