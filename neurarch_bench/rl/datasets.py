"""Training data, a row at a time. Every answer is graded again before it is given out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from ..common import values
from ..common.editions import read_edition
from ..common.errors import BenchError
from ..common.seeds import name_seed
from ..common.text import unknown
from ..runner.episode import Episode
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT, Split, Track, read_level
from ..tracks.splits import Spelling, SplitRequest, choose_split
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
    edition: int | None = None,
    feedback: str | None = None,
) -> Iterator[Row]:
    """Return the rows of `neurarch-bench dataset --generate=count`."""
    chosen_track, split = choose_tasks(count, seed, tiers, families, levels, track, prompt, edition)
    return rows_of_split(
        chosen_track.with_feedback(feedback),
        split,
        kind,
        read_words("exclude_seeds", exclude_seeds),
    )


def choose_tasks(
    count: int | None,
    seed: int | str | None,
    tiers: Several[str],
    families: Several[str],
    levels: Several[int],
    track: str,
    prompt: str,
    edition: int | None,
) -> tuple[Track[Any], Split]:
    """Return the track and split that these arguments choose. No count means the curated tasks."""
    if count is not None and (not isinstance(count, int) or count < 1):
        raise BenchError("count must be a whole number, 1 or more")
    if count is None and seed == 0:
        seed = None  # a config file may spell out the default
    try:
        edition = None if edition is None else read_edition(edition)
    except values.Invalid as wanted:
        raise BenchError(f"edition must be {wanted}") from None
    request = SplitRequest(
        track,
        prompt,
        edition,
        count,
        seed=None if seed is None else str(seed),
        tiers=read_words("tiers", tiers),
        families=read_words("families", families),
        levels=read_words("levels", levels, read_level),
    )
    return choose_split(request, Spelling("give a count", {"generate": "count"}))


def read_words(
    argument: str, given: Any, read: values.Reader[Any] = values.name
) -> tuple[Any, ...]:
    """Read an argument that is one value or several, and return a tuple."""
    try:
        return values.words_of(read)(given)
    except values.Invalid as wanted:
        raise BenchError(f"{argument} must be one value or {wanted}") from None


def require_addresses(split: Split, kind: str) -> None:
    """Refuse RL prompts whose tasks a reward could not find by their ids."""
    if kind == "prompts" and (split.tasks_file or split.options):
        flag = "--tasks" if split.tasks_file else f"--{split.options[0][0]}"
        raise BenchError(f"a reward finds a task by its id alone, so RL prompts cannot use {flag}")


def require_other_seed(split: Split, excluded: Sequence[str]) -> None:
    """Refuse a split that is generated from a held-out seed."""
    if split.generate and split.seed in map(name_seed, excluded):
        raise BenchError(f"seed {split.seed} is held out for evaluation; train on another")


def rows_of_split(
    track: Track[Any], split: Split, kind: str, excluded: Sequence[str]
) -> Iterator[Row]:
    """Return the rows of a split, with replies made from its references."""
    require_addresses(split, kind)
    if not (split.tiers or split.only):
        split = split._replace(tiers=track.training_tiers)
    require_other_seed(split, excluded)
    with_slips = kind in ("repair", "preference")
    if with_slips and not track.has_slips():
        raise BenchError(
            f"the {track.name} track has no failing replies of its own to make {kind} rows from"
        )
    sources = from_references(track, track.select(split), with_slips)
    return rows(track, sources, kind, excluded)


def rows(
    track: Track[Any], sources: Iterable[Attempts], kind: str, excluded: Sequence[str]
) -> Iterator[Row]:
    """Return the rows of one kind, without the tasks that are held out or void."""
    if kind not in KINDS:
        raise BenchError(unknown("kind", kind, KINDS))
    held_out = HeldOut(track, excluded)
    return (
        _address(track, source.task) | row
        for source in sources
        if source.task not in held_out and not track.why_void(source.task)
        for row in _rows_of_task(track, source, kind)
    )


def prompt_row(track: Track[Any], task: Any) -> Row:
    return _address(track, task) | next(_rows_of_task(track, Attempts(task, ()), "prompts"))


def _address(track: Track[Any], task: Any) -> Row:
    return {"task_id": task.id, "track": track.name, "family": task.family}


def _rows_of_task(track: Track[Any], source: Attempts, kind: str) -> Iterator[Row]:
    task = source.task
    prompt = [message._asdict() for message in track.messages(task)]
    if kind == "prompts":
        for_verl = {"style": "rule", "ground_truth": task.id}
        yield {"prompt": prompt, "data_source": DATA_SOURCE + track.name, "reward_model": for_verl}
    elif kind == "preference":
        firsts = dict.fromkeys(replies[0] for replies in source.episodes)
        passed = {reply: track.grade(task, reply).passed for reply in firsts}
        good = [reply for reply in firsts if passed[reply]]
        bad = [reply for reply in firsts if not passed[reply]]
        for chosen, rejected in zip(good, bad):
            yield {
                "prompt": prompt,
                "chosen": [_assistant_message(chosen)],
                "rejected": [_assistant_message(rejected)],
            }
    else:
        for replies in dict.fromkeys(source.episodes):
            is_repair = len(replies) > 1
            if is_repair != (kind == "repair"):
                continue
            if chat := _chat(track, task, replies):
                yield {"messages": [*prompt, *chat]}


def _assistant_message(reply: str) -> dict[str, str]:
    return {"role": "assistant", "content": reply}


def _chat(track: Track[Any], task: Any, replies: Sequence[str]) -> list[dict[str, str]] | None:
    """Return the replies with the feedback between them, if only the last one passes."""
    episode = Episode(track, task, len(replies))
    chat = []
    for reply, _ in episode.replay(replies):
        chat.append(_assistant_message(reply))
        feedback = episode.feedback()
        if feedback is not None:
            chat.append({"role": "user", "content": feedback})
    passed = episode.grade is not None and episode.grade.passed
    return chat if passed and episode.turn == len(replies) else None
