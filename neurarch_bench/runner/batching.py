"""Asking in batches, a round of the conversations at a time.

A batch is in the journal before it is sent. If its id never got there, it is looked for at the
vendor's before anything is sent again.
"""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from ..common.chat import Tool
from ..common.text import plural
from ..providers.base import Entry, Fatal, ProviderError, Reply, Transient
from ..providers.batches import BatchApi, BatchRequest, BatchResult, Rejected, batch_api
from ..providers.prices import BATCH_DISCOUNT, CHARACTERS_PER_TOKEN
from .calls import Job, request_key
from .ledger import Ledger, StopAsking
from .progress import say
from .retry import LONGEST_SERVER_DELAY

T = TypeVar("T")
Batch = dict[str, Any]  # as it is journalled: token, provider, count; then id; then ended

FIRST_POLL, LONGEST_POLL = 1.0, 60.0  # seconds
_MOST_REQUESTS, _MOST_CHARACTERS = 10_000, 100 * 10**6  # well within both vendors' limits
_MOST_SEARCHES = 10  # over about two minutes
_MOST_ROUNDS_FAILED = 3  # for one request; each may take a day


class Batching:
    """A gatherer of the calls that episodes want, which sends them as batches."""

    def __init__(self, ledger: Ledger, retries: int) -> None:
        self._ledger, self._journal, self._retries = ledger, ledger.journal, retries
        self._wanted: dict[str, dict[str, BatchRequest]] = {}  # by contender, then by request
        self._failures: Counter[str] = Counter()
        self._given_up: dict[str, str] = {}  # why, by request or by contender

    def call(
        self, job: Job, fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> Reply:
        """Return the reply if it is held; otherwise note that it is wanted, and raise."""
        request = request_key(job, fresh_try, conversation, tools)
        reply = self._ledger.held(job.provider, request)
        if reply is not None:
            return reply
        if reason := self._given_up.get(request) or self._given_up.get(job.provider):
            raise ProviderError(reason)
        self._wanted.setdefault(job.provider, {})[request] = BatchRequest(conversation, tools)
        raise ProviderError("it waits for a batch")

    def next_round(self, may_send: bool) -> bool:
        """Collect the batches that are out, or else send what is wanted. Say if either was done."""
        wanted, self._wanted = self._wanted, {}
        pending = self._pending()
        if not pending and may_send:
            reserved = [0.0]
            for label, requests in wanted.items():
                if reason := self._ledger.known_change(label):  # to find out again costs a batch
                    self._stop(label, reason)
                for part in _in_parts(self._affordable(label, requests, reserved)):
                    self._guarded(label, partial(self._send, label, part))
            pending = self._pending()
        for batch in pending:
            label = batch["provider"]
            self._guarded(label, partial(self._collect, batch, wanted.get(label, {})))
        return bool(pending or (wanted and may_send))

    def stopped(self) -> dict[str, str]:
        """Return why each stopped contender was stopped, by its label."""
        return {key: why for key, why in self._given_up.items() if key in self._ledger.providers}

    def _pending(self) -> list[Batch]:
        batches = self._journal.open_batches()
        return [batch for batch in batches if batch["provider"] not in self._given_up]

    def _guarded(self, label: str, step: Callable[[], None]) -> None:
        """Take a step unless the contender is stopped, and stop it if the step fails."""
        try:
            if label not in self._given_up:
                step()
        except ProviderError as error:
            self._stop(label, str(error))

    def _stop(self, label: str, reason: str) -> None:
        self._given_up[label] = reason
        say(f"{label} is stopped: {reason}")

    def _affordable(
        self, label: str, requests: dict[str, BatchRequest], reserved: list[float]
    ) -> dict[str, BatchRequest]:
        """Return the requests that are affordable at their worst, since a batch cannot stop.

        `reserved[0]` is the running total of this round's worst costs, over all contenders.
        """
        provider = self._ledger.providers[label]
        chosen: dict[str, BatchRequest] = {}
        if self._ledger.max_cost is None or provider.price is None:
            return requests
        for request, asked in requests.items():
            tokens = len(json.dumps(asked)) / CHARACTERS_PER_TOKEN
            worst = BATCH_DISCOUNT * provider.price.of(tokens, provider.settings.max_tokens or 0)
            if reason := self._ledger.why_not_to_ask(reserved[0] + worst):
                if not reserved[0]:
                    self._stop(label, f"one more call could cost ${worst:,.2f}, but {reason}")
                break
            chosen[request] = asked
            reserved[0] += worst
        return chosen

    def _send(self, label: str, requests: dict[str, BatchRequest]) -> None:
        token = os.urandom(6).hex()
        batch = {"token": token, "provider": label, "count": len(requests)}
        self._journal.record_batch(batch)
        named = {f"{token}-{request}": asked for request, asked in requests.items()}
        try:
            sent = batch_api(self._ledger.providers[label]).create(token, named)
        except ProviderError as error:
            if error.status and error.status < 500:  # the vendor refused, so no batch was made
                self._journal.record_batch(batch | {"ended": True})
            if not isinstance(error, Transient):
                raise
            self._failures[label] += 1
            if self._failures[label] > self._retries or (error.delay or 0) > LONGEST_SERVER_DELAY:
                raise
            time.sleep(error.delay or _pause(self._failures[label]))
        else:
            self._journal.record_batch(batch | {"id": sent})
            say(f"{label}: sent {plural(len(requests), 'request')} as batch {sent}")

    def _collect(self, batch: Batch, wanted: dict[str, BatchRequest]) -> None:
        label = batch["provider"]
        prefix = f"{batch['token']}-"
        api = batch_api(self._ledger.providers[label])
        results: dict[str, BatchResult] = {}
        batch_ids = [batch["id"]] if "id" in batch else self._candidates(api, batch)
        for batch_id in batch_ids:
            say(
                f"{label}: waiting for batch {batch_id}; "
                "it goes on if you stop, and --resume finds it"
            )
            try:
                outcomes = self._poll(partial(api.outcomes, batch_id))
            except Rejected:
                self._journal.record_batch(batch | {"ended": True})
                raise
            except ProviderError as error:
                advice = f"if it is gone for good, delete the journal's lines with {batch['token']}"
                raise ProviderError(f"cannot collect batch {batch_id}: {error}; {advice}") from None
            results = {
                key.removeprefix(prefix): outcome
                for key, outcome in outcomes.items()
                if key.startswith(prefix)
            }
            if results:
                break
        if "id" in batch and not results:
            self._stop(label, f"batch {batch['id']} ended with no results")
        for request, outcome in results.items():
            if request in wanted:
                self._take(label, request, partial(api.reply, outcome), wanted[request])
        self._journal.record_batch(batch | {"ended": True})

    def _candidates(self, api: BatchApi, batch: Batch) -> Iterator[str]:
        """Yield each batch that may be this one. After a timeout, it may be listed late."""
        say(f"{batch['provider']}: looking for a batch that may have been sent")
        seen: set[str] = set()
        for search in range(1, _MOST_SEARCHES + 1):
            listed = self._poll(partial(api.candidates, batch["token"], batch["count"]))
            yield from (each for each in listed if each not in seen)
            seen.update(listed)
            time.sleep(_pause(search))

    def _take(
        self, label: str, request: str, read: Callable[[BatchRequest], Reply], asked: BatchRequest
    ) -> None:
        try:
            self._ledger.record(label, request, read(asked), echoed=bool(asked.tools))
        except (Fatal, StopAsking) as error:
            if label not in self._given_up:
                self._stop(label, str(error))
        except ProviderError as error:
            self._failures[request] += 1
            last = self._failures[request] > min(self._retries, _MOST_ROUNDS_FAILED)
            if last or not isinstance(error, Transient):
                self._given_up[request] = str(error)

    def _poll(self, attempt: Callable[[], T | None]) -> T:
        """Try until there is an answer. Only a run of transient errors ends the wait."""
        polls = failures = 0
        while True:
            try:
                answer = attempt()
                if answer is not None:
                    return answer
                failures = 0
            except Transient:
                failures += 1
                if failures > self._retries:
                    raise
            polls += 1
            time.sleep(_pause(polls))


def _pause(tries: int) -> float:
    """Return the seconds to wait after this many tries."""
    return min(LONGEST_POLL, FIRST_POLL * 1.5 ** min(tries - 1, 30))


def _in_parts(requests: dict[str, BatchRequest]) -> Iterator[dict[str, BatchRequest]]:
    """Split the requests into batches that the vendors accept."""
    part: dict[str, BatchRequest] = {}
    size = 0
    for request, asked in requests.items():
        part[request] = asked
        size += len(json.dumps(asked))
        if len(part) == _MOST_REQUESTS or size > _MOST_CHARACTERS:
            yield part
            part = {}
            size = 0
    if part:
        yield part
