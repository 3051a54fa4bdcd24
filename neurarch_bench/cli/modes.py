"""The flags that shape an episode, the same in `run` and `grade`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..common.errors import BenchError
from ..runner.episode import MAX_TURNS, Mode
from ..tracks.base import FEEDBACK_LEVELS, Track
from .parser import Args, whole


def add_turn_flags(add: Callable[..., object], turns: int) -> None:
    tries = f"tries per task, each after the verifier's feedback (default {turns})"
    add("--turns", type=whole(1, MAX_TURNS), default=turns, metavar="N", help=tries)
    add_feedback_flag(add)
    add("--control", action="store_true", help="also try as many times afresh, without feedback")


def add_feedback_flag(add: Callable[..., object]) -> None:
    told = "how much a failure on the design track tells (default place; in edition 1, mend)"
    add("--feedback", type=str.lower, choices=FEEDBACK_LEVELS, help=told)


def read_mode(args: Args, track: Track[Any], tool_calls: int, samples: int | None) -> Mode:
    """Return the mode that the flags ask for, or refuse flags that do not go together."""
    if args.control and args.turns < 2:
        raise BenchError("--control is compared with feedback; add --turns=2 or more")
    if args.feedback and args.turns < 2 and not tool_calls:
        raise BenchError("one turn gets no --feedback; add --turns=2 or more")
    if tool_calls and track.tool is None:
        raise BenchError(f"the {track.name} track has no tool to offer; drop --tools")
    if args.turns > 1 and track.one_turn:
        raise BenchError(f"on the {track.name} track feedback gives the answer away; use one turn")
    return Mode(args.turns, samples, tool_calls, args.control)


def with_feedback_level(mode: Mode, track: Track[Any], edition: int) -> Mode:
    """Return the mode as a result records it, once the edition is known."""
    gets_feedback = mode.turns > 1 or mode.tool_calls
    return mode._replace(feedback=track.feedback_level(edition)) if gets_feedback else mode
