"""What a track provides. The runner, the results and the commands know only this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..common.chat import Message, Tool
from ..common.differences import Reproduction
from ..common.editions import NEWEST, OF_THE_FILE, edition_of, id_in_edition
from ..common.errors import BenchError
from ..common.exhibits import About, Exhibit
from ..common.rows import Row, TurnRecord
from ..common.table import Table
from ..common.text import quote, unknown
from ..common.values import whole_from
from .corrections import Correction

# Failure categories that every track shares.
UNREADABLE = "unreadable-reply"
CUT_OFF = "cut-off"
REFUSAL = "refusal"
SHARED_FAILURE_KINDS = {
    UNREADABLE: "No answer could be read from the reply.",
    CUT_OFF: "The reply ended before its answer did.",
    REFUSAL: "The model refused, or its reply was filtered.",
}

DEFAULT_TRACK = "design"
FULL_PROMPT = "full"

# How much feedback tells. Each level adds to the one before.
SYMPTOM, PLACE, MEND = FEEDBACK_LEVELS = ("symptom", "place", "mend")
HARM = -1.0  # in place of a progress from 0 to 1: the reply destroys what it was given

Json = dict[str, Any]
read_level = whole_from(1, "from 1 to 5", 5)


class Split(NamedTuple):
    """A split says which tasks to take: the curated ones, unless it generates or names a file."""

    track: str = DEFAULT_TRACK
    generate: int | None = None
    seed: str = "0"
    tiers: tuple[str, ...] = ()
    families: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()
    only: tuple[str, ...] = ()
    tasks_file: str | None = None
    prompt: str = FULL_PROMPT
    edition: int = NEWEST
    options: tuple[tuple[str, int], ...] = ()  # those of the track's `OPTIONS` that are set


class Failure(NamedTuple):
    """One reason why a reply did not pass."""

    category: str
    message: str
    nearness: float = 0.0  # 0 to 1: how close the answer came on this point
    layers: tuple[str, ...] = ()  # those that the message blames


class Grade(NamedTuple):
    """The verdict on one reply. It passes if it has no failures."""

    score: float  # from 0 to 100
    failures: tuple[Failure, ...]
    state: Any = None  # the track's own: what the next turn starts from
    facts: Json | None = None  # stored with the reply, for `measure`

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(failure.category for failure in self.failures))


class Headline(NamedTuple):
    """The measure that ranks a track's contenders. Higher is better, and each task counts once."""

    name: str
    of_row: Callable[[Row], float]  # of a scored row


PASS_RATE = Headline("pass rate", lambda row: row["pass"])


