"""`mcp`: the verifier as an agent's tools."""

from __future__ import annotations

import contextlib
import sys

from ..serve.mcp import serve
from .parser import DONE, Args, Parser, note
from .split_flags import add_private_flags, offer_private_tasks


def configure(parser: Parser) -> None:
    add_private_flags(parser.add_argument)


def execute(args: Args) -> int:
    if sys.stdin.isatty():
        note("This speaks MCP on standard input, for an agent to start. Ctrl-C stops it.")
    sink = sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr):  # a plugin's print must not reach the client
        offer_private_tasks(args)
        with contextlib.suppress(BrokenPipeError):  # the client has left
            serve(sys.stdin.buffer, sink)
    return DONE
