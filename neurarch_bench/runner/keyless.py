"""Episodes whose replies are already at hand: built-in policies, and replies from a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ..common.editions import edition_of
from ..common.rows import Row
from ..providers.base import ProviderError, Reply
from ..tracks.base import Track
from .episode import History, Mode, NotApplicable, Turn, play, turn_stored_in


def run_policies(
    track: Track[Any], tasks: Iterable[Any], mode: Mode, names: Sequence[str]
) -> dict[str, list[Row]]:
    """Play the named built-in policies on the tasks, and return each policy's rows."""

    def ask(policy: Callable[[Any, int], str | None], task: Any, history: History) -> Turn:
        text = policy(task, len(history.played))
        if text is None:
            raise NotApplicable
        return Turn(Reply(text))

    by_sample = [track.policies(sample) for sample in range(mode.samples or 1)]

    def episodes() -> Iterator[Callable[[], Row]]:
        if not names:  # with no policy to play, no task need be generated
            return
        for task in tasks:
            for name in names:
                for sample, policies in enumerate(by_sample):
                    ask_policy = partial(ask, policies[name], task)
                    yield partial(play, track, task, name, sample, mode, ask_policy)

    rows: dict[str, list[Row]] = {name: [] for name in names}
    for row in play_each(track, episodes()):
        rows[row["provider"]].append(row)
    return rows


def play_each(track: Track[Any], episodes: Iterable[Callable[[], Row]]) -> list[Row]:
    """Return the episodes' rows, in order."""
    if not track.slow:
        return [episode() for episode in episodes]
    from .slow import play_all

    return play_all(list(episodes))


def admission_problems(track: Track[Any], task: Any) -> list[str]:
    """Return why a task should not be trusted: its reference fails, or another policy passes."""
    if track.to_json(task).get("reference", True) is None:
        return ["it has no reference, so nothing shows that it can be solved"]
    if reason := track.why_void(task):
        return [f"it is void: {reason}"]
    (row,) = run_policies(track, [task], Mode(), ["reference"])["reference"]
    if "error" in row:
        return [f"the reference could not be graded: {row['error']}"]
    if not row["pass"]:
        return [f"the reference fails: {failure}" for failure in row["failures"]]
    cheats = track.must_fail(edition_of(task.id))
    rows = run_policies(track, [task], Mode(turns=2), cheats)  # two turns, for those that need them
    passing = [name for name in cheats if rows[name][0]["pass"]]
    if "noop" in passing:
        return ["the starting graph already passes"]
    return [f"{name} passes" for name in passing]


def replay(track: Track[Any], task: Any, mode: Mode, row: Row) -> Row:
    """Return the row that a row's stored replies earn today."""

    def ask(history: History) -> Turn:
        turn = turn_stored_in(row, history)
        if turn is not None:
            return turn
        if row["status"] == "VOID" and not row["turns"] and track.may_decline(row["provider"]):
            raise NotApplicable
        raise ProviderError(row.get("error", "the next reply is not stored"))

    return play(track, task, row["provider"], row["sample"], mode, ask)
