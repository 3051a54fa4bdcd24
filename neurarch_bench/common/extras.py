"""The optional libraries."""

from __future__ import annotations

from importlib.util import find_spec

from .errors import BenchError


def require_torch(job: str) -> None:
    if find_spec("torch") is None:
        raise BenchError(f"{job} needs the torch extra: pip install torch")
