"""A custom requirement, and a family that uses it.

neurarch-bench tasks --plugin examples/custom_requirement.py --generate=5
"""

from dataclasses import dataclass
from itertools import pairwise

from neurarch_bench.authoring import Network, Problem, Requirement, Rng, family


@dataclass
class Aligned(Requirement):
    multiple: int

    def state(self) -> str:
        return f"Every linear layer takes a multiple of {self.multiple} features."

    def check(self, network: Network) -> str | None:
        for layer in network.layers:
            if layer.type == "linear" and layer.settings["inFeatures"] % self.multiple:
                return f"`{layer.name}` takes {layer.settings['inFeatures']}."
        return None


@family("tensor-cores")
def tensor_cores(rng: Rng) -> Problem:
    multiple = rng.pick(8, 16, 64)
    features, width = multiple * rng.between(2, 40), 64 * rng.between(4, 900)
    old = width - rng.between(1, multiple - 1)
    layers = [
        ("x", "input", {"shape": [1, features]}),
        ("fc", "linear", {"inFeatures": features, "outFeatures": old}),
        ("act", "relu", {}),
        ("head", "linear", {"inFeatures": old, "outFeatures": 1}),
        ("y", "output", {}),
    ]
    return Problem(
        spec="Widen this perceptron a little, so that its matrices suit a GPU's tensor cores.",
        start={
            "components": [{"name": n, "type": t, "params": p} for n, t, p in layers],
            "connections": [{"from": a[0], "to": b[0]} for a, b in pairwise(layers)],
        },
        requirements=[
            {"type": "outputs", "ports": [{"name": "y", "shape": [1, 1]}]},
            {"type": "keep", "except": ["inFeatures", "outFeatures"]},
            {"type": "onlyAdd"},
            {"type": "params", "min": (features + 2) * width, "max": (features + 2) * width + 1},
            Aligned(multiple),
        ],
        reference=[
            {"type": "update_params", "name": "fc", "params": {"outFeatures": width}},
            {"type": "update_params", "name": "head", "params": {"inFeatures": width}},
        ],
    )
