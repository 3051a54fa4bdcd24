"""`serve`: grading over HTTP."""

from __future__ import annotations

import os
from contextlib import suppress

from ..common.errors import BenchError
from ..serve.handler import RequestLimits
from ..serve.server import DEFAULT_PORT, TOKEN_VARIABLE, Server
from ..serve.workers import usual_count
from .parser import DONE, Args, Parser, note, number, whole
from .signals import Terminated
from .split_flags import add_private_flags, offer_private_tasks


def configure(parser: Parser) -> None:
    add = parser.add_argument
    usual = RequestLimits()
    host = f"default 127.0.0.1; any but loopback needs a bearer token in {TOKEN_VARIABLE}"
    add("--host", default="127.0.0.1", help=host)
    add("--port", type=whole(0, 65535), default=DEFAULT_PORT, help="default %(default)s; 0 for any")
    for flag, kind, default, unit in (
        ("--max-body", whole(1, 1 << 30), usual.body_bytes, "BYTES"),
        ("--max-connections", whole(1, 100_000), usual.connections, "N"),
        ("--max-episodes", whole(1, 10_000_000), usual.episodes, "N"),
    ):
        add(flag, type=kind, default=default, metavar=unit, help="default %(default)s")
    slow = "for a client to send a request, or to take its answer (default %(default)s)"
    add("--timeout", type=number(0.1, 3600), default=usual.request_seconds, metavar="S", help=slow)
    graders = "processes that grade; with 0, the server does (default here: %(default)s)"
    add("--workers", type=whole(0, 256), default=usual_count(), metavar="N", help=graders)
    add_private_flags(add)


def execute(args: Args) -> int:
    token = os.environ.get(TOKEN_VARIABLE)
    if token is not None:
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise BenchError(f"{TOKEN_VARIABLE} is set, but is empty or not plain ASCII")
    seed = offer_private_tasks(args)
    limits = RequestLimits(args.max_body, args.max_connections, args.max_episodes, args.timeout)
    with Server(args.host, args.port, token, limits, args.workers, args.plugin) as server:
        where = f"{server.url}, with a token" if token else server.url
        note(f"serving on {where}; the default seed is {seed}; Ctrl-C stops it")
        with suppress(Terminated):  # which is how a service is meant to end
            server.serve_forever()
    return DONE
