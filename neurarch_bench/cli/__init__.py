"""Arguments and printing. Each command is a module, imported only when it is run."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

from ..common import files
from ..common.errors import BenchError
from ..common.text import unknown
from ..common.version import VERSION
from .parser import INTERRUPTED, UNUSABLE, Parser, note
from .signals import Terminated, ending_tidily
from .streams import Stream

COMMANDS = {
    "run": "grade contenders on a split (the default command)",
    "amplify": "run with feedback turns, and print what the feedback added",
    "calibrate": "run, and print how hard each family and level was",
    "tasks": "print a split's prompts",
    "grade": "grade replies that were obtained elsewhere",
    "check": "say whether a model runs, with its shapes and counts",
    "export": "print a graph as PyTorch source",
    "merge": "join the shards of a run into one result file",
    "reproduce": "re-grade result files from their stored replies",
    "leaderboard": "rank the contenders of result files",
    "compare": "test whether one contender is better than another",
    "report": "write one HTML page of result files",
    "dataset": "write training data: RL prompts, SFT and repair chats, preference pairs",
    "mint": "make a bank of intuition questions, by training",
    "audit": "check a bank for shortcuts, and retrain a sample of it",
    "learn": "let a model learn written rules for the intuition track",
    "serve": "grade over HTTP",
    "mcp": "offer the verifier to an agent, over MCP",
}
_SIGNAL_STATUS_BASE = 128  # a shell reports a death by signal as this plus the signal's number


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit status."""
    # A service keeps no rows, so it leaves the collector as it is.
    if argv is None and sys.argv[1:2] not in (["serve"], ["mcp"]):
        # Rows pile up and stay, and by default the collector would walk them again and again.
        gc.set_threshold(30_000, 20, 100)
    files.inputs.clear()
    out = Stream(sys.stdout, essential=True)
    err = Stream(sys.stderr, essential=False)
    with redirect_stdout(out), redirect_stderr(err), ending_tidily():
        try:
            try:
                return _dispatch(list(sys.argv[1:] if argv is None else argv))
            finally:
                out.flush()
        except BenchError as error:
            note(f"error: {error}")
            return UNUSABLE
        except MemoryError:
            note("error: out of memory; allow it more, or give it less at once")
            return UNUSABLE
        except Terminated as signal:
            return _SIGNAL_STATUS_BASE + signal.number
        except KeyboardInterrupt:
            return INTERRUPTED


def _dispatch(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    named = bool(words) and not words[0].startswith("-")
    name = words.pop(0) if named else "run"
    if name not in COMMANDS:
        raise BenchError(unknown("command", name, COMMANDS))
    command = import_module(f"{__name__}.{name}")
    if named:
        parser = Parser(f"neurarch-bench {name}", COMMANDS[name])
    else:
        listing = "\n".join(f"  {command:<12} {job}" for command, job in COMMANDS.items())
        parser = Parser("neurarch-bench", f"commands, each with its own --help:\n{listing}")
        parser.add_argument("--version", action="version", version=f"neurarch-bench {VERSION}")
    command.configure(parser)
    status: int = command.execute(parser.parse(words))
    return status
