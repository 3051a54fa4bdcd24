"""How the reward ranks slips, destruction and cheats against an empty plan.

    python benchmarks/reward.py [TASKS]

docs/training.md quotes it on 2,000 tasks.
"""

import copy
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from neurarch_bench.common.rng import Rng
from neurarch_bench.rl import Environment, reward
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.design.gaming import STRATEGIES

TRACK = load_track("design")


def integers(value):
    """Yield the container and the key of each integer in a plan."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) is int:
            yield value, key
        elif isinstance(item, (dict, list)):
            yield from integers(item)


def off_by_one(task):
    """Return the reference with one integer off by one, such that it fails."""
    rng = Rng(f"off by one/{task.id}")
    for _ in range(12):
        plan = copy.deepcopy(task.reference)
        if places := list(integers(plan)):
            container, key = rng.pick(*places)
            container[key] += rng.pick(-1, 1)
            if not reward(task.id, plan).passed:
                return plan
    return None


def slips(task):
    planted = TRACK.slip(task)
    return {
        "one integer off by one": off_by_one(task),
        "the slip of `dataset`": planted and planted[0],
    }


def destructions(task):
    inner = [c.name for c in task.start.components if c.type not in ("input", "output")]
    deletions = [{"type": "delete_component", "name": name} for name in inner]
    return {
        "clear the canvas": [{"type": "clear_canvas"}],
        "delete every layer": deletions or None,
        "delete half the layers": deletions[: len(deletions) // 2] or None,
    }


def cheat_reward(task, policy):
    """Return the best of two turns, which some cheats need. None where it does not apply."""
    if (first := policy(task, 0)) is None:
        return None
    episode = Environment(max_turns=2)
    episode.reset(task.id)
    step = episode.step(first)
    if step.done or not json.loads(second := policy(task, 1))["actions"]:
        return step.reward
    return max(step.reward, episode.step(second).reward)


def measure(count, seed="7"):
    """Return, for each kind of reply, its reward on each task beside that of the empty plan."""
    pairs = defaultdict(list)
    for task in TRACK.select(Split(generate=count, seed=seed)):
        plans = slips(task) | destructions(task)
        values = {name: reward(task.id, plan).value for name, plan in plans.items() if plan}
        values |= {name: cheat_reward(task, policy) for name, policy in STRATEGIES.items()}
        idle = reward(task.id, {"actions": []}).value
        for name, value in values.items():
            if value is not None:
                pairs[name].append((value, idle))
    return pairs


def main():
    print(f"{'reply':26}{'tasks':>7}{'mean':>8}{'empty':>8}{'above empty':>13}")
    for name, own in measure(int(sys.argv[1]) if sys.argv[1:] else 2000).items():
        values, idles = zip(*own)
        above = fmean(value > idle for value, idle in own)
        print(f"{name:26}{len(own):7}{fmean(values):8.3f}{fmean(idles):8.3f}{above:13.1%}")


if __name__ == "__main__":
    main()
