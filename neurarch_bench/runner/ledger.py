"""The replies that a run holds, what they cost, and which models served them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping

from ..common.rows import Row, all_turns
from ..common.text import join, quote, well_formed
from ..providers.base import Provider, ProviderError, Reply
from ..providers.prices import BATCH_DISCOUNT
from .journal import Journal

COST_DECIMALS = 8


class Ledger:
    """A run's view of its journal. `earlier` are rows that it takes over from a result."""

    def __init__(
        self,
        journal: Journal,
        providers: Mapping[str, Provider],
        max_cost: float | None = None,
        any_model: bool = False,
        earlier: Iterable[Row] = (),
    ) -> None:
        self.journal, self.providers, self.max_cost = journal, providers, max_cost
        self._any_model = any_model
        self._lock = threading.Lock()
        self.spent = 0.0
        self._served: dict[str, set[str]] = {label: set() for label in providers}
        for request, reply in journal.replies.items():
            owner = journal.owners.get(request)
            if owner is not None and owner in providers:
                self.spent += self._priced(owner, reply).cost or 0
            if reply.model and request not in journal.moved:
                for label in providers:
                    # The first release did not say whose a reply was.
                    if owner is None or owner == label:
                        self._served[label].add(reply.model)
        for row in (*journal.rows.values(), *earlier):
            if row["provider"] in providers:
                turns = all_turns(row)
                self.spent += sum(turn.get("cost", 0) for turn in turns)
                models = {turn["model"] for turn in turns if "model" in turn}
                self._served[row["provider"]] |= models

    @property
    def is_priced(self) -> bool:
        return any(provider.price for provider in self.providers.values())

    def _priced(self, label: str, reply: Reply) -> Reply:
        price = self.providers[label].price
        usage = reply.usage
        if price is None or usage is None:
            return reply
        cost = price.of(usage.input, usage.output, usage.cached, reply.cache_writes)
        if reply.batched:
            cost *= BATCH_DISCOUNT
        return reply._replace(cost=round(cost, COST_DECIMALS))

    def held(self, label: str, request: str) -> Reply | None:
        """Return the journal's reply to a request with its cost, if this run may use it."""
        reply = self.journal.replies.get(request)
        if reply is None or (request in self.journal.moved and not self._any_model):
            return None
        return self._priced(label, reply)

    def _change(self, label: str, reply: Reply) -> str:
        was = join(map(quote, sorted(self._served[label])))
        advice = "to mix them, add --allow-model-change"
        return f"it is now served by {quote(reply.model)}, and was by {was}; {advice}"

    def known_change(self, label: str) -> str | None:
        """Return what an earlier try found, if another model answered it and may not."""
        journal = self.journal
        moved = (key for key in journal.moved if journal.owners.get(key) == label)
        request = None if self._any_model else next(moved, None)
        return None if request is None else self._change(label, journal.replies[request])

    def why_not_to_ask(self, further_cost: float = 0.0) -> str | None:
        """Return a reason to stop if the spend, with `further_cost`, reaches --max-cost."""
        if self.max_cost is None or self.spent + further_cost < self.max_cost:
            return None
        return (
            f"${self.spent:,.2f} is spent, and --max-cost is {self.max_cost:g}; raise it to go on"
        )

    def record(self, label: str, request: str, reply: Reply, echoed: bool) -> Reply:
        """Keep a fresh reply. If it shows that the run should not go on, raise StopAsking."""
        reply = reply._replace(text=well_formed(reply.text), raw=reply.raw if echoed else None)
        known = self._served[label]
        moved = bool(known and reply.model and reply.model not in known and not self._any_model)
        self.journal.record(request, reply, label, moved)
        reply = self._priced(label, reply)
        with self._lock:
            self.spent += reply.cost or 0
        if moved:
            raise StopAsking(self._change(label, reply))
        if self.max_cost is not None and reply.cost is None and reply.text:
            raise StopAsking("the server counts no tokens, so --max-cost cannot be kept")
        return reply


class StopAsking(ProviderError):
    """The contender is to be asked no more in this run."""
