"""A recipe: a model, which is an ordinary graph, and an optimizer."""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from ...common import values
from ...common.rng import Rng
from ...common.text import plural
from ...graph import Builder, Graph
from ...interop.torch_export import export_source
from ...verifier import verify
from .setups import Setup

KINDS = ("optimizer", "architecture", "mixed")  # what differs between a question's recipes
ACTIVATIONS = ("relu", "leakyRelu", "gelu", "silu", "tanh")
_ADAPTIVE_RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
_PLAIN_RATES = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1)


class Method(NamedTuple):
    """A PyTorch optimizer, with its options and the learning rates that it is drawn with."""

    torch_name: str
    options: dict[str, float]
    rates: tuple[float, ...]
    pace: float  # its effective rate, for a rate of 1


METHODS = {
    "adam": Method("Adam", {}, _ADAPTIVE_RATES, 1),
    "adamw": Method("AdamW", {}, _ADAPTIVE_RATES, 1),
    "rmsprop": Method("RMSprop", {}, _ADAPTIVE_RATES, 1),
    "sgd": Method("SGD", {}, _PLAIN_RATES, 0.03),
    "momentum": Method("SGD", {"momentum": 0.9}, _PLAIN_RATES, 0.3),
    "adagrad": Method("Adagrad", {}, _PLAIN_RATES, 0.15),
}


class Architecture(NamedTuple):
    """The shape of a multilayer perceptron."""

    width: int
    depth: int
    activation: str
    norm: bool
    residual: bool

    def graph(self, inputs: int, outputs: int) -> Graph:
        net = Builder()
        net.source("x", "input", shape=[1, inputs])
        net.add("stem", "linear", inFeatures=inputs, outFeatures=self.width)
        for block in range(1, self.depth + 1):
            skip = net.last
            if self.norm:
                net.add(f"norm{block}", "layerNorm", normalizedShape=self.width)
            net.add(f"fc{block}", "linear", inFeatures=self.width, outFeatures=self.width)
            net.add(f"act{block}", self.activation)
            if self.residual:
                net.add(f"sum{block}", "add", skip, net.last)
        net.add("head", "linear", inFeatures=self.width, outFeatures=outputs)
        net.add("y", "output")
        return net.graph()

    def params(self, setup: Setup) -> int:
        return _params(self, setup.inputs, setup.outputs)

    def source(self, setup: Setup) -> str:
        return _source(self, setup.inputs, setup.outputs)


@lru_cache(maxsize=4096)
def _params(model: Architecture, inputs: int, outputs: int) -> int:
    return verify(model.graph(inputs, outputs)).params or 0


@lru_cache(maxsize=4096)
def _source(model: Architecture, inputs: int, outputs: int) -> str:
    source = export_source(verify(model.graph(inputs, outputs)))
    return source[source.index("class Model") :].strip()


class Optimizer(NamedTuple):
    """A method, with its learning rate and weight decay."""

    method: str
    rate: float
    decay: float

    @property
    def effective_rate(self) -> float:
        return self.rate * METHODS[self.method].pace

    def settings(self) -> dict[str, float]:
        return {"lr": self.rate, **METHODS[self.method].options, "weight_decay": self.decay}

    def source(self) -> str:
        settings = ", ".join(f"{key}={value:g}" for key, value in self.settings().items())
        return f"torch.optim.{METHODS[self.method].torch_name}(model.parameters(), {settings})"


class Recipe(NamedTuple):
    """One choice of a question: a model and its optimizer."""

    model: Architecture
    optimizer: Optimizer

    def summary(self, setup: Setup) -> str:
        model = self.model
        parts = [f"{plural(model.depth, 'block')} of width {model.width}", model.activation]
        if model.norm:
            parts.append("LayerNorm before each")
        if model.residual:
            parts.append("residual")
        return f"{', '.join(parts)}; {model.params(setup):,} parameters."

    def source(self, setup: Setup) -> str:
        maker = f"def make_optimizer(model):\n    return {self.optimizer.source()}"
        return f"{self.model.source(setup)}\n\n\n{maker}"

    def to_json(self) -> list[Any]:
        return [*self.model, *self.optimizer]

    @classmethod
    def from_json(cls, raw: Any) -> Recipe:
        width, depth, activation, norm, residual, method, rate, decay = values.array(raw)
        size = values.whole_from(1, "a whole number from 1 to 1,024", 1024)
        flags = values.flag(norm), values.flag(residual)
        return cls(
            Architecture(size(width), size(depth), values.one_of(*ACTIVATIONS)(activation), *flags),
            Optimizer(values.one_of(*METHODS)(method), *map(values.probability, (rate, decay))),
        )


_BOTH = (False, True)
_MODELS = [
    Architecture(*m) for m in product((16, 24, 32, 48, 64), (1, 2, 3, 4), ACTIVATIONS, _BOTH, _BOTH)
]


def _draw_optimizer(rng: Rng) -> Optimizer:
    method = rng.pick(*METHODS)
    return Optimizer(method, rng.pick(*METHODS[method].rates), rng.pick(0.0, 1e-4, 1e-3, 1e-2))


def draw_recipes(rng: Rng, kind: str, setup: Setup, count: int) -> list[Recipe]:
    """Draw distinct recipes, with parameter counts within a factor of two."""
    first = Recipe(rng.pick(*_MODELS), _draw_optimizer(rng))
    size = first.model.params(setup)
    peers = [model for model in _MODELS if 0.71 * size <= model.params(setup) <= 1.41 * size]
    recipes = {first: None}
    if kind == "architecture":
        count = min(count, len(peers))
    while len(recipes) < count:
        model = first.model if kind == "optimizer" else rng.pick(*peers)
        optimizer = first.optimizer if kind == "architecture" else _draw_optimizer(rng)
        recipes[Recipe(model, optimizer)] = None
    return list(recipes)
