"""A custom family of tasks.

neurarch-bench tasks --plugin examples/forecaster_family.py --generate=50 --validate
"""

from neurarch_bench.authoring import Problem, Rng, family


@family("forecaster")
def forecaster(rng: Rng) -> Problem:
    # Draw the answer first, and derive the task from it, so that it is solvable.
    steps, sensors, horizon = rng.between(24, 200), rng.between(3, 40), rng.between(2, 48)
    hidden = rng.between(32, 256)
    params = 3 * hidden * (sensors + hidden + 2) + (hidden + 1) * horizon

    gru = {"inputSize": sensors, "hiddenSize": hidden, "returnSequences": False}
    head = {"inFeatures": hidden, "outFeatures": horizon}
    return Problem(
        spec=f"Forecast {horizon} values from {steps} readings of {sensors} sensors.",
        start={
            "components": [
                {"name": "series", "type": "input", "params": {"shape": [1, steps, sensors]}},
                {"name": "forecast", "type": "output"},
            ],
            "connections": [{"from": "series", "to": "forecast"}],
        },
        requirements=[
            {"type": "inputs", "ports": [{"name": "series", "shape": [1, steps, sensors]}]},
            {"type": "outputs", "ports": [{"name": "forecast", "shape": [1, horizon]}]},
            {"type": "path", "stages": [{"roles": ["recurrent", "linear"]}]},
            {"type": "params", "min": params * 9 // 10, "max": params * 11 // 10},
            {"type": "minWidth", "width": 32},
            {"type": "noErasers"},
        ],
        reference=[insert("series", "gru", "gru", gru), insert("gru", "head", "linear", head)],
    )


def insert(after, name, kind, params):
    action = {"type": "add_component", "componentType": kind, "name": name, "params": params}
    return {**action, "afterName": after}
