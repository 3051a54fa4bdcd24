"""One recipe trained on many seeds at once. The only module of this track that needs PyTorch.

The seeds' weights are stacked and their losses summed, so each seed gets the gradient that it
would get alone. Every optimizer here acts on each weight apart, so one can step them all.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F

from .recipes import METHODS, Architecture, Recipe
from .setups import Setup

VERSION = str(torch.__version__)
_FUNCTIONS = {"leakyRelu": F.leaky_relu, "tanh": torch.tanh}


@lru_cache(maxsize=2)
def _data(setup: Setup) -> dict[str, Any]:
    scope = {"torch": torch, "F": F}
    exec(setup.source(), scope)
    return scope


def _initial_weights(model: Architecture, setup: Setup, seeds: Sequence[int]) -> list[Any]:
    """Return what `torch.manual_seed(seed); Model()` draws, in the order that `_forward` uses."""
    streams = [torch.Generator().manual_seed(seed) for seed in seeds]

    def linear(in_features: int, out_features: int) -> list[Any]:
        bound = 1 / math.sqrt(in_features)
        return [
            torch.stack(
                [torch.empty(shape).uniform_(-bound, bound, generator=s) for s in streams]
            ).mT
            for shape in ((out_features, in_features), (out_features, 1))
        ]

    weights = linear(setup.inputs, model.width)
    for _ in range(model.depth):
        if model.norm:
            weights += [torch.full((len(seeds), 1, model.width), fill) for fill in (1.0, 0.0)]
        weights += linear(model.width, model.width)
    return weights + linear(model.width, setup.outputs)


def _forward(model: Architecture, weights: Sequence[Any], x: Any) -> Any:
    pairs = iter(zip(weights[::2], weights[1::2]))
    activation = _FUNCTIONS.get(model.activation) or getattr(F, model.activation)

    def linear(h: Any) -> Any:
        weight, bias = next(pairs)
        return torch.baddbmm(bias, h, weight)

    def norm(h: Any) -> Any:
        scale, shift = next(pairs)
        return torch.addcmul(shift, F.layer_norm(h, (model.width,)), scale)

    x = linear(x)
    for _ in range(model.depth):
        h = activation(linear(norm(x) if model.norm else x))
        x = x + h if model.residual else h
    return linear(x)


def train(setup: Setup, recipe: Recipe, seeds: Sequence[int]) -> list[float]:
    """Train the recipe once for each seed, and return the test losses."""
    torch.set_num_threads(1)  # so that a result does not depend on the machine's cores
    data = _data(setup)
    model = recipe.model
    initial = _initial_weights(model, setup, seeds)
    flat = torch.cat([weight.flatten() for weight in initial])
    pieces = flat.split([weight.numel() for weight in initial])
    weights = [piece.view(w.shape).detach().requires_grad_() for piece, w in zip(pieces, initial)]
    name = METHODS[recipe.optimizer.method].torch_name
    fused = {"fused": True} if name.startswith("Adam") else {}
    optimizer = getattr(torch.optim, name)([flat], **recipe.optimizer.settings(), **fused)

    def losses(x: Any, y: Any) -> Any:
        scores = _forward(model, weights, x).flatten(0, 1)
        per_row = data["criterion"](scores, y.flatten(0, 1), reduction="none")
        return per_row.view(len(seeds), -1).mean(1)

    size = (setup.steps, setup.batch)
    orders = [
        torch.randint(setup.rows, size, generator=torch.Generator().manual_seed(s)) for s in seeds
    ]
    rows = torch.stack(orders, dim=1)
    for x, y in zip(data["x_train"][rows], data["y_train"][rows]):
        gradients = torch.autograd.grad(losses(x, y).sum(), weights)
        flat.grad = torch.cat([gradient.flatten() for gradient in gradients])
        optimizer.step()
    with torch.no_grad():
        x, y = (data[key].expand(len(seeds), *data[key].shape) for key in ("x_test", "y_test"))
        return [float(loss) for loss in losses(x, y)]
