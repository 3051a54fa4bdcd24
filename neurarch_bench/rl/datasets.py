"""Training data, a row at a time. Every answer is graded again before it is given out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from ..common import values
from ..common.errors import BenchError
from ..common.seeds import name_seed
from ..common.text import unknown
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT, Grade, Split, Track, read_level
from .attempts import Attempts, from_references
from .held_out import HeldOut
from .trainers import DATA_SOURCE

KINDS = ("prompts", "sft", "repair", "preference")
Row = dict[str, Any]
T = TypeVar("T")
Several: TypeAlias = T | Sequence[T]


def dataset(
    count: int | None = None,
    seed: int | str | None = None,
    *,
    kind: str = "prompts",
    tiers: Several[str] = (),
    families: Several[str] = (),
    levels: Several[int] = (),
    exclude_seeds: Several[int | str] = (),
    track: str = DEFAULT_TRACK,
    prompt: str = FULL_PROMPT,
) -> Iterator[Row]:
    """The rows of `neurarch-bench dataset --generate=count`."""
    own, split = choose_tasks(count, seed, tiers, families, levels, track, prompt)
    return rows_of_split(own, split, kind, _words("exclude_seeds", exclude_seeds))


def choose_tasks(
    count: int | None,
    seed: int | str | None,
    tiers: Several[str],
    families: Several[str],
    levels: Several[int],
    track: str,
    prompt: str,
) -> tuple[Track[Any], Split]:
    """The split flags, as arguments. No count means the curated tasks."""
    own = load_track(track, prompt)
    if not own.generates and (count is not None or seed or levels):
        raise BenchError(f"the {track} track generates no tasks; give no count, seed or levels")
    if own.generates and count is None and (seed or tiers or families or levels):
        raise BenchError("seed, tiers, families and levels are for generated tasks; give a count")
    if count is not None and (not isinstance(count, int) or count < 1):
        raise BenchError("count must be a whole number, 1 or more")
    name = name_seed(None if seed is None else str(seed)) if count else "0"
    chosen = (
        _words("tiers", tiers),
        _words("families", families),
        _words("levels", levels, read_level),
    )
    return own, Split(track, count, name, *chosen, prompt=prompt).normal()


def _words(argument: str, given: Any, read: values.Reader[Any] = values.name) -> tuple[Any, ...]:
    try:
        return values.words_of(read)(given)
    except values.Invalid as wanted:
        raise BenchError(f"{argument} must be one value or {wanted}") from None


def require_addresses(split: Split, kind: str) -> None:
    if kind == "prompts" and (split.tasks_file or split.graphs):
        flag = "--tasks" if split.tasks_file else "--graphs"
        raise BenchError(f"a reward finds a task by its id alone, so RL prompts cannot use {flag}")


def rows_of_split(
    track: Track[Any], split: Split, kind: str, excluded: Sequence[str]
) -> Iterator[Row]:
    require_addresses(split, kind)
    if not (split.tiers or split.only):
        split = split._replace(tiers=track.training_tiers)
    if split.generate and split.seed in map(name_seed, excluded):
        raise BenchError(f"seed {split.seed} is held out for evaluation; train on another")
    if (with_slips := kind in KINDS[2:]) and not track.has_slips():
        raise BenchError(
            f"the {track.name} track has no failing replies of its own to make {kind} rows from"
        )
    sources = from_references(track, track.select(split), with_slips)
    return rows(track, sources, kind, excluded)


def rows(
    track: Track[Any], sources: Iterable[Attempts], kind: str, excluded: Sequence[str]
) -> Iterator[Row]:
    if kind not in KINDS:
        raise BenchError(unknown("kind", kind, KINDS))
    held_out = HeldOut(track, excluded)
    return (
        {"task_id": source.task.id, "track": track.name, "family": source.task.family, **row}
        for source in sources
        if source.task not in held_out
        for row in _rows_of_task(track, source, kind)
    )


def _rows_of_task(track: Track[Any], source: Attempts, kind: str) -> Iterator[Row]:
    task = source.task
    prompt = [message._asdict() for message in track.messages(task)]
    if kind == "prompts":
        for_verl = {"style": "rule", "ground_truth": task.id}
        yield {"prompt": prompt, "data_source": DATA_SOURCE + track.name, "reward_model": for_verl}
    elif kind == "preference":
        firsts = dict.fromkeys(replies[0] for replies in source.episodes)
        passed = {reply: track.grade(task, reply).passed for reply in firsts}
        good, bad = ([r for r in firsts if passed[r] == wanted] for wanted in (True, False))
        for chosen, rejected in zip(good, bad):
            yield {"prompt": prompt, "chosen": [_said(chosen)], "rejected": [_said(rejected)]}
    else:
        for replies in dict.fromkeys(source.episodes):
            if (len(replies) > 1) == (kind == "repair") and (chat := _chat(track, task, replies)):
                yield {"messages": [*prompt, *chat]}


def _said(reply: str) -> dict[str, str]:
    return {"role": "assistant", "content": reply}


def _chat(track: Track[Any], task: Any, replies: Sequence[str]) -> list[dict[str, str]] | None:
    """The replies with the feedback between them, if the last one passes and only that one."""
    chat = []
    grade: Grade | None = None
    for reply in replies:
        if grade is not None:
            if grade.passed:
                return None
            chat.append({"role": "user", "content": track.feedback(task, grade)})
        grade = track.grade(task, reply, grade)
        chat.append(_said(reply))
    return chat if grade is not None and grade.passed else None
