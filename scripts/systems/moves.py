"""The small changes by which the search moves from one design to the next.

A design maps each component's id to its `stage`, `units`, `behavior`, and the ids it leads `to`.
"""

import copy

from neurarch_bench.tracks.systems.behaviours import MODES
from neurarch_bench.tracks.systems.canvas import MAX_UNITS

_HOLDERS = ("queue", "batch", "retry")
_PIECES = (*_HOLDERS, "transform", "transform", "ratelimit", "circuitbreaker")
_LARGEST = {"attempts": 8, "size": 64, "failures": 20}  # of the settings that are whole numbers


def design_of(canvas):
    """Return the design of a canvas that `read_canvas` gave."""
    return {
        part.id: {
            "stage": part.stage,
            "units": part.units,
            "behavior": {"mode": part.mode.name, **part.mode.to_json()},
            "to": list(part.targets),
        }
        for part in canvas.parts
    }


def canvas_of(problem, design):
    components, connections = [], []
    for name, part in design.items():
        component = {"id": name}
        if part["stage"] is not None:
            component["role"] = problem.roles[part["stage"]]
        if part["units"] > 1:
            component["units"] = part["units"]
        if part["behavior"]["mode"] != "passthrough":
            component["behavior"] = part["behavior"]
        components.append(component)
        connections += [{"from": name, "to": target} for target in part["to"]]
    return {"components": components, "connections": connections}


def _behavior(rng, problem, mode):
    """Return a mode with settings that are worth a try."""
    settings = {
        "batch": {"size": rng.pick(4, 8, 16), "wait": rng.pick(1.5, 3, 5)},
        "retry": {"attempts": rng.between(4, 8), "backoff": rng.pick(0.05, 0.15, 0.4, 1)},
        "transform": {"dedupe": True},
        "ratelimit": {"rate": problem.rate * rng.pick(1.5, 2, 2.5), "burst": rng.pick(3, 20, 60)},
        "circuitbreaker": {"failures": 1, "cooldown": rng.pick(2, 5, 12)},
    }
    return {"mode": mode, **settings.get(mode, {})}


def _servers(design):
    return [name for name, part in design.items() if part["stage"] is not None]


def _twins(design, name):
    return [other for other in _servers(design) if design[other]["stage"] == design[name]["stage"]]


def _fresh_id(design, stem):
    return next(f"{stem}-{n}" for n in range(1, 999) if f"{stem}-{n}" not in design)


def _copies(part):
    """Say whether the part sends a copy along each edge, so that a repeated edge matters."""
    return part["behavior"]["mode"] == "replicate"


def _redirect(design, old, new):
    """Make every edge into `old` lead to the components `new` instead."""
    for part in design.values():
        targets = []
        for target in part["to"]:
            targets += new if target == old else [target]
        part["to"] = targets if _copies(part) else list(dict.fromkeys(targets))


def _resize(rng, problem, design):
    sized = _servers(design) + [n for n, p in design.items() if p["behavior"]["mode"] in _HOLDERS]
    name, step = rng.pick(*sized), rng.pick(-1, -1, 1)
    part = design[name]
    if part["stage"] is not None and part["units"] == 1 and len(_twins(design, name)) > 1:
        if step < 0:
            del design[name]
            _redirect(design, name, [])
            return
        if rng.chance():
            _add_twin(design, name, 1)
            return
    part["units"] = min(MAX_UNITS, max(1, part["units"] + step))


def _add_twin(design, name, units):
    twin = _fresh_id(design, name.partition("-")[0])
    _redirect(design, name, [name, twin])
    design[twin] = copy.deepcopy(design[name]) | {"units": units}


def _regroup(rng, problem, design):
    """Share a stage's units among another number of components."""
    name = rng.pick(*_servers(design))
    twins = _twins(design, name)
    total = sum(design[twin]["units"] for twin in twins)
    count = min(total, rng.pick(1, 2, 3, 4, total))
    for twin in twins:
        if twin != name:
            del design[twin]
            _redirect(design, twin, [])
    design[name]["units"] = total // count
    for n in range(1, count):
        _add_twin(design, name, (total + n) // count)


def _tune(rng, problem, design):
    name = rng.pick(*design)
    behavior = design[name]["behavior"]
    defaults = MODES[behavior["mode"]]
    numeric = [key for key in defaults.fields if key not in ("dedupe", "perClient", "weights")]
    if not numeric or behavior["mode"] == "condition":
        return
    key = rng.pick(*numeric)
    value = behavior.get(key, defaults.fields[key].default)
    scaled = value * rng.pick(0.5, 0.75, 0.9, 1.1, 1.3, 2)
    if key in _LARGEST:
        behavior[key] = min(_LARGEST[key], max(1, round(scaled)))
    else:
        behavior[key] = max(1 if key == "burst" else 0.01, float(f"{scaled:.2g}"))


def _bypass(rng, problem, design):
    name = rng.pick(*design)
    if design[name]["stage"] is None:
        _redirect(design, name, design.pop(name)["to"])


def _insert(rng, problem, design):
    name, mode = rng.pick(*design), rng.pick(*_PIECES)
    group = _twins(design, name) if design[name]["stage"] is not None else [name]
    piece = _fresh_id(design, mode)
    for member in group:
        _redirect(design, member, [piece])
    behavior = _behavior(rng, problem, mode)
    design[piece] = {"stage": None, "units": 1, "behavior": behavior, "to": group}


def _change_mode(rng, problem, design):
    name = rng.pick(*design)
    if design[name]["stage"] is None:
        design[name]["behavior"] = _behavior(rng, problem, rng.pick(*_PIECES))
        return
    behavior = _behavior(rng, problem, rng.pick("passthrough", "passthrough", *_PIECES))
    for twin in _twins(design, name):
        design[twin]["behavior"] = dict(behavior)


def _shift(rng, problem, design):
    """Move a unit from one stage to another, since a full budget has no room to add one."""
    giver, taker = rng.sample(_servers(design), 2)
    if design[giver]["units"] > 1:
        design[giver]["units"] -= 1
        design[taker]["units"] += 1


def _fill_a_batch(rng, problem, design):
    """Fill a batch at once with copies of one request, which the next components dedupe."""
    batches = [name for name, part in design.items() if part["behavior"]["mode"] == "batch"]
    if not batches:
        return
    name, count = rng.pick(*batches), rng.pick(4, 6, 8, 12, 16, 25)
    for part in design.values():
        if set(part["to"]) == {name}:
            part["behavior"] = {"mode": "replicate"}
            part["to"] = [name] * count
    design[name]["behavior"] = {"mode": "batch", "size": count * rng.pick(1, 1, 2), "wait": 0.3}
    for target in design[name]["to"]:
        if design[target]["behavior"]["mode"] == "passthrough":
            design[target]["behavior"] = _behavior(rng, problem, "transform")


_RESHAPES = (_bypass, _insert, _change_mode, _regroup, _fill_a_batch)
_MOVES = (*[_tune] * 6, *[_resize] * 3, *[_shift] * 3, *_RESHAPES)


def neighbour(rng, problem, design):
    design = copy.deepcopy(design)
    for _ in range(rng.pick(1, 1, 2, 2, 3)):
        rng.pick(*_MOVES)(rng, problem, design)
    return design
