"""A question, and its JSON form."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...common import values
from ...common.editions import bare_id
from ...common.errors import BenchError
from ...common.text import clip
from .recipes import KINDS, Recipe
from .setups import Setup

LETTERS = "ABCDEFGHIJ"


class Question(NamedTuple):
    """A task of the intuition track: which of these recipes trains best on this dataset."""

    id: str  # the set, a slash and a number; the two halves of a pair end in a and b
    family: str  # one of KINDS
    setup: Setup
    choices: tuple[Recipe, ...]
    answer: int
    flips: bool | None = None  # in a pair: whether the other half has another winner
    level: None = None

    @property
    def set_name(self) -> str:
        return bare_id(self.id).partition("/")[0]

    def rotated(self, steps: int) -> Question:
        """Return the question with its choices moved this many letters earlier."""
        choices = self.choices[steps:] + self.choices[:steps]
        return self._replace(choices=choices, answer=(self.answer - steps) % len(choices))

    def head(self) -> dict[str, Any]:
        """Return the JSON fields other than the dataset and the choices."""
        pair = {} if self.flips is None else {"flips": self.flips}
        return {"id": self.id, "family": self.family, "answer": LETTERS[self.answer], **pair}

    def to_json(self) -> dict[str, Any]:
        choices = [recipe.to_json() for recipe in self.choices]
        return self.head() | {"dataset": self.setup.to_json(), "choices": choices}


@contextlib.contextmanager
def reading(place: str) -> Iterator[None]:
    """Raise BenchError on damage. Only this package writes these files, so one message serves."""
    try:
        yield
    except KeyError as key:
        raise BenchError(f"{place} has no {key}; it is damaged, or another kind of file") from None
    except values.Invalid as wanted:
        raise BenchError(f"{place} holds a value that must be {wanted}") from None
    except (IndexError, TypeError, ValueError, AttributeError) as error:
        raise BenchError(f"{place} is damaged ({clip(str(error))})") from None


def make_question(raw: dict[str, Any], setup: Setup, choices: list[Recipe]) -> Question:
    """Build a question from the fields of `head`, with its dataset and choices already read."""
    if not 2 <= len(choices) <= len(LETTERS):
        raise values.Invalid(f"a list of 2 to {len(LETTERS)} choices")
    return Question(
        values.name(raw["id"]),
        values.one_of(*KINDS)(raw["family"]),
        setup,
        tuple(choices),
        LETTERS.index(values.one_of(*LETTERS[: len(choices)])(raw["answer"])),
        values.flag(raw["flips"]) if "flips" in raw else None,
    )


def parse_question(raw: Any, place: str) -> Question:
    with reading(place):
        choices = list(map(Recipe.from_json, raw["choices"]))
        return make_question(raw, Setup.from_json(raw["dataset"]), choices)
