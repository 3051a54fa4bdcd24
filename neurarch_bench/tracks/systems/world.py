"""The clock, and what moves through a system. Time is in whole millionths of a tick."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from typing import Any

TICK = 1_000_000
MAX_STEPS = 250_000  # offers, in one run

OK, REFUSED, FAULT = range(3)  # the answers to an offer
OUTAGE, COMPLETION, TIMER = range(3)  # the order of events at one instant; arrivals come last


class TooManyOffers(Exception):
    """A run took more than MAX_STEPS."""


class Request:
    """A request's fate is drawn before any design sees it, so all designs meet equal luck."""

    __slots__ = (
        "attack",
        "born",
        "client",
        "commits",
        "done",
        "due",
        "loss",
        "offers",
        "route",
        "salt",
        "suspect",
        "urgent",
        "work",
    )  # fmt: skip

    def __init__(self, born: int, due: int, client: int, work: list[int], salt: int) -> None:
        self.born = born
        self.due = due
        self.client = client
        self.work = work  # its service time at each stage
        self.salt = salt  # seeds its luck on a noisy link
        self.attack = self.urgent = self.suspect = False
        self.commits = self.offers = self.route = 0
        self.done = 0  # when it first committed
        self.loss = ("", "late")  # where it was last seen, and why it would not be delivered


# A copy of a request: its stamps, when it got the last of them, and the size of its batch.
Packet = tuple[Request, int, int, int]
# Takes a packet and its route: the bits of the modes and the stage components that it has passed.
Offer = Callable[[Packet, int], int]


class World:
    """The clock of one run, its queue of events, and its counts of packets."""

    def __init__(self, max_steps: int = MAX_STEPS) -> None:
        self.now = 0
        self.steps_left = max_steps
        self.blame = ("", "")  # the component and the cause of the latest failed offer
        self.made = self.ended = 0  # packets
        self._events: list[tuple[int, int, int, Callable[[Any], None], Any]] = []
        self._scheduled = 0

    def schedule(self, delay: int, kind: int, action: Callable[[Any], None], detail: Any) -> None:
        """Arrange to call `action(detail)` after the delay."""
        self._scheduled += 1
        heappush(self._events, (self.now + delay, kind, self._scheduled, action, detail))

    def advance(self, until: int) -> None:
        """Run every event up to this time, and set the clock to it."""
        events = self._events
        while events and events[0][0] <= until:
            self.now, _, _, action, detail = heappop(events)
            action(detail)
        self.now = until

    def lose(self, packets: Iterable[Packet], blame: tuple[str, str]) -> None:
        """End these packets, and note where and why on their requests."""
        for packet in packets:
            packet[0].loss = blame
            self.ended += 1

    def hand_over(self, offer: Offer, packet: Packet, route: int) -> None:
        """Offer a packet that nobody will hold if that fails."""
        if offer(packet, route):
            packet[0].loss = self.blame
            self.ended += 1
