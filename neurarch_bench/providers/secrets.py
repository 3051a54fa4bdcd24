"""Reading keys, and keeping them out of everything that comes back."""

from __future__ import annotations

import os
from typing import Any

from ..common.errors import BenchError
from .vendors import VENDORS

# Local servers take dummy keys such as "x", and blanking those would mangle replies.
_SHORTEST_SECRET = 8
_VARIABLES = {f"{vendor.prefix}_API_KEY" for vendor in VENDORS.values()}
_HEADER_VALUES: set[str] = set()


def keep_secret(header_value: str) -> None:
    """Have `redact` blank this header's value too."""
    _HEADER_VALUES.add(header_value.removeprefix("Bearer "))


def read_key(variable: str) -> str:
    """Return the key in an environment variable, and have `redact` blank it from now on."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise BenchError(f"{variable} holds a space or a character that no key has; set it again")
    _VARIABLES.add(variable)
    return key


def redact(value: Any) -> Any:
    """Return `value` with every API key of the environment blanked, in strings at any depth."""
    keys = [os.environ.get(variable, "").strip() for variable in _VARIABLES]
    keys += _HEADER_VALUES
    secrets = sorted((key for key in keys if len(key) >= _SHORTEST_SECRET), key=len, reverse=True)

    def clean(item: Any) -> Any:
        if isinstance(item, str):
            for secret in secrets:
                item = item.replace(secret, "[key]")
        elif isinstance(item, list):
            return [clean(entry) for entry in item]
        elif isinstance(item, dict):
            return {clean(key): clean(entry) for key, entry in item.items()}
        return item

    return clean(value) if secrets else value