class TaskLike(Protocol):
    """The fields that a task has on every track."""

    @property
    def id(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def level(self) -> int | None: ...


class Notebook(Protocol):
    """Where a slow track keeps each measurement, so that a resumed run makes none twice."""

    measurements: dict[str, Any]

    def record_measurement(self, key: str, value: Json) -> None: ...


T = TypeVar("T", bound=TaskLike)


class Track(ABC, Generic[T]):
    """A track gives tasks, renders them as messages, grades replies and words the feedback."""

    name: str
    about: About
    corrections: tuple[Correction, ...] = ()  # what earlier versions of its rubric got wrong
    headline = PASS_RATE
    tool: Tool | None = None
    samples = 1  # of each task, unless --samples says otherwise
    generates = True  # otherwise --tier and --families choose among the curated tasks
    curated_tiers: tuple[str, ...] = ()  # further sets of curated tasks, which --tier chooses
    training_tiers: tuple[str, ...] = ()  # what `dataset` takes, unless told otherwise
    makes_tasks_quickly = False  # so a large run makes each again, and does not keep them all
    most_listed = 10_000  # generated tasks, in one answer of the service
    one_turn = False  # feedback would give the answer away
    answer_key = "reference"  # a key of `to_json` that is never printed with a prompt
    secret_keys: tuple[str, ...] = ()  # other keys that are never printed with a prompt
    ends_at_pass = True  # otherwise an episode takes all its turns
    slow = False  # a grade takes seconds: runs show progress, and journal what was measured

    @property
    def rubric_version(self) -> int:
        return max((correction.rubric for correction in self.corrections), default=1)

    @abstractmethod
    def select(self, split: Split) -> Sequence[T]:
        """Return the split's tasks. Generated ones are made on access, so any count is cheap."""

    @abstractmethod
    def find(self, task_id: str) -> T:
        """Return the curated or generated task with this id."""

    @abstractmethod
    def with_id(self, task: T, task_id: str) -> T:
        """Return the same task, as the edition of this id asks it."""

    @abstractmethod
    def messages(self, task: T) -> list[Message]:
        """Return the task's prompt: a system message, then a user message."""

    @abstractmethod
    def grade(self, task: T, reply: str, previous: Grade | None = None) -> Grade:
        """Grade any reply without raising. A slow track raises NoVerdict if it cannot measure."""

    @abstractmethod
    def feedback(self, task: T, grade: Grade) -> str:
        """Return the message that tells a contender about its grade."""

    @abstractmethod
    def policies(self, sample: int = 0) -> Mapping[str, Callable[[T, int], str | None]]:
        """Return the contenders that need no key. Each maps a task and a turn (from 0) to a reply.

        "reference" passes every task, and "noop" none. One that does not apply to the task
        gives None.
        """

    @abstractmethod
    def to_json(self, task: T) -> Json:
        """Return all that `from_json` needs. "reference" holds any answer not needed to grade."""

    @abstractmethod
    def from_json(self, raw: Any, place: str) -> T:
        """Read a task that `to_json` wrote. `place` names it in an error."""

    def regrade(self, task: T, reply: str, previous: Grade | None, facts: Json) -> Grade:
        """Grade a stored reply. A slow track goes by the facts that were stored with it."""
        return self.grade(task, reply, previous)

    def measure_again(self, task: T, reply: str, facts: Json) -> list[str]:
        """Say where the facts that `regrade` takes on trust differ from fresh ones."""
        return []

    def with_notebook(self, notebook: Notebook) -> Track[T]:
        """Return the track as it grades in one run, which keeps its measurements there."""
        return self

    def require_extras(self) -> None:
        """Raise BenchError if grading needs a library that is missing."""

    def best_try(self, tries: Sequence[TurnRecord]) -> TurnRecord:
        """Return the try that counts. A contender's tries end at the first pass."""
        return tries[-1]

    def standing(self, task: T, grade: Grade) -> Any:
        """Return what `progress` compares: the score, without whatever padding could earn."""
        return grade.score

    def progress(self, idle: Any, now: Any) -> float:
        """Return how far a failure came from an empty reply to a pass, from 0 to 1; or HARM."""
        return float(max(0, now - idle) / max(1, 100 - idle))

    def with_feedback(self, level: str | None) -> Track[T]:
        """Return the track as it words feedback at that level. None is the edition's default."""
        if level is not None:
            raise BenchError(f"the {self.name} track has only one level of feedback")
        return self

    def feedback_level(self, edition: int) -> str | None:
        """Return the level that a result records. None is the only one that edition 1 had."""
        return None

    def why_void(self, task: T) -> str | None:
        """Say why the task cannot be solved, if so. It is then shown, and counts in no score."""
        return None

    def keeps_edits(self, message: str) -> bool:
        """Say whether this is feedback that tells a contender to build on its last reply."""
        return False

    def complete_split(self, split: Split) -> Split:
        """Return the split, with whatever its other choices imply."""
        return split

    def describe_task(self, task: T) -> Json:
        """Return the track's own fields for the service's listing of a task."""
        return {}

    def describe_grade(self, grade: Grade) -> Json:
        """Return the track's own fields for the service's answer to a reply."""
        return {}

    def observation(self, grade: Grade) -> str | None:
        """Return what the next turn starts from, as text."""
        return None

    def reproduce_file(self, raw: Json, place: str) -> Reproduction:
        """Check a file of the track's own kind, one of `OWN_FILES`."""
        raise NotImplementedError

    def may_decline(self, policy: str) -> bool:
        """Say whether this is the name of a policy that does not apply to every task."""
        return False

    def must_fail(self, edition: int = NEWEST) -> list[str]:
        """Return the policies that no sound task of this edition lets pass."""
        return [name for name in self.policies() if name != "reference"]

    def families(self, split: Split) -> list[str]:
        """Return the names of the families that the split would generate from."""
        raise BenchError(f"the {self.name} track generates no tasks")

    def load_plugin(self, path: str) -> list[str]:
        """Run a Python file that adds families, and return their names."""
        raise BenchError(f"the {self.name} track takes no plugin; give your tasks with --tasks")

    def use_tool(self, task: T, arguments: str, previous: Grade | None) -> str:
        """Answer one call of the track's tool."""
        raise BenchError(f"the {self.name} track has no tool")

    def exhibits(self, task: T, grade: Grade) -> list[Exhibit]:
        """Return what the report shows beside a reply, to explain its verdict."""
        return []

    def task_exhibits(self, task: T) -> list[Exhibit]:
        """Return what the report shows beside the prompt."""
        return []

    def slip(self, task: T) -> tuple[str, str] | None:
        """Return a reply with one mistake and the next reply, which mends it, as training data."""
        return None

    def has_slips(self) -> bool:
        """Say whether the track overrides `slip`."""
        return type(self).slip is not Track.slip

    def measure(self, rows: Sequence[Row]) -> Json | None:
        """Return the track's own figures, from the scored rows of one contender's run."""
        return None

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        """Lay out the figures of `measure` for people, each under its contender's name."""
        return []

    def _as_asked(self, tasks: Sequence[T], split: Split) -> Sequence[T]:
        """Put stored tasks into the split's edition, and keep those that it names."""
        latest = max(tasks, key=lambda task: edition_of(task.id))
        edition = max(split.edition, edition_of(latest.id))
        if split.edition not in (edition, OF_THE_FILE):
            raise BenchError(f"{quote(latest.id)} needs edition {edition}; drop --edition")
        asked = [self.with_id(task, id_in_edition(task.id, edition)) for task in tasks]
        if not split.only:
            return asked
        by_id = {task.id: task for task in asked}
        require_ids(split.only, by_id)
        return [by_id[task_id] for task_id in split.only]

    def _find_among(self, tasks: Sequence[T], task_id: str) -> T:
        return self._as_asked(tasks, Split(edition=edition_of(task_id), only=(task_id,)))[0]


def require_ids(ids: Sequence[str], known: Collection[str]) -> None:
    """Raise BenchError for the first id that is not known."""
    for task_id in ids:
        if task_id not in known:
            raise BenchError(unknown("task id", task_id, known))
