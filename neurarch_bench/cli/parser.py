"""An argument parser whose mistakes are ordinary errors, and the readers of flag values."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from ..common.errors import BenchError
from ..common.text import printable, quote, suggest, unknown

# These are the exit statuses.
DONE = 0
NEGATIVE = 1
UNUSABLE = 2
INCOMPLETE = 3
INTERRUPTED = 130

_MOST_DIGITS = 19  # a longer number is refused before it is converted
Args = argparse.Namespace


class Parser(argparse.ArgumentParser):
    """This parser raises BenchError on a mistake, where argparse would exit."""

    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog=prog,
            description=description,
            allow_abbrev=False,  # an abbreviation would break when a later release adds a flag
            # With no width, every flag that is added would ask the terminal for one.
            formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=100),
        )

    def error(self, message: str) -> NoReturn:
        raise BenchError(f"{message} (see {self.prog} --help)")

    def parse(self, words: Sequence[str]) -> Args:
        """Parse a command line, and take from any --config file the flags that it lacks."""
        flags = [flag for action in self._actions for flag in action.option_strings]
        end_of_flags = words.index("--") if "--" in words else len(words)
        for word in words[:end_of_flags]:
            flag = word.partition("=")[0]
            if flag.startswith("--") and flag not in flags:
                hint = suggest(flag[2:], [f[2:] for f in flags], f"see {self.prog} --help")
                raise BenchError(f"unknown flag {flag}{hint.replace('mean ', 'mean --')}")
        args = self.parse_args(words)
        if not getattr(args, "config", None):
            return args
        from .run_file import words_in

        places = {flag: action.dest for action in self._actions for flag in action.option_strings}
        given = {places.get(word.partition("=")[0], "") for word in words}
        if given & {"providers", "contender"}:  # either flag replaces all the file's contenders
            given |= {"providers", "contender"}
        return self.parse_args([*words_in(args.config, places, given), *words])

    def choice(self, flag: str, choices: Sequence[str], job: str, **options: Any) -> None:
        """Add a flag whose value is one of `choices`, in upper or lower case."""

        def read(word: str) -> str:
            if word.lower() not in choices:
                raise argparse.ArgumentTypeError(unknown("value", word, choices))
            return word.lower()

        self.add_argument(flag, type=read, metavar="|".join(choices), help=job, **options)


def whole(low: int, high: int) -> Callable[[str], int]:
    """Return a reader of whole numbers from `low` to `high`."""

    def read(word: str) -> int:
        is_whole = word.isascii() and word.isdigit() and len(word) <= _MOST_DIGITS
        if not (is_whole and low <= int(word) <= high):
            raise argparse.ArgumentTypeError(
                f"{quote(word)} is not a whole number from {low} to {high:,}"
            )
        return int(word)

    return read


def number(low: float, high: float) -> Callable[[str], float]:
    """Return a reader of real numbers from `low` to `high`."""

    def read(word: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(
                f"{quote(word)} is not a number from {low:g} to {high:g}"
            )
        return value

    return read


def names(word: str) -> list[str]:
    """Read a comma-separated list."""
    items = [item.strip() for item in word.split(",") if item.strip()]
    if not items:
        raise argparse.ArgumentTypeError("it is empty")
    return items


def note(message: str) -> None:
    """Print a message to standard error."""
    print(printable(message), file=sys.stderr)
