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

DONE, NEGATIVE, UNUSABLE, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
Args = argparse.Namespace


class Parser(argparse.ArgumentParser):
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
        flags = [flag for action in self._actions for flag in action.option_strings]
        for word in words[: words.index("--") if "--" in words else None]:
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
        given |= {"providers", "contender"} if given & {"providers", "contender"} else set()
        return self.parse_args([*words_in(args.config, places, given), *words])

    def choice(self, flag: str, choices: Sequence[str], job: str, **options: Any) -> None:
        def read(word: str) -> str:
            if word.lower() not in choices:
                raise argparse.ArgumentTypeError(unknown("value", word, choices))
            return word.lower()

        self.add_argument(flag, type=read, metavar="|".join(choices), help=job, **options)


def whole(low: int, high: int) -> Callable[[str], int]:
    def read(word: str) -> int:
        if not (word.isascii() and word.isdigit() and len(word) < 20 and low <= int(word) <= high):
            raise argparse.ArgumentTypeError(
                f"{quote(word)} is not a whole number from {low} to {high:,}"
            )
        return int(word)

    return read


def number(low: float, high: float) -> Callable[[str], float]:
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
    """A comma-separated list."""
    if not (items := [item.strip() for item in word.split(",") if item.strip()]):
        raise argparse.ArgumentTypeError("it is empty")
    return items


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)
