"""Private seeds. In ids, files and output, one appears only as its fingerprint."""

from __future__ import annotations

import os
from functools import cache

from .errors import BenchError, TasksUnavailable

SEED_VARIABLE = "NEURARCH_BENCH_SEED"
PRIVATE_PREFIX = "private-"
_LONGEST_SEED = 100
_SHORTEST_SECRET = 16
_HASH_ROUNDS = 50_000
_FINGERPRINT_BYTES = 6

unlocked: dict[str, str] = {}  # the hash of each secret, by the name that it goes by
_default: str | None = None


@cache
def unlock(secret: str, source: str) -> str:
    """Make a private seed usable in this process, and return the name that it goes by."""
    import hashlib

    secret = secret.strip()
    if len(secret) < _SHORTEST_SECRET:
        raise BenchError(
            f"{source} could be guessed; a private seed needs {_SHORTEST_SECRET} characters"
        )
    data = secret.encode("utf-8", "replace")
    fingerprint = hashlib.pbkdf2_hmac(
        "sha256", data, b"neurarch-bench", _HASH_ROUNDS, _FINGERPRINT_BYTES
    )
    name = PRIVATE_PREFIX + fingerprint.hex()
    unlocked[name] = hashlib.sha256(data).hexdigest()
    return name


def environment_seed() -> str | None:
    """Return the name of the environment's private seed, or None if it has none.

    An empty value is refused: that is what a missing CI secret looks like.
    """
    secret = os.environ.get(SEED_VARIABLE)
    return None if secret is None else unlock(secret, SEED_VARIABLE)


def set_default(name: str | None) -> str:
    """Set the seed of a service's requests that name none, and return that seed's name."""
    global _default
    _default = name
    return name_seed(None)


def name_seed(given: str | None) -> str:
    """Return the name that a seed goes by. The default is the private seed if set, or else 0."""
    if given is None and _default:
        return _default
    secret = os.environ.get(SEED_VARIABLE)
    # No id may show the secret, even if it was given as a plain seed.
    if given is None or (secret and given.strip() == secret.strip()):
        return environment_seed() or "0"
    if not 0 < len(given) <= _LONGEST_SEED:
        raise BenchError(f"a seed must be 1 to {_LONGEST_SEED} characters long")
    return given


def seed_in_id(seed: str) -> str:
    """Return a seed as a task's id spells it."""
    from urllib.parse import quote

    return quote(seed, safe="", errors="backslashreplace")


def require_at_hand(seed: str) -> None:
    """Raise TasksUnavailable if the seed is private and its secret is not known here."""
    if seed.startswith(PRIVATE_PREFIX) and seed not in unlocked and environment_seed() != seed:
        raise TasksUnavailable(
            f"the seed {seed} is private; neither {SEED_VARIABLE} nor --seed-file has it"
        )


def stream_name(seed: str, address: str) -> str:
    """Return the string that seeds the random stream of the task at `address`."""
    if not seed.startswith(PRIVATE_PREFIX):
        return address
    import hashlib

    require_at_hand(seed)
    return hashlib.sha256(f"{unlocked[seed]}/{address}".encode()).hexdigest()
