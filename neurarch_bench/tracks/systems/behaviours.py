"""The twelve modes: each one's parameters, its sentence in the prompt, and what it does."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from ...common import values
from ...common.record import Record, field
from .world import FAULT, OK, REFUSED, TICK, TIMER, Offer, Packet, World

PLACES_PER_UNIT = 50
HOLDER_PRICE, MODE_PRICE = 10, 5
POLL = TICK // 10
ATTACK_CAUGHT, GOOD_CAUGHT = 0.9, 0.02
MAX_TICKS, MAX_COUNT, MAX_RATE = 1000, 1000, 10**6  # of the modes' parameters

MODES: dict[str, type[Behaviour]] = {}
M = TypeVar("M", bound="type[Behaviour]")


def between(low: float, high: float) -> values.Reader[float]:
    """Return a reader of numbers from `low` to `high`."""

    def read(value: Any) -> float:
        number = values.number(value)
        if not low <= number <= high:
            raise values.Invalid(f"a number from {low:g} to {high:g}")
        return number

    return read


def _count(most: int) -> values.Reader[int]:
    return values.whole_from(1, f"a whole number from 1 to {most:,}", most)


_ticks = between(0, MAX_TICKS)


def _mode(kind: M) -> M:
    """Register a mode under its class's name, and give it a bit of its own in a route."""
    kind.name = kind.__name__.lower()
    kind.bit = 1 << len(MODES)
    MODES[kind.name] = kind
    return kind


class Behaviour(Record):
    """A component's mode. As read from a canvas it holds only parameters; each run copies it."""

    name: ClassVar[str]
    bit: ClassVar[int]
    doc: ClassVar[str]

    def price(self, units: int) -> int:
        return MODE_PRICE

    def start(
        self, world: World, name: str, units: int, edges: Sequence[Offer], keys: set[Any]
    ) -> None:
        """Wire the mode into a run. `keys` is a dedupe's table, shared by one role's components."""
        self.world = world
        self.edges = edges
        self.next = edges[0]
        self.keys = keys
        self.where = name
        self.room = units * PLACES_PER_UNIT
        self.reset()

    def reset(self) -> None:
        """Take the state in which a run begins."""

    def held(self) -> list[Packet]:
        """Return the packets that the mode holds now."""
        return []

    def offer(self, packet: Packet, route: int) -> int:
        """Take a packet, and answer OK, REFUSED or FAULT."""
        return self.next(packet, route | self.bit)

    def _refuse(self, cause: str = "refused") -> int:
        self.world.blame = self.where, cause
        return REFUSED


class Router(Behaviour):
    """A mode that chooses among out-edges."""


class Holder(Behaviour):
    """A mode that keeps packets, up to its room, and offers them later."""

    def price(self, units: int) -> int:
        return HOLDER_PRICE * units

    def reset(self) -> None:
        self._held: dict[int, Packet] = {}  # a timer whose ticket is gone was lost in an outage
        self._tickets: int = getattr(self, "_tickets", 0)

    def held(self) -> list[Packet]:
        return list(self._held.values())

    def offer(self, packet: Packet, route: int) -> int:
        if len(self._held) >= self.room:
            return self._refuse()
        self._tickets += 1
        self._held[self._tickets] = packet
        packet[0].loss = self.where, "late"
        self._take(self._tickets, route | self.bit)
        return OK

    def _take(self, ticket: int, route: int) -> None:
        raise NotImplementedError


@_mode
class Passthrough(Behaviour):
    """This mode forwards every packet, at no cost."""

    doc = "forwards."

    def price(self, units: int) -> int:
        return 0


@_mode
class Transform(Behaviour):
    """This mode forwards packets, and with `dedupe` drops repeats."""

    doc = (
        "forwards. With dedupe, once an offer of a request has got ok from what comes next, it "
        "swallows later copies of that request, answering ok. Components of one role share this "
        "memory."
    )
    dedupe: bool = field(values.flag, False)

    def offer(self, packet: Packet, route: int) -> int:
        if not self.dedupe:
            return self.next(packet, route | self.bit)
        if packet[0] in self.keys:
            self.world.ended += 1
            return OK
        answer = self.next(packet, route | self.bit)
        if answer == OK:
            self.keys.add(packet[0])
        return answer


