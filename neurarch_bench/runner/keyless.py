"""Episodes whose replies are already at hand: built-in policies, and replies from a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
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
    def ask(policy: Callable[[Any, int], str | None], task: Any, history: History) -> Turn:
        if (text := policy(task, len(history.played))) is None:
            raise NotApplicable
        return Turn(Reply(text))

    by_sample = [track.policies(sample) for sample in range(mode.samples or 1)]
    episodes = (
        partial(play, track, task, name, sample, mode, partial(ask, policies[name], task))
        for task in (tasks if names else ())
        for name in names
        for sample, policies in enumerate(by_sample)
    )
    rows: dict[str, list[Row]] = {name: [] for name in names}
    for row in play_each(track, episodes):
        rows[row["provider"]].append(row)
    return rows


def play_each(track: Track[Any], episodes: Iterable[Callable[[], Row]]) -> list[Row]:
    """Return the episodes' rows, in order."""
    if not track.slow:
        return [episode() for episode in episodes]
    from .slow import play_all

    return play_all(list(episodes))


def admission_problems(track: Track[Any], task: Any) -> list[str]:
    """Why a task should not be trusted: its reference fails, or another policy passes."""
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
    """The row that its stored replies earn today."""

    def ask(history: History) -> Turn:
        if (turn := turn_stored_in(row, history)) is not None:
            return turn
        if row["status"] == "VOID" and not row["turns"] and track.may_decline(row["provider"]):
            raise NotApplicable
        raise ProviderError(row.get("error", "the next reply is not stored"))

    return play(track, task, row["provider"], row["sample"], mode, ask)
