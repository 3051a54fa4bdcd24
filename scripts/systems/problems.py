"""The hard problems without their limits: a story, and numbers drawn for its family."""

from pathlib import Path

from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks.systems.problem import Scenario, Stage, Stress, SystemProblem

STORIES = Path(__file__).with_name("stories.txt")
# The stresses that coincide in each of a family's two scenarios. The second is one of several.
_SCENARIOS = {
    "retry-storm": ("outage spike", ["noisy", "noisy spike", "noisy duplicates"]),
    "double-sends": ("spike duplicates", ["outage duplicates", "noisy outage", "noisy spike"]),
    "slow-when-busy": ("spike noisy", ["outage spike", "outage duplicates", "spike duplicates"]),
    "shared-machine": ("spike duplicates", ["outage spike", "noisy spike", "attacker outage"]),
    "under-siege": ("attacker spike", ["attacker outage", "attacker noisy", "outage duplicates"]),
}


def _stress(rng, kind, roles, fragile):
    """Every stress that has a window covers ticks 85 to 90, so that they overlap."""
    begins = rng.between(70, 85, 5)
    details = {
        "spike": {"factor": rng.pick(2.5, 3, 4), "begins": begins, "ticks": rng.between(20, 30, 5)},
        "outage": {"stage": fragile, "begins": begins, "ticks": rng.pick(20, 25, 30, 50)},
        "noisy": {"stage": rng.pick(*roles), "share": rng.pick(0.15, 0.2, 0.3)},
        "duplicates": {"share": rng.pick(0.2, 0.3, 0.4)},
        "attacker": {
            "factor": rng.pick(4, 6),
            "clients": rng.pick(8, 30, 120),
            "begins": begins,
            "ticks": 40,
        },
    }
    return {"kind": kind, **details[kind]}


def _scenario(rng, kinds, roles, fragile):
    first, *others = (_stress(rng, kind, roles, fragile) for kind in kinds.split())
    if others:
        first["alongside"] = tuple(Stress(**other) for other in others)
    return Scenario(**first)


def _stages(rng, family, roles, rate):
    slow, batching = rng.pick(*roles), rng.pick(*roles, *[None] * 2 * len(roles))
    stages = []
    for role in roles:
        load, extras = rng.between(8, 26) / 10, {}
        if role == batching:
            extras["fixed_share"], load = rng.pick(0.2, 0.3), 1.6 * load
        if role == slow and (family == "slow-when-busy" or rng.chance(0.4)):
            extras["slowdown"] = rng.pick(0.3, 0.5, 0.8)
        service, price = round(load / rate, 2), rng.between(20, 90, 5)
        stages.append(Stage(role=role, service=service, price=price, **extras))
    return tuple(stages)


def draw(family, name, roles, spec):
    rng = Rng(f"hard systems/{name}")
    rate, fragile = rng.pick(2, 2.5, 3), rng.pick(*roles)
    stages = _stages(rng, family, roles, rate)
    brisk = round(3 * sum(stage.service for stage in stages))
    traits = {"deadline": brisk + rng.between(10, 30, 5)}
    if family == "retry-storm" or rng.chance(0.3):
        traits |= {"patience": brisk + rng.between(0, 4), "resends": rng.between(2, 3)}
    if family == "shared-machine":
        load = rate * (stages[0].service + stages[-1].service)
        traits |= {"shared_stages": (roles[0], roles[-1]), "shared_servers": round(1.8 * load)}
    first, seconds = _SCENARIOS[family]
    stressed = [_scenario(rng, kinds, roles, fragile) for kinds in (first, rng.pick(*seconds))]
    scenarios = (Scenario(kind="baseline"), *stressed)
    head = {"id": f"e2:{name}", "family": family, "spec": spec}
    return SystemProblem(**head, stages=stages, rate=rate, **traits, scenarios=scenarios)


def problems():
    for line in STORIES.read_text(encoding="utf-8").splitlines():
        family, name, roles, spec = line.split(maxsplit=3)
        yield draw(family, name, roles.split(","), spec)