@_mode
class Filter(Behaviour):
    """This mode drops the requests that look like attacks."""

    doc = (
        f"swallows {ATTACK_CAUGHT:.0%} of attack requests and {GOOD_CAUGHT:.0%} of legitimate "
        "ones. Every filter makes the same choice for a request, so a second adds nothing."
    )

    def offer(self, packet: Packet, route: int) -> int:
        if packet[0].suspect:
            self.world.lose([packet], (self.where, "filtered"))
            return OK
        return self.next(packet, route | self.bit)


@_mode
class Queue(Holder):
    """This mode holds packets in order until what comes next accepts them."""

    doc = (
        "a holder. It offers its oldest packet until one is refused, and tries that one again "
        f"after {POLL / TICK:g} ticks. A packet that meets a fault is lost."
    )

    def reset(self) -> None:
        super().reset()
        self._waiting: deque[tuple[int, int]] = deque()
        self._polling: bool = getattr(self, "_polling", False)

    def _take(self, ticket: int, route: int) -> None:
        self._waiting.append((ticket, route))
        if not self._polling:
            self._drain(None)

    def _drain(self, _: None) -> None:
        waiting, held, world = self._waiting, self._held, self.world
        self._polling = False
        while waiting:
            ticket, route = waiting[0]
            answer = self.next(held[ticket], route)
            if answer == REFUSED:
                self._polling = True
                world.schedule(POLL, TIMER, self._drain, None)
                return
            waiting.popleft()
            packet = held.pop(ticket)
            if answer == FAULT:
                world.lose([packet], world.blame)


@_mode
class Split(Router):
    """This mode shares packets among its out-edges by weighted round robin."""

    doc = (
        "takes its out-edges in turn, in proportion to weights (one for each edge; equal if left "
        "out). If refused it tries the other edges. After a fault it does not."
    )
    weights: tuple[float, ...] = field(values.list_of(between(0, MAX_RATE)), ())

    def reset(self) -> None:
        self._weights = self.weights or (1,) * len(self.edges)
        self._credit = [0.0] * len(self.edges)
        self._total = 0.0
        for weight in self._weights:  # not sum(), which rounds otherwise from Python 3.12 on
            self._total += weight

    def offer(self, packet: Packet, route: int) -> int:
        self.world.steps_left -= len(self.edges) - 1  # it weighs every edge, whichever it takes
        credit = self._credit = [c + w for c, w in zip(self._credit, self._weights)]
        first = credit.index(max(credit))
        credit[first] -= self._total
        for step in range(len(credit)):
            edge = self.edges[(first + step) % len(credit)]
            answer = edge(packet, route | self.bit)
            if answer != REFUSED:
                return answer
        return REFUSED


@_mode
class Delay(Holder):
    """This mode holds each packet for a fixed time."""

    doc = "a holder. It keeps each packet for ticks, then offers it once."
    ticks: float = field(_ticks, 1)

    def _take(self, ticket: int, route: int) -> None:
        self.world.schedule(round(self.ticks * TICK), TIMER, self._release, (ticket, route))

    def _release(self, detail: tuple[int, int]) -> None:
        ticket, route = detail
        if packet := self._held.pop(ticket, None):
            self.world.hand_over(self.next, packet, route)


@_mode
class Condition(Router):
    """This mode routes a packet by its request's priority."""

    doc = (
        "has two out-edges. It takes the first if the request's priority (high or low) is equals, "
        "and else the second."
    )
    tested: str = field(values.one_of("priority"), "priority", key="field")
    equals: str = field(values.one_of("high", "low"), "high")

    def offer(self, packet: Packet, route: int) -> int:
        matches = packet[0].urgent == (self.equals == "high")
        edge = self.edges[0] if matches else self.edges[1]
        return edge(packet, route | self.bit)


