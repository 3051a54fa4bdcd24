"""The hard problems without their limits: a story, and numbers drawn for its family."""

from pathlib import Path

from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks.systems.problem import Scenario, Stage, Stress, SystemProblem

STORIES = Path(__file__).with_name("stories.txt")
# The stresses that coincide in each of a family's three scenarios.
_SCENARIOS = {
    "retry-storm": ("outage spike", "noisy duplicates", "spike noisy"),
    "double-sends": ("spike duplicates", "outage duplicates", "noisy spike"),
    "slow-when-busy": ("spike noisy", "outage spike", "duplicates outage"),
    "shared-machine": ("spike duplicates", "outage spike", "noisy outage"),
    "under-siege": ("attacker spike", "outage attacker", "noisy duplicates"),
}
MAX_COMPONENTS = 18  # too few to give every stage every remedy
UTILISATION = 0.7  # of the stages at baseline, if the budget is spread evenly
FOR_MODES = 130  # dollars of the budget


def _stress(rng, kind, roles):
    """Every stress that has a window covers ticks 85 to 90, so that they overlap."""
    begins = rng.between(70, 85, 5)
    details = {
        "spike": {"factor": rng.pick(2, 2.5, 3), "begins": begins, "ticks": rng.between(20, 30, 5)},
        "outage": {"stage": rng.pick(*roles), "begins": begins, "ticks": rng.pick(15, 20, 30)},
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


def _scenario(rng, kinds, roles):
    first, *others = (_stress(rng, kind, roles) for kind in kinds.split())
    if others:
        first["alongside"] = tuple(Stress(**other) for other in others)
    return Scenario(**first)


def _stages(rng, family, roles, rate):
    slow = rng.sample(roles, 3 if family == "slow-when-busy" else 2)
    batching = rng.sample(roles, 2)
    stages = []
    for role in roles:
        load, extras = rng.between(8, 30) / 10, {}
        if role in batching:
            extras["fixed_share"] = rng.pick(0.1, 0.2, 0.3)
            load *= 2
        if role in slow:
            extras["slowdown"] = rng.pick(0.3, 0.5, 0.8)
        service, price = round(load / rate, 2), rng.between(20, 90, 5)
        stages.append(Stage(role=role, service=service, price=price, **extras))
    return tuple(stages)


def _budget(stages, rate):
    """Return enough for an ordinary day, and too little to ride out every stress."""
    total = FOR_MODES
    for stage in stages:
        in_batches_of_four = stage.fixed_share + (1 - stage.fixed_share) / 4
        load = rate * stage.service * in_batches_of_four * (1 + stage.slowdown / 2)
        total += stage.price * (load / UTILISATION + 0.5)
    return 10 * round(total / 10)


def draw(family, name, roles, spec):
    rng = Rng(f"hard systems/{name}")
    rate = rng.pick(1.5, 2)
    stages = _stages(rng, family, roles, rate)
    work = sum(stage.service for stage in stages)
    traits = {"deadline": round(2 * work) + rng.between(4, 10)}
    if family == "retry-storm" or rng.chance(0.4):
        traits |= {"patience": round(1.5 * work) + rng.between(0, 3), "resends": rng.between(2, 3)}
    if family == "shared-machine":
        sharing = stages[1], stages[4]
        load = rate * sum(stage.service * (1 + stage.fixed_share) / 2 for stage in sharing)
        traits["shared_stages"] = tuple(stage.role for stage in sharing)
        traits["shared_servers"] = round(1.3 * load)
    stressed = [_scenario(rng, kinds, roles) for kinds in _SCENARIOS[family]]
    return SystemProblem(
        id=f"e2:{name}",
        family=family,
        spec=spec,
        stages=stages,
        rate=rate,
        scenarios=(Scenario(kind="baseline"), *stressed),
        monthly_cost_usd=_budget(stages, rate),
        max_components=MAX_COMPONENTS,
        **traits,
    )


def problems():
    for line in STORIES.read_text(encoding="utf-8").splitlines():
        family, name, roles, spec = line.split(maxsplit=3)
        yield draw(family, name, roles.split(","), spec)
