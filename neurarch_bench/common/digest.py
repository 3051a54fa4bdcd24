"""Short, stable hashes of JSON values."""

from __future__ import annotations

import json

from .text import to_json


def digest(value: object) -> str:
    """Return a short hash of a JSON value, whatever the order of its keys."""
    import hashlib  # it loads OpenSSL, which a run that stores nothing has no use for

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def content_digest(value: object) -> str:
    """Return a hash that survives a pass through jq, which writes 1.0 as 1."""
    return digest(json.loads(to_json(value), parse_float=_plain_number))


def _plain_number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if number.is_integer() else number
