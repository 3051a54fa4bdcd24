"""The flags that choose contenders and say how to call them."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection
from typing import Any

from ..common.errors import BenchError
from ..common.files import parse_json
from ..common.text import unknown
from ..providers.base import Provider, Settings
from ..providers.vendors import DEFAULT_MAX_TOKENS, PROVIDER_NAMES, VENDORS
from .parser import Args, Parser, number, whole

_NOT_EXTRA = ("model", "messages", "system", "contents", "systemInstruction", "tools", "stream")
_REQUEST_FLAGS = ("max_tokens", "temperature", "reasoning_effort", "extra")


def add_contender_flags(parser: Parser, choices: str, *other_names: str) -> None:
    add = parser.add_argument_group("contenders").add_argument
    add(
        "--providers",
        "--provider",
        *other_names,
        action="append",
        metavar="P,...",
        help=f"{choices}; cmd:COMMAND, or NAME[:MODEL] for " + ", ".join(VENDORS),
    )
    add("--base-url", metavar="URL", help="the server of local:MODEL")
    limit = f"per call, reasoning included (default {DEFAULT_MAX_TOKENS}; for local, the server's)"
    add("--max-tokens", type=whole(1, 10_000_000), metavar="N", help=limit)
    add("--temperature", type=number(0, 10), metavar="T", help="by default none is sent")
    add("--reasoning-effort", metavar="LEVEL", help="such as low or high; passed on as it is")
    add("--extra", type=_json_object, metavar="JSON", help="fields to merge into each request")
    add(
        "--concurrency",
        type=whole(1, 1024),
        default=8,
        metavar="N",
        help="per provider (default 8)",
    )
    add(
        "--timeout",
        type=number(0.01, 86_400),
        default=600,
        metavar="S",
        help="per call (default 600)",
    )
    add("--retries", type=whole(0, 100), default=10, metavar="N", help="per call (default 10)")


def _json_object(word: str) -> dict[str, Any]:
    if not isinstance(value := parse_json(word, "--extra"), dict):
        raise argparse.ArgumentTypeError('it must be a JSON object, such as {"seed": 1}')
    if ours := [key for key in _NOT_EXTRA if key in value]:
        raise argparse.ArgumentTypeError(f"it may not set {ours[0]}, which is the harness's to set")
    return value


def read_contenders(args: Args, policies: Collection[str]) -> dict[str, Provider | None]:
    """Each contender by its label. A built-in policy has no provider."""

    def known(name: str) -> bool:
        return name in PROVIDER_NAMES or name in policies

    settings = Settings(*(getattr(args, name) for name in _REQUEST_FLAGS))
    contenders: dict[str, Provider | None] = {}
    for spec in (s for text in args.providers or ["reference"] for s in _specs(text, known)):
        name, colon, model = spec.partition(":")
        if not known(name := name.lower()):
            meant = [n for n, vendor in VENDORS.items() if vendor.prefix.lower() == name]
            raise BenchError(unknown("provider", name, meant or (*PROVIDER_NAMES, *policies)))
        if name in policies:
            if colon:
                raise BenchError(f"{name} is built in and takes no model")
            label, provider = name, None
        else:
            from ..providers.factory import make_provider

            options = settings, args.timeout, args.base_url
            provider = make_provider(f"{name}:{model}", *options, need_key=not args.dry_run)
            label = f"{name}:{provider.model}" if model else name
        if label in contenders:
            raise BenchError(f"{label} is named twice; for repeats use --samples")
        contenders[label] = provider
    _check_flags_apply(args, {provider.vendor for provider in contenders.values() if provider})
    return contenders


def _specs(text: str, known: Callable[[str], bool]) -> list[str]:
    """Split at commas, but within a command only where another provider's name follows."""
    specs: list[str] = []
    for piece in text.split(","):
        in_command = bool(specs) and specs[-1].lstrip().lower().startswith("cmd:")
        if in_command and not known(piece.strip().partition(":")[0]):
            specs[-1] += f",{piece}"
        else:
            specs.append(piece)
    return [spec.strip() for spec in specs if spec.strip()] or [""]


def _check_flags_apply(args: Args, vendors: set[str]) -> None:
    if args.base_url and "local" not in vendors:
        raise BenchError("--base-url is for local:MODEL; other providers read NAME_BASE_URL")
    if args.tools and "cmd" in vendors:
        raise BenchError("--tools needs a model API; a cmd agent brings its own tools")
    for name in _REQUEST_FLAGS:
        if getattr(args, name) is not None and vendors <= {"cmd"}:
            raise BenchError(f"--{name.replace('_', '-')} needs a model API among --providers")
