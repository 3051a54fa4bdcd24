"""The errors that bad input may raise. Anything else escaping is a bug."""

from importlib.util import find_spec


class BenchError(Exception):
    """Unusable input or wrong usage. The message names the cause and the place."""


class GraphError(BenchError):
    """A value does not have the form of a graph, so no verdict can be given."""


class ReplyError(BenchError):
    """No plan can be read from a reply."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class TasksUnavailable(BenchError):
    """Tasks cannot be generated here: their family is not installed, or their seed is private."""


class Unsupported(BenchError):
    """A model uses something that is not modelled here, so it can be neither passed nor blocked."""


class NoVerdict(BenchError):
    """A reply could not be graded, through no fault of its own. Its row is an ERROR, to redo."""


class TooMuchWork(BenchError):
    """The analysis of what a graph reads has reached its limit of steps."""


def require_torch(job: str) -> None:
    """Raise a BenchError that says what to install, if PyTorch is missing."""
    if find_spec("torch") is None:
        raise BenchError(f"{job} needs the torch extra: pip install torch")
