"""What a track provides. The runner, the results and the commands know only this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..common.chat import Message, Tool
from ..common.errors import BenchError
from ..common.table import Table
from ..common.text import unknown
from ..common.values import whole_from

# Failure categories that every track shares.
UNREADABLE = "unreadable-reply"
CUT_OFF = "cut-off"
REFUSAL = "refusal"

DEFAULT_TRACK = "design"
FULL_PROMPT = "full"
MAX_GRAPHS = 50

Json = dict[str, Any]
read_level = whole_from(1, "from 1 to 5", 5)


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
    graphs: int | None = None  # asked for in each reply, on the proposals track

    def normal(self) -> Split:
        """Without repeats, and with the tier that a level implies: only one has levels."""
        tiers = tuple(dict.fromkeys(tier.lower() for tier in self.tiers))
        return self._replace(
            tiers=("hard",) if self.levels and not (tiers or self.families) else tiers,
            families=tuple(dict.fromkeys(self.families)),
            levels=tuple(dict.fromkeys(self.levels)),
            only=tuple(dict.fromkeys(self.only)),
        )


class Failure(NamedTuple):
    category: str
    message: str
    nearness: float = 0.0  # 0 to 1: how close the answer came on this point


class Grade(NamedTuple):
    score: int
    failures: tuple[Failure, ...]
    state: Any = None  # the track's own: what the next turn starts from
    facts: Json | None = None  # stored with the reply, for `measure`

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


class Track(ABC, Generic[T]):
    name: str
    rubric_version = 1  # rises when a reply could be graded differently
    generator_version = 1  # rises when an address could give a different task
    tool: Tool | None = None
    samples = 1  # of each task, unless --samples says otherwise
    generates = True  # otherwise --tier and --families choose among the curated tasks
    training_tiers: tuple[str, ...] = ()  # what `dataset` takes, unless told otherwise
    most_listed = 10_000  # generated tasks, in one answer of the service
    one_turn = False  # feedback would give the answer away
    answer_key = "reference"  # of `to_json`; it is never printed with a prompt

    @abstractmethod
    def select(self, split: Split) -> Sequence[T]:
        """The split's tasks. Generated ones are made on access, so any count is cheap."""

    @abstractmethod
    def find(self, task_id: str) -> T:
        """The curated or generated task with this id."""

    @abstractmethod
    def messages(self, task: T) -> list[Message]:
        """A system message, then a user message."""

    @abstractmethod
    def grade(self, task: T, reply: str, previous: Grade | None = None) -> Grade:
        """Never raises, whatever the reply."""

    @abstractmethod
    def feedback(self, task: T, grade: Grade) -> str: ...

    @abstractmethod
    def policies(self, sample: int = 0) -> Mapping[str, Callable[[T, int], str]]:
        """Contenders that need no key: a task and a turn, counted from 0, give a reply.

        "reference" passes every task, and "noop" none.
        """

    @abstractmethod
    def to_json(self, task: T) -> Json:
        """All that `from_json` needs. An answer that grading can do without is "reference"."""

    @abstractmethod
    def from_json(self, raw: Any, place: str) -> T: ...

    def merit(self, task: T, grade: Grade) -> int:
        """What a failure's reward goes by: the score, without whatever padding could earn."""
        return grade.score

    def must_fail(self) -> list[str]:
        """The policies that no sound task lets pass."""
        return [name for name in self.policies() if name != "reference"]

    def families(self, split: Split) -> list[str]:
        """The names of the families that the split would generate from."""
        raise BenchError(f"the {self.name} track generates no tasks")

    def load_plugin(self, path: str) -> list[str]:
        """Run a Python file that adds families, and return their names."""
        raise BenchError(f"the {self.name} track takes no plugin; give your tasks with --tasks")

    def use_tool(self, task: T, arguments: str, previous: Grade | None) -> str:
        raise BenchError(f"the {self.name} track has no tool")

    def draw(self, task: T, grade: Grade) -> list[str]:
        """SVGs of what a reply made."""
        return []

    def slip(self, task: T) -> tuple[str, str] | None:
        """A reply with one mistake and the next reply, which mends it; for training data."""
        return None

    def has_slips(self) -> bool:
        return type(self).slip is not Track.slip

    def measure(self, rows: Sequence[Json]) -> Json | None:
        """The track's own figures, from the scored rows of one contender's run."""
        return None

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        """Those figures, each under its contender's name, for people."""
        return []

    def _with_ids(self, tasks: Sequence[T], ids: Sequence[str]) -> Sequence[T]:
        if not ids:
            return tasks
        by_id = {task.id: task for task in tasks}
        require_ids(ids, by_id)
        return [by_id[task_id] for task_id in ids]


def require_ids(ids: Sequence[str], known: Collection[str]) -> None:
    for task_id in ids:
        if task_id not in known:
            raise BenchError(unknown("task id", task_id, known))
