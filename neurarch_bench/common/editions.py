"""Editions. Each freezes what a contender is asked, and a task's id says which one it is in."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .errors import BenchError
from .text import join, quote
from .values import whole_from

EDITIONS = (1, 2)
FIRST, NEWEST = EDITIONS[0], EDITIONS[-1]
OF_THE_FILE = 0  # stands for the latest that any task of a task file is in

read_edition = whole_from(FIRST, join(map(str, EDITIONS), "or"), NEWEST)

# Ids of the first edition have no prefix: they were published before there was a second.
_PREFIXES = {edition: f"e{edition}:" for edition in EDITIONS[1:]}


def edition_of(task_id: str) -> int:
    """Return the edition that an id's prefix names."""
    for edition, prefix in _PREFIXES.items():
        if task_id.startswith(prefix):
            return edition
    return FIRST


def bare_id(task_id: str) -> str:
    """Return the id without its edition. Random draws go by this, so editions share them."""
    return task_id.removeprefix(_PREFIXES.get(edition_of(task_id), ""))


def id_in_edition(task_id: str, edition: int) -> str:
    """Return the id that the same task has in this edition."""
    return _PREFIXES.get(edition, "") + bare_id(task_id)


def edition_of_ids(task_ids: Iterable[str], asked: int | None = None) -> int | None:
    """Return the one edition of these ids, which must be `asked` if that is given."""
    edition = asked
    first_id = None
    for task_id in task_ids:
        found = edition_of(task_id)
        if found == FIRST and re.match(r"e\d+:.*/", task_id):
            raise BenchError(f"{quote(task_id)} is of no edition that this release knows")
        if edition is None:
            edition, first_id = found, task_id
        elif found != edition and first_id is not None:
            raise BenchError(
                f"{quote(first_id)} is of edition {edition} and {quote(task_id)} of edition "
                f"{found}; take one edition at a time"
            )
        elif found != edition:
            meant = quote(id_in_edition(task_id, edition))
            raise BenchError(
                f"{quote(task_id)} is a task of edition {found}; "
                f"in edition {edition}, write {meant}"
            )
    return edition
