"""`mcp`: the verifier as an agent's tools."""

from __future__ import annotations

import contextlib
import sys

from ..serve.mcp import serve
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK
from .parser import DONE, Args, Parser, note
from .split_flags import add_private_flags, read_private_flags


def configure(parser: Parser) -> None:
    add_private_flags(parser.add_argument)


def execute(args: Args) -> int:
    if sys.stdin.isatty():
        note("This speaks MCP on standard input, for an agent to start. Ctrl-C stops it.")
    sink = sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr):  # a plugin's print must not reach the client
        read_private_flags(args, load_track(DEFAULT_TRACK))
        with contextlib.suppress(BrokenPipeError):  # the client has left
            serve(sys.stdin.buffer, sink)
    return DONE
