"""Written rules, and the credit that each has earned."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from ...common.loose_json import Unreadable
from ...common.text import printable
from ..replies import objects_with, without_thinking

MOST_SHOWN, MOST_CITED, LONGEST = 20, 4, 300
_SHARE = r"([0-9]{0,6}\.?[0-9]{1,6})"
_CITATION = re.compile(
    rf"^[ \t*-]{{0,8}}(?:CITE[*: ]{{1,6}}P([0-9]{{1,9}})[ :,=]{{1,4}}{_SHARE}"
    rf"|NEW[*: ]{{1,6}}{_SHARE} {{1,4}}(.*))",
    re.I | re.M,
)


class Proposition(NamedTuple):
    """A written rule, with its credit from right and from wrong answers."""

    number: int  # the lower, the older
    text: str
    successes: float = 0.0
    failures: float = 0.0

    @property
    def trials(self) -> float:
        return self.successes + self.failures


def _usable(text: Any) -> str | None:
    words = " ".join(text.split()) if isinstance(text, str) else ""
    return printable(words) if 0 < len(words) <= LONGEST else None


def read_shares(reply: str, shown: set[int]) -> dict[int | str, float]:
    """Return each cited share, by a shown proposition's number or a new one's text.

    The result is empty unless every citation is valid.
    """
    cited = _CITATION.findall(without_thinking(reply))
    shares: dict[int | str, float] = {}
    for number, share, new_share, text in cited[:MOST_CITED]:
        key = int(number) if number else _usable(text)
        if key and (not number or key in shown):
            shares[key] = float(share or new_share)
    total = math.fsum(shares.values())
    new = sum(isinstance(key, str) for key in shares)
    if len(shares) != len(cited) or new > 1 or not total:
        return {}
    return {key: share / total for key, share in shares.items() if share}


class RuleBook:
    """The propositions that a loop has written so far."""

    def __init__(self) -> None:
        self.entries: dict[int, Proposition] = {}
        self._written = 0

    def shown(self) -> list[Proposition]:
        """Return the best by PUCT: the record so far, and a bonus for being little tried."""
        entries = list(self.entries.values())
        root = math.sqrt(math.fsum(entry.trials for entry in entries))

        def score(entry: Proposition) -> float:
            record = (entry.successes + 1) / (entry.trials + 2)
            return round(record + root / (len(entries) * (1 + entry.trials)), 9)

        return sorted(entries, key=lambda entry: (-score(entry), entry.number))[:MOST_SHOWN]

    def credit(self, shares: dict[int | str, float], right: bool) -> None:
        """Add each share to its proposition's successes or failures."""
        for key, share in shares.items():
            entry = self.entries[key] if isinstance(key, int) else self._with_text(key)
            if right:
                entry = entry._replace(successes=round(entry.successes + share, 6))
            else:
                entry = entry._replace(failures=round(entry.failures + share, 6))
            self.entries[entry.number] = entry

    def _with_text(self, text: str) -> Proposition:
        for entry in self.entries.values():
            if entry.text.lower() == text.lower():
                return entry
        self._written += 1
        return Proposition(self._written, text)

    def revise(self, reply: str) -> bool:
        """Apply the merger's changes, all or none, and say whether they were valid."""
        found = list(objects_with("changes", without_thinking(reply)))
        if not found or isinstance(found[-1], Unreadable):
            return False
        changes = found[-1].get("changes")
        if not isinstance(changes, list):
            return False
        untouched = {f"P{number}": entry for number, entry in self.entries.items()}
        revised = []
        for change in changes:
            if not isinstance(change, dict):
                return False
            ids = change.get("ids")
            text = _usable(change.get("text"))
            if not (isinstance(ids, list) and ids and text):
                return False
            old = [untouched.pop(i) for i in ids if isinstance(i, str) and i in untouched]
            if len(old) < len(ids):
                return False
            # Duplicates pool their record. A rule that now says something else keeps half.
            kept = 0.5 if len(old) == 1 and text != old[0].text else 1
            successes = round(kept * math.fsum(entry.successes for entry in old), 6)
            failures = round(kept * math.fsum(entry.failures for entry in old), 6)
            oldest = min(entry.number for entry in old)
            revised.append(Proposition(oldest, text, successes, failures))
        self.entries = {entry.number: entry for entry in sorted([*untouched.values(), *revised])}
        return True
