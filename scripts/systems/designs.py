"""The designs that the search moves among: guards at the door, and for each stage a few pieces."""

import copy
from math import ceil

from neurarch_bench.tracks.systems.canvas import MAX_UNITS

# The pieces that may stand before a stage, in their order. `inline` is the stage's own mode.
_BEFORE = ("once", "holder", "retry", "pace")
_WHOLE = {"units": MAX_UNITS, "attempts": 8, "size": 64, "failures": 20}  # each with its limit


def _piece(rng, slot, problem, stage):
    """Return a piece for a slot, with settings that are worth a try."""
    units = rng.between(1, 3)
    queue = {"mode": "queue", "units": units}
    batch = {"mode": "batch", "units": units, "size": rng.pick(4, 8), "wait": rng.pick(1.5, 3)}
    pace = {"mode": "ratelimit", "rate": problem.rate * rng.pick(1.5, 2, 2.5), "burst": 3}
    retry = {"mode": "retry", "units": units, "attempts": rng.between(4, 8)}
    once = {"mode": "transform", "dedupe": True}
    return {
        "limit": {"mode": "ratelimit", "perClient": True, "rate": 0.05, "burst": rng.pick(3, 4)},
        "screen": {"mode": "filter"},
        "once": once,
        "holder": batch if stage and stage.fixed_share < 1 and rng.chance(0.8) else queue,
        "retry": retry | {"backoff": rng.pick(0.05, 0.15, 0.4, 1)},
        "pace": pace,
        "guard": {"mode": "circuitbreaker", "failures": 1, "cooldown": rng.pick(2, 5, 12)},
        "inline": rng.pick(once, once, once, pace),
    }[slot]


def first_design(rng, problem):
    """Return a roomy design with the usual remedy for each stress, and some left to chance."""
    stresses = [stress for scenario in problem.scenarios for stress in scenario.stresses]
    attacked = any(stress.kind == "attacker" for stress in stresses)
    door = {slot: _piece(rng, slot, problem, None) for slot in ("limit", "screen") if attacked}
    stages = []
    for stage in problem.stages:
        kinds = {stress.kind for stress in stresses if stress.stage == stage.role}
        units = ceil(problem.rate * stage.service * rng.between(15, 24) / 10)
        slots = ["inline", "retry" if "noisy" in kinds or rng.chance(0.2) else "holder"]
        slots += ["holder"] if stage.fixed_share < 1 else []
        slots += ["guard", "holder"] if "outage" in kinds else []
        slots += ["pace"] if stage.slowdown and rng.chance() else []
        twins = "outage" in kinds and rng.chance(0.7)
        own = {slot: _piece(rng, slot, problem, stage) for slot in slots}
        own["inline"] = _piece(rng, "once", problem, stage)
        stages.append(own | {"servers": [ceil(0.6 * units)] * 2 if twins else [units]})
    return {"door": door, "stages": stages}


def neighbour(rng, problem, design):
    design = copy.deepcopy(design)
    for _ in range(rng.pick(1, 1, 2, 2, 3)):
        position = rng.between(0, len(problem.stages) - 1)
        own, stage = design["stages"][position], problem.stages[position]
        move = rng.pick("servers", "servers", "toggle", "toggle", "tune", "tune", "tune", "twins")
        if move in ("toggle", "tune") and design["door"] and rng.chance(0.2):
            own, stage = design["door"], None
        if move == "servers":
            at = rng.between(0, len(own["servers"]) - 1)
            own["servers"][at] = min(MAX_UNITS, max(1, own["servers"][at] + rng.pick(-1, -1, 1)))
        elif move == "twins":
            total, count = sum(own["servers"]) + rng.between(-1, 1), rng.between(1, 4)
            own["servers"] = [min(MAX_UNITS, max(1, (total + n) // count)) for n in range(count)]
        elif move == "toggle":
            slot = rng.pick(*((*_BEFORE, "guard", "inline") if stage else ("limit", "screen")))
            if own.pop(slot, None) is None or rng.chance(0.2):
                own[slot] = _piece(rng, slot, problem, stage)
        else:
            _tune(rng, [piece for slot, piece in own.items() if slot != "servers"])
    return design


def _tune(rng, pieces):
    settings = [(p, key) for p in pieces for key, value in p.items() if type(value) in (int, float)]
    if not settings:
        return
    piece, key = rng.pick(*settings)
    if key in _WHOLE:
        piece[key] = min(_WHOLE[key], max(1, piece[key] + rng.pick(-1, 1)))
    else:
        scaled = float(f"{piece[key] * rng.pick(0.5, 0.75, 0.9, 1.1, 1.3, 2):.2g}")
        piece[key] = min(200, max(1 if key == "burst" else 0.01, scaled))


def canvas_of(problem, design):
    components, connections = [], []

    def add(name, sources, piece, **fields):
        behavior = {key: value for key, value in (piece or {}).items() if key != "units"}
        fields = {"units": (piece or {}).get("units", 1), **fields, "behavior": behavior}
        components.append({"id": name} | {k: v for k, v in fields.items() if v and v != 1})
        connections.extend({"from": source, "to": name} for source in sources)
        return [name]

    ends = []
    for slot in ("limit", "screen"):
        ends = add(slot, ends, design["door"][slot]) if slot in design["door"] else ends
    for stage, own in zip(problem.stages, design["stages"]):
        for slot in _BEFORE:
            ends = add(f"{stage.role}-{slot}", ends, own[slot]) if slot in own else ends
        sources, ends = ends, []
        for letter, units in zip("abcd", own["servers"]):
            name = f"{stage.role}-{letter}" if len(own["servers"]) > 1 else stage.role
            feed = add(f"{name}-guard", sources, own["guard"]) if "guard" in own else sources
            ends += add(name, feed, own.get("inline"), role=stage.role, units=units)
    return {"components": components, "connections": connections}
