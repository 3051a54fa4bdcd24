"""The requests of one run. They depend on the problem, the scenario and the replication alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import log
from operator import itemgetter

from ...common.editions import bare_id
from ...common.rng import Rng
from .behaviours import ATTACK_CAUGHT, GOOD_CAUGHT
from .problem import CLIENTS, HORIZON, Scenario, Stress, SystemProblem
from .world import TICK, Request

RESENT_WITHIN = 5  # ticks


def poisson(unit: Callable[[], float], rate: float, start: int, end: int) -> Iterator[int]:
    """Yield the times of Poisson arrivals between two ticks. `unit` draws from 0 to 1."""
    mean_gap = TICK / (rate or 1e-9)
    now, stop = start * TICK, end * TICK
    while True:
        now += round(-mean_gap * log(1 - unit()))
        if now >= stop:
            return
        yield now


def arrivals(
    problem: SystemProblem, scenario: Scenario, replication: int
) -> list[tuple[int, Request]]:
    """Return each request with its time, in order. One that is sent again appears twice."""
    unit = Rng(f"systems/{bare_id(problem.id)}/{scenario.name}/{replication}").unit
    means = [-stage.service * TICK for stage in problem.stages]
    usual_deadline = round(problem.deadline * TICK)
    urgent_deadline = round((problem.urgent_deadline or problem.deadline) * TICK)

    def request(born: int, attack: Stress | None = None) -> Request:
        urgent = unit() < problem.urgent_share
        client = CLIENTS + int(unit() * attack.clients) if attack else int(unit() * CLIENTS)
        work = [round(mean * log(1 - unit())) for mean in means]
        due = born + (urgent_deadline if urgent else usual_deadline)
        made = Request(born, due, client, work, int(unit() * 2**48))
        made.attack = bool(attack)
        made.urgent = urgent
        made.suspect = unit() < (ATTACK_CAUGHT if attack else GOOD_CAUGHT)
        return made

    sent = [(born, request(born)) for born in poisson(unit, problem.rate, 0, HORIZON)]
    if spike := scenario.stress("spike"):
        times = poisson(unit, problem.rate * (spike.factor - 1), spike.begins, spike.ends)
        sent += [(born, request(born)) for born in times]
    if duplicates := scenario.stress("duplicates"):
        again = [pair for pair in sent if unit() < duplicates.share]
        sent += [(born + round(unit() * RESENT_WITHIN * TICK), made) for born, made in again]
    if attack := scenario.stress("attacker"):
        times = poisson(unit, problem.rate * attack.factor, attack.begins, attack.ends)
        sent += [(born, request(born, attack)) for born in times]
    return sorted(sent, key=itemgetter(0))


def luck(request: Request) -> float:
    """Draw from 0 to 1 for the request's next offer over a noisy link, by SplitMix64."""
    request.offers += 1
    x = (request.salt + request.offers * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return (x ^ x >> 31) / 2**64