@_mode
class Retry(Holder):
    """This mode offers a packet again after a failure, with exponential backoff."""

    doc = (
        "a holder. It offers each packet at once, and up to attempts (at most 8) times in all. "
        "After a refusal or a fault it waits backoff ticks, doubling each time."
    )
    attempts: int = field(_count(8), 3)
    backoff: float = field(_ticks, 1)

    def _take(self, ticket: int, route: int) -> None:
        self._attempt((ticket, route, 1))

    def _attempt(self, detail: tuple[int, int, int]) -> None:
        ticket, route, attempt = detail
        packet = self._held.get(ticket)
        if packet is None:
            return
        if attempt == self.attempts:
            self.world.hand_over(self.next, self._held.pop(ticket), route)
        elif self.next(packet, route) == OK:
            del self._held[ticket]
        else:
            wait = round(self.backoff * TICK) << (attempt - 1)
            self.world.schedule(wait, TIMER, self._attempt, (ticket, route, attempt + 1))


@_mode
class RateLimit(Behaviour):
    """This mode refuses the offers that a token bucket does not cover."""

    doc = (
        "a bucket of burst tokens that starts full and gains rate tokens a tick; with perClient, "
        "one bucket for each client. An offer takes a token, or is refused."
    )
    rate: float = field(between(0, MAX_RATE), 10)
    burst: float = field(between(1, MAX_RATE), 10)
    per_client: bool = field(values.flag, False)

    def reset(self) -> None:
        self._buckets: dict[int, tuple[float, int]] = {}

    def offer(self, packet: Packet, route: int) -> int:
        client = packet[0].client if self.per_client else 0
        now = self.world.now
        tokens, then = self._buckets.get(client, (self.burst, now))
        tokens = min(self.burst, tokens + self.rate * (now - then) / TICK)
        if tokens < 1:
            return self._refuse()
        self._buckets[client] = tokens - 1, now
        return self.next(packet, route | self.bit)


@_mode
class CircuitBreaker(Behaviour):
    """This mode refuses all offers for a while after repeated faults."""

    doc = (
        "after passing back failures faults with no ok between them, it refuses all offers for "
        "cooldown ticks. After that an ok resets it, and one more fault opens it again."
    )
    failures: int = field(_count(MAX_COUNT), 5)
    cooldown: float = field(_ticks, 5)

    def reset(self) -> None:
        self._faults = self._open_until = 0

    def offer(self, packet: Packet, route: int) -> int:
        if self.world.now < self._open_until:
            return self._refuse()
        answer = self.next(packet, route | self.bit)
        if answer == OK:
            self._faults = 0
        elif answer == FAULT:
            self._faults += 1
            if self._faults >= self.failures:
                self._open_until = self.world.now + round(self.cooldown * TICK)
        return answer


@_mode
class Batch(Queue):
    """This mode gathers packets into groups, which share the work of the next stage."""

    doc = (
        "a holder. It closes a group when that has size packets, or wait ticks after its first. "
        "Closed groups leave packet by packet, as from a queue. The group counts at the next stage."
    )
    size: int = field(_count(MAX_COUNT), 8)
    wait: float = field(_ticks, 2)

    def reset(self) -> None:
        super().reset()
        self._group: list[tuple[int, int]] = []

    def _take(self, ticket: int, route: int) -> None:
        self._group.append((ticket, route))
        if len(self._group) == self.size:
            self._close(self._group)
        elif len(self._group) == 1:
            self.world.schedule(round(self.wait * TICK), TIMER, self._close, self._group)

    def _close(self, group: list[tuple[int, int]]) -> None:
        if group is self._group:
            self._group = []
            for ticket, _ in group:
                self._held[ticket] = (*self._held[ticket][:3], len(group))
            self._waiting.extend(group)
            if not self._polling:
                self._drain(None)


@_mode
class Replicate(Router):
    """This mode sends a copy of each packet along every out-edge."""

    doc = "offers a copy to every out-edge. It answers ok if any does, and else as the first did."

    def offer(self, packet: Packet, route: int) -> int:
        answers = [edge(packet, route | self.bit) for edge in self.edges]
        taken = answers.count(OK)
        if not taken:
            return answers[0]
        self.world.made += taken - 1
        return OK
