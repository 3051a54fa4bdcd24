"""A short, stable hash of a JSON value."""

import json


def digest(value: object) -> str:
    import hashlib  # it loads OpenSSL, which a run that stores nothing has no use for

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
