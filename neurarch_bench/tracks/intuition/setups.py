"""What the recipes of a question share: a synthetic dataset, a batch size and a step count."""

from __future__ import annotations

import hashlib
import math
from typing import Any, NamedTuple

from ...common import values
from ...common.rng import Rng

TEST_ROWS = 512
_FORMS = {
    "sin": "torch.sin({f} * x[:, {i}] + {c})",
    "tanh": "torch.tanh({f} * x[:, {i}])",
    "product": "x[:, {i}] * x[:, {j}]",
    "abs": "(x[:, {i}] - {c}).abs()",
    "cube": "x[:, {i}] ** 3",
}
_PROBLEMS = ((False, (1,)), (False, (2, 4, 8)), (True, (4, 8, 16)))  # classifies, inputs


class Term(NamedTuple):
    """One term of the target. `i` and `j` are columns, `f` a frequency and `c` an offset."""

    form: str
    weight: float
    i: int
    j: int
    f: int
    c: float

    def source(self) -> str:
        text = f"{self.weight} * {_FORMS[self.form].format(**self._asdict())}"
        return text.replace("+ -", "- ").replace("- -", "+ ")


class Setup(NamedTuple):
    """A synthetic dataset, with the batch size and the steps that it is trained for."""

    classifies: bool
    inputs: int
    terms: tuple[Term, ...]
    noise: float
    rows: int
    seed: int
    batch: int
    steps: int

    @property
    def outputs(self) -> int:
        return 2 if self.classifies else 1

    @property
    def constant_loss(self) -> float:
        """Return the loss of a predictor that ignores its input, before noise."""
        return math.log(2) if self.classifies else 1.0

    @property
    def key(self) -> str:
        """Return a hash that names the dataset, whatever the batch size and the steps."""
        return hashlib.sha256(repr(self[:-2]).encode()).hexdigest()[:8]

    def source(self) -> str:
        """Return the source of the dataset, which the prompt shows and minting runs."""
        total = self.rows + TEST_ROWS
        target = " + ".join(term.source() for term in self.terms).replace("+ -", "- ")
        lines = [
            f"draws = torch.Generator().manual_seed({self.seed})",
            f"x = torch.rand({total}, {self.inputs}, generator=draws) * 2 - 1",
            f"y = {target}",
            f"y = (y - y.mean()) / y.std() + {self.noise} * torch.randn({total}, generator=draws)",
            "y = (y > y.median()).long()" if self.classifies else "y = y[:, None]",
            f"x_train, y_train = x[:{self.rows}], y[:{self.rows}]",
            f"x_test, y_test = x[{self.rows}:], y[{self.rows}:]",
            f"criterion = F.{'cross_entropy' if self.classifies else 'mse_loss'}",
        ]
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"terms": [list(term) for term in self.terms]}

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Setup:
        """Read every value as a number or a known word, since it goes into source that runs."""
        size = values.whole_from(1, "a whole number from 1 to 100,000", 100_000)
        inputs = size(raw["inputs"])
        column = values.whole_from(0, "one of the inputs", inputs - 1)
        readers: Any = values.one_of(*_FORMS), values.number, column, column, size, values.number
        terms = values.list_of(lambda t: Term(*(r(v) for r, v in zip(readers, t))), most=20)
        return cls(
            values.flag(raw["classifies"]),
            inputs,
            terms(raw["terms"]),
            float(values.number(raw["noise"])),
            size(raw["rows"]),
            values.natural(raw["seed"]),
            size(raw["batch"]),
            size(raw["steps"]),
        )


def draw_setup(rng: Rng) -> Setup:
    classifies, widths = rng.pick(*_PROBLEMS)
    inputs = rng.pick(*widths)
    terms = tuple(_draw_term(rng, inputs) for _ in range(rng.between(2, 4)))
    noise = rng.pick(0.0, 0.1, 0.3)
    rows = rng.pick(64, 256, 1024)
    seed = rng.between(0, 10**9)
    batch = rng.pick(16, 32, 64)
    steps = rng.pick(64, 128, 256)
    return Setup(classifies, inputs, terms, noise, rows, seed, batch, steps)


def _draw_term(rng: Rng, inputs: int) -> Term:
    weight = rng.pick(-1, 1) * rng.between(3, 15) / 10
    columns = rng.between(0, inputs - 1), rng.between(0, inputs - 1)
    return Term(rng.pick(*_FORMS), weight, *columns, rng.pick(1, 2, 4, 8), rng.between(-8, 8) / 10)


def draw_twins(rng: Rng) -> tuple[Setup, Setup]:
    """Draw two contrasting datasets: few noisy rows of a smooth target, and many clean ones."""
    base = draw_setup(rng)._replace(steps=256)
    smooth = tuple(term._replace(f=1) for term in base.terms)
    wavy = tuple(term._replace(f=rng.pick(4, 8)) for term in base.terms)
    return (
        base._replace(terms=smooth, rows=64, noise=0.3),
        base._replace(terms=wavy, rows=1024, noise=0.0),
    )
