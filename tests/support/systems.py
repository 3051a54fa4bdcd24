from itertools import islice, pairwise
from math import inf, log

from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks.systems.problem import KINDS, Stage, parse_problem
from neurarch_bench.tracks.systems.station import Station
from neurarch_bench.tracks.systems.traffic import poisson
from neurarch_bench.tracks.systems.world import TICK, Request, World

GAUNTLET = parse_problem(
    {
        "id": "gauntlet",
        "spec": "Every scenario.",
        "stages": [{"role": role, "service": 0.5, "price": 10} for role in "ab"],
        "rate": 1,
        "deadline": 20,
        "urgentShare": 0.3,
        "scenarios": [{"kind": kind, "stage": "a", "factor": 10} for kind in KINDS],
        "monthlyCostUsd": 500,
        "maxComponents": 10,
    },
    "gauntlet",
)


def canvas(*parts, links=None):
    """Parts are (id, fields), in a chain unless `links` says "a>b b>c"."""
    pairs = [link.split(">") for link in links.split()] if links else pairwise(p[0] for p in parts)
    return {
        "components": [{"id": name, **fields} for name, fields in parts],
        "connections": [{"from": source, "to": target} for source, target in pairs],
    }


def through_one_station(count, rate, servers, room=inf):
    """Poisson arrivals at servers that each take one tick on average."""
    world, unit = World(), Rng(f"theory/{rate}").unit
    station = Station(world, "s", Stage(), 0, servers, 0, None)
    station.room, requests = room, []
    for born in islice(poisson(unit, rate, 0, 10**9), count):
        requests.append(Request(born, inf, 0, [round(-TICK * log(1 - unit()))], 0))
        world.advance(born)
        world.hand_over(station.offer, (requests[-1], 0, born, 1), 0)
    world.advance(inf)
    return requests
