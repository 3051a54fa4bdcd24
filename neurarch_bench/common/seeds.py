"""Private seeds. In ids, files and output, one appears only as its fingerprint."""

from __future__ import annotations

import os
from functools import cache

from .errors import BenchError, TasksUnavailable

SEED_VARIABLE = "NEURARCH_BENCH_SEED"
PRIVATE_PREFIX = "private-"
_LONGEST = 100
_SHORTEST = 16

unlocked: dict[str, str] = {}  # the hash of each secret, by the name that it goes by
_default: str | None = None


@cache
def unlock(secret: str, source: str) -> str:
    """Make a private seed usable in this process. Returns the name that it goes by."""
    import hashlib

    secret = secret.strip()
    if len(secret) < _SHORTEST:
        raise BenchError(f"{source} could be guessed; a private seed needs {_SHORTEST} characters")
    data = secret.encode("utf-8", "replace")
    name = PRIVATE_PREFIX + hashlib.pbkdf2_hmac("sha256", data, b"neurarch-bench", 50_000, 6).hex()
    unlocked[name] = hashlib.sha256(data).hexdigest()
    return name


def environment_seed() -> str | None:
    """An empty value is refused: that is what a missing CI secret looks like."""
    secret = os.environ.get(SEED_VARIABLE)
    return None if secret is None else unlock(secret, SEED_VARIABLE)


def set_default(name: str | None) -> str:
    """For a service, whose requests may name no seed. Returns the name of the seed they get."""
    global _default
    _default = name
    return name_seed(None)


def name_seed(given: str | None) -> str:
    """The name that a seed goes by. With none given, the private one if it is set, or else 0."""
    if given is None and _default:
        return _default
    secret = os.environ.get(SEED_VARIABLE)
    if given is None or (secret and given.strip() == secret.strip()):  # which no id may show
        return environment_seed() or "0"
    if not 0 < len(given) <= _LONGEST:
        raise BenchError(f"a seed must be 1 to {_LONGEST} characters long")
    return given


def seed_in_id(seed: str) -> str:
    from urllib.parse import quote

    return quote(seed, safe="", errors="backslashreplace")


def require_at_hand(seed: str) -> None:
    if seed.startswith(PRIVATE_PREFIX) and seed not in unlocked and environment_seed() != seed:
        raise TasksUnavailable(
            f"the seed {seed} is private; neither {SEED_VARIABLE} nor --seed-file has it"
        )


def stream_name(seed: str, address: str) -> str:
    """What to seed the random stream of the task at `address` with."""
    if not seed.startswith(PRIVATE_PREFIX):
        return address
    import hashlib

    require_at_hand(seed)
    return hashlib.sha256(f"{unlocked[seed]}/{address}".encode()).hexdigest()
