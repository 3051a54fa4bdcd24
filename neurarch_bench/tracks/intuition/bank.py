"""A bank: questions, and the losses on every seed that earned their labels."""

from __future__ import annotations

import hashlib
import json
from functools import cache
from typing import Any, NamedTuple

from ...common import values
from ...common.errors import BenchError
from ...common.files import label, read_json
from ..files import curated_files
from .labels import SEEDS, Losses
from .questions import Question, make_question, reading
from .recipes import Recipe
from .setups import Setup

BANK_VERSION = 1
TEST, UNBALANCED, LEARNING, DEMONSTRATIONS = "test", "unbalanced", "learning", "demonstrations"
PAIRS, CHOICES = "pairs", "choices"
SETS = (TEST, UNBALANCED, LEARNING, DEMONSTRATIONS, PAIRS, CHOICES)


class Bank(NamedTuple):
    """The questions of one minting, with the losses of their recipes."""

    seed: str
    torch: str
    questions: list[Question]
    losses: dict[tuple[Setup, Recipe], Losses]

    def of_set(self, name: str) -> list[Question]:
        return [question for question in self.questions if question.set_name == name]

    def losses_of(self, question: Question) -> list[Losses]:
        return [self.losses[question.setup, recipe] for recipe in question.choices]

    def to_json(self) -> dict[str, Any]:
        """Write each dataset once, with the recipes that any question asks about."""
        used: dict[Setup, tuple[int, dict[Recipe, int]]] = {}
        questions = []
        for question in self.questions:
            position, recipes = used.setdefault(question.setup, (len(used), {}))
            choices = [recipes.setdefault(recipe, len(recipes)) for recipe in question.choices]
            questions.append(question.head() | {"dataset": position, "choices": choices})
        datasets = [
            setup.to_json()
            | {"recipes": [r.to_json() for r in recipes]}
            | {"losses": [self.losses[setup, r] for r in recipes]}
            for setup, (_, recipes) in used.items()
        ]
        head = {"bankVersion": BANK_VERSION, "seed": self.seed, "torch": self.torch}
        body = {"questions": questions, "datasets": datasets}
        return {**head, "trainingSeeds": list(SEEDS), "hash": _hash(body), **body}


def _hash(raw: dict[str, Any]) -> str:
    text = json.dumps([raw["questions"], raw["datasets"]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def read_bank(path: str) -> Bank:
    """Read a bank, and raise BenchError if it was changed after it was minted."""
    raw = read_json(path)
    with reading(label(path)):
        if values.size(values.mapping(raw)["bankVersion"]) > BANK_VERSION:
            raise BenchError(f"{label(path)} is a bank of a later release; upgrade neurarch-bench")
        if raw["hash"] != _hash(raw):
            raise BenchError(f"{label(path)} was changed after it was minted: its hash differs")
        bank = Bank(values.text(raw["seed"]), values.text(raw["torch"]), [], {})
        datasets = []
        for entry in raw["datasets"]:
            setup = Setup.from_json(entry)
            recipes = list(map(Recipe.from_json, entry["recipes"]))
            datasets.append((setup, recipes))
            for recipe, losses in zip(recipes, entry["losses"], strict=True):
                bank.losses[setup, recipe] = list(map(float, losses))
        for entry in raw["questions"]:
            setup, recipes = datasets[entry["dataset"]]
            choices = [recipes[index] for index in entry["choices"]]
            bank.questions.append(make_question(entry, setup, choices))
    return bank


@cache
def shipped_bank() -> Bank:
    """Return the bank that comes with the package."""
    (path,) = curated_files("intuition")
    return read_bank(path)
