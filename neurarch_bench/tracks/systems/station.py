"""The servers and the waiting room of a component that has a role."""

from __future__ import annotations

from collections import deque

from .problem import Stage
from .world import COMPLETION, OK, REFUSED, TICK, Offer, Packet, World

WAITING_PER_UNIT = 2

# A packet, its route, and whether it had rested long enough when it arrived.
_Job = tuple[Packet, int, bool]


class Machine:
    """The machine that the stations of shared stages run on. Past its servers, it thrashes."""

    def __init__(self, servers: int) -> None:
        self._servers = servers
        self._stations: list[Station] = []

    def host(self, station: Station) -> None:
        self._stations.append(station)
        station.machine = self

    def stretch(self) -> float:
        """Return how many times as long a service takes that begins now."""
        load = (1 + sum(station.busy for station in self._stations)) / self._servers
        return max(1.0, load * load)


class Station:
    """A station serves one stage, first come first served, and stamps what it finishes."""

    def __init__(
        self,
        world: World,
        name: str,
        stage: Stage,
        position: int,
        units: int,
        bit: int,
        onward: Offer | None,
    ) -> None:
        """With nothing `onward`, this is the last stage, and its stamp is the commit."""
        self.world = world
        self.name = name
        self.onward = onward
        self.bit = bit
        self.position = position
        self.units = units
        self.room = WAITING_PER_UNIT * units
        self._rest = round(stage.rest * TICK)
        self._fixed = stage.fixed_share
        self._slowdown = stage.slowdown
        self.machine: Machine | None = None
        self._late = name, "late"
        self._tickets = 0
        self.reset()

    def reset(self) -> None:
        self._serving: dict[int, _Job] = {}
        self._waiting: deque[_Job] = deque()

    @property
    def busy(self) -> int:
        return len(self._serving)

    def held(self) -> list[Packet]:
        return [job[0] for job in (*self._serving.values(), *self._waiting)]

    def offer(self, packet: Packet, route: int) -> int:
        rested = self.world.now - packet[2] >= self._rest
        job = packet, route, rested
        if len(self._serving) < self.units:
            self._serve(job)
        elif len(self._waiting) < self.room:
            self._waiting.append(job)
        else:
            self.world.blame = self.name, "refused"
            return REFUSED
        packet[0].loss = self._late
        return OK

    def _serve(self, job: _Job) -> None:
        request, _, _, group = job[0]
        work = request.work[self.position]
        if group > 1:
            work = round(work * (self._fixed + (1 - self._fixed) / group))
        if self._slowdown:
            work = round(work * (1 + self._slowdown * len(self._waiting) / self.units))
        if self.machine:
            work = round(work * self.machine.stretch())
        self._tickets += 1
        self._serving[self._tickets] = job
        self.world.schedule(work, COMPLETION, self._finish, self._tickets)

    def _finish(self, ticket: int) -> None:
        job = self._serving.pop(ticket, None)
        if job is None:
            return  # lost in an outage
        if self._waiting:
            self._serve(self._waiting.popleft())
        packet, route, rested = job
        world = self.world
        request, stamps, _, _ = packet
        if stamps != self.position:
            world.lose([packet], (self.name, "unstamped"))
        elif not rested:
            world.lose([packet], (self.name, "too-early"))
        elif self.onward:
            world.hand_over(
                self.onward, (request, self.position + 1, world.now, 1), route | self.bit
            )
        else:
            world.ended += 1
            request.commits += 1
            if request.commits == 1:
                request.done = world.now
                request.route = route | self.bit
