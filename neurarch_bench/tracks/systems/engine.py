"""One run: a canvas wired up, and a scenario's requests sent through it."""

from __future__ import annotations

from copy import copy
from itertools import cycle
from typing import Any

from .behaviours import MODES, Behaviour, Router, Split
from .canvas import Part, SystemCanvas
from .problem import HORIZON, Scenario, SystemProblem
from .station import Machine, Station
from .traffic import arrivals, luck
from .world import FAULT, OK, OUTAGE, TICK, TIMER, Offer, Packet, Request, TooManyOffers, World


def part_bit(position: int) -> int:
    """Return the bit that marks this component in a route. The modes' bits come first."""
    return 1 << (len(MODES) + position)


class _Node:
    """A component at work: the link into it, its mode, and its station if it has a role."""

    def __init__(self, world: World, name: str) -> None:
        self.world = world
        self.name = name
        self.pieces: list[Behaviour | Station] = []
        self.down = False
        self.noise = 0.0  # the share of offers that are answered with a fault
        self.inner: Offer = self._dead_end

    def _dead_end(self, packet: Packet, route: int) -> int:
        self.world.lose([packet], (self.name, "unstamped"))
        return OK

    def offer(self, packet: Packet, route: int) -> int:
        world = self.world
        world.steps_left -= 1
        if world.steps_left < 0:
            raise TooManyOffers
        if not self.down:
            if not self.noise:
                return self.inner(packet, route)
            draw = luck(packet[0])
            if draw >= self.noise:
                return self.inner(packet, route)
            if draw < self.noise / 2 and self.inner(packet, route) == OK:
                world.made += 1  # it arrived, and only the answer was lost
        world.blame = self.name, "fault"
        return FAULT

    def set_down(self, down: bool) -> None:
        """Begin or end an outage. A component that goes down loses what it holds."""
        self.down = down
        if not down:
            return
        for piece in self.pieces:
            self.world.lose(piece.held(), (self.name, "fault"))
            piece.reset()


class Simulation:
    """A canvas wired up for one run of one scenario."""

    def __init__(self, problem: SystemProblem, canvas: SystemCanvas) -> None:
        self.problem = problem
        self.canvas = canvas
        self.world = World()
        self.nodes: dict[str, _Node] = {}
        self._keys: dict[int | str, set[Any]] = {}
        self._machine = Machine(problem.shared_servers)
        for position, part in reversed(list(enumerate(canvas.parts))):
            self.nodes[part.id] = self._wire(part, position)
        self._entries = cycle([self.nodes[name].offer for name in canvas.entries])

    def _wire(self, part: Part, position: int) -> _Node:
        """Build a component from the back, putting each new piece in front of the others."""
        node = _Node(self.world, part.id)
        edges: list[Offer] = [self.nodes[target].offer for target in part.targets] or [node.inner]
        node.inner = edges[0]

        def add_mode(template: Behaviour, onward: list[Offer]) -> None:
            keys = self._keys.setdefault(part.id if part.stage is None else part.stage, set())
            mode = copy(template)
            mode.start(self.world, part.id, part.units, onward, keys)
            node.pieces.append(mode)
            node.inner = mode.offer

        if isinstance(part.mode, Router):
            add_mode(part.mode, edges)
        elif len(edges) > 1:
            add_mode(Split(), edges)
        if part.stage is not None:
            stages = self.problem.stages
            onward = node.inner if part.stage < len(stages) - 1 else None
            station = Station(
                self.world,
                part.id,
                stages[part.stage],
                part.stage,
                part.units,
                part_bit(position),
                onward,
            )
            if stages[part.stage].role in self.problem.shared_stages:
                self._machine.host(station)
            node.pieces.append(station)
            node.inner = station.offer
        if not isinstance(part.mode, Router):
            add_mode(part.mode, [node.inner])
        return node

    def play(self, scenario: Scenario, replication: int, victim: str | None) -> list[Request]:
        """Return every request, once, with its fate written on it. Raises TooManyOffers."""
        world, problem = self.world, self.problem
        if noisy := scenario.stress("noisy"):
            for part in self.canvas.parts:
                if part.stage is not None and problem.roles[part.stage] == noisy.stage:
                    self.nodes[part.id].noise = noisy.share
        outage = scenario.stress("outage")
        if outage and victim is not None:
            for tick, down in ((outage.begins, True), (outage.ends, False)):
                world.schedule(tick * TICK, OUTAGE, self.nodes[victim].set_down, down)
        requests: dict[Request, None] = {}
        for time, request in arrivals(problem, scenario, replication):
            world.advance(time)
            may_resend = problem.patience and not request.attack and request not in requests
            requests[request] = None
            self._send(request, problem.resends if may_resend else 0)
        world.advance(max(world.now, round((HORIZON + problem.deadline) * TICK)))
        return list(requests)

    def _send(self, request: Request, resends: int) -> None:
        world = self.world
        world.made += 1
        world.hand_over(next(self._entries), (request, 0, world.now, 1), 0)
        if resends:
            patience = round((self.problem.patience or 0) * TICK)
            world.schedule(patience, TIMER, self._resend_if_pending, (request, resends))

    def _resend_if_pending(self, detail: tuple[Request, int]) -> None:
        request, resends = detail
        if not request.commits:
            self._send(request, resends - 1)

    def held(self) -> int:
        """Return the number of packets that are still inside the system."""
        return sum(len(piece.held()) for node in self.nodes.values() for piece in node.pieces)
