"""A lab's own requirements. Each run has a process of its own, since a plugin stays loaded."""

import json
from pathlib import Path

import pytest
from support.helpers import ROOT, apart, chain, linear, load, rebuild, save, save_lines, update

EXAMPLE = ROOT / "examples" / "custom_requirement.py"
PLUGIN = """
from dataclasses import dataclass
from neurarch_bench import verify
from neurarch_bench.authoring import Requirement

@dataclass
class NoBias(Requirement):
    role: str

    def state(self):
        return f"No {self.role} layer has a bias."

    def check(self, network):
        assert verify(network.graph).params == network.params
        assert network.params == sum(layer.params for layer in network.layers)
        for layer in network.layers:
            if layer.name == "trap":
                return 1 / 0
            if self.role in layer.roles and layer.settings["bias"]:
                return f"`{layer.name}` has one."
"""


def own_task(**settings):
    Path("plugin.py").write_text(PLUGIN)
    task = {
        "id": "plain",
        "spec": "Drop the bias.",
        "start": chain([1, 8], linear("fc", 8, 4)).to_json(),
        "requirements": [{"type": "custom", "name": "NoBias", "settings": settings}],
        "reference": [update("fc", bias=False)],
    }
    return f"--tasks={save('task.json', task)}"


def test_it_states_and_checks_itself():
    flags = [own_task(role="linear"), "--plugin=plugin.py"]
    assert "1. No linear layer has a bias." in apart("tasks", *flags).stdout
    plans = [[update("fc", bias=False)], [], rebuild(chain([1, 8], linear("trap", 8, 4)))]
    save_lines(
        "a.jsonl",
        [
            {"taskId": "e2:plain", "reply": json.dumps(p) * bool(p) or '{"actions": []}'}
            for p in plans
        ],
    )
    right, idle, trap = json.loads(apart("grade", "a.jsonl", *flags, "--format=json").stdout)[
        "rows"
    ]
    assert right["pass"] and idle["failureCategories"] == ["custom-requirement"]
    assert idle["failures"] == ["`fc` has one. Required: No linear layer has a bias."]
    assert "ZeroDivisionError" in trap["failures"][0]


def test_a_mistake_in_the_task_is_named():
    assert "--plugin" in (done := apart(own_task(role="linear"))).stderr and done.returncode == 2
    assert "NoBias cannot be built" in apart(own_task(rol="x"), "--plugin=plugin.py").stderr


@pytest.mark.full
def test_its_result_opens_anywhere_and_is_regraded_with_the_plugin():
    plugin = f"--plugin={EXAMPLE}"
    assert apart("tasks", "--validate", plugin, "--generate=10").returncode == 0
    apart(plugin, "--generate=3", "--providers=reference,noop", "--out=r.json")
    assert load("r.json")["tasks"][0]["requirements"][-2]["statement"].startswith("Every linear")
    assert apart("leaderboard", "r.json").returncode == 0
    for command in ("reproduce", "report"):
        assert apart(command, "r.json", plugin).returncode == 0
        assert '"Aligned" is not loaded' in apart(command, "r.json").stderr
