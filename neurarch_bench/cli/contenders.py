"""The flags that choose contenders and say how to call them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

from ..common.errors import BenchError
from ..common.files import label, parse_json, read_json
from ..common.text import clip, unknown
from ..providers import vendors
from ..providers.base import Provider
from ..providers.vendors import DEFAULT_MAX_TOKENS, PROVIDER_NAMES, VENDORS
from .parser import Args, Parser, number, whole

if TYPE_CHECKING:
    from ..providers.prices import Price

Described = dict[str, Any]  # a contender, as a run file has it
_API_FLAGS = ("max_tokens", "temperature", "reasoning_effort", "extra", "key_header", "header")


def add_contender_flags(parser: Parser, choices: str, *other_names: str) -> None:
    add = parser.add_argument_group("contenders").add_argument
    names = f"{choices}; cmd:COMMAND, or NAME[:MODEL] for {', '.join(VENDORS)}"
    add("--providers", "--provider", *other_names, action="append", metavar="P,...", help=names)
    custom = 'one with its own settings, as {"label": "low", "provider": "claude", "effort": "low"}'
    add("--contender", action="append", metavar="JSON", help=custom)
    add("--config", metavar="FILE", help="a JSON object of these flags; those given here win")
    limit = f"per call, reasoning included (default {DEFAULT_MAX_TOKENS}; for local, the server's)"
    add("--max-tokens", type=whole(1, 10_000_000), metavar="N", help=limit)
    add("--temperature", type=number(0, 10), metavar="T", help="by default none is sent")
    add("--reasoning-effort", metavar="LEVEL", help="such as low or high; passed on as it is")
    add("--extra", metavar="JSON", help="fields to merge into each request")

    add = parser.add_argument_group("calls").add_argument
    add("--base-url", metavar="URL", help="the server of local:MODEL, or a lone vendor's gateway")
    add("--key-header", metavar="NAME", help="send the key in this header, such as api-key")
    add("--header", action="append", metavar="'NAME: VALUE'", help="send this header too")
    add("--concurrency", type=whole(1, 1024), default=8, metavar="N", help="per server (default 8)")
    seconds = number(0.01, 86_400)
    deadline = f"per call (default {vendors.CALL_SECONDS}; for cmd, {vendors.AGENT_SECONDS})"
    add("--timeout", type=seconds, metavar="S", help=deadline)
    silence = f"between two parts of a stream (default {vendors.SILENT_SECONDS})"
    add("--max-silence", type=seconds, default=vendors.SILENT_SECONDS, metavar="S", help=silence)
    add("--no-stream", action="store_true", help="ask for each answer in one piece")
    add("--retries", type=whole(0, 100), default=10, metavar="N", help="per call (default 10)")
    add("--prices", metavar="FILE", help="your own, in dollars for a million tokens")
    cap = "stop asking once the run has cost this; --resume goes on"
    add("--max-cost", type=number(1e-6, 1e9), metavar="DOLLARS", help=cap)
    mix = "go on with a run although another model now answers to its name"
    add("--allow-model-change", action="store_true", help=mix)


def read_contenders(args: Args, policies: Collection[str]) -> dict[str, Provider | None]:
    """Return each contender's provider by its label. A built-in policy has None."""
    described = list(_described(args, policies))
    chosen = {description["provider"].partition(":")[0] for description in described}
    names = chosen & set(PROVIDER_NAMES)
    _check_flags_apply(args, names)
    contenders: dict[str, Provider | None] = {}
    for description in described:
        name, colon, model = description["provider"].partition(":")
        if name in policies:
            if colon or len(description) > 1:
                raise BenchError(f"{name} is built in and takes no model or settings")
            called = name
            provider = None
        else:
            provider = _provider(args, description, name == "local" or len(names) == 1)
            called = provider.settings.label or (f"{name}:{provider.model}" if model else name)
        if called in contenders or (provider and called in policies):
            advice = "give each a label with --contender, or for repeats use --samples"
            raise BenchError(f"{called} is named twice; {advice}")
        contenders[called] = provider
    for called, provider in contenders.items():
        if args.max_cost and provider and provider.price is None:
            raise BenchError(f"--max-cost needs the price of {clip(called)}; give it with --prices")
    return contenders


def _described(args: Args, policies: Collection[str]) -> Iterator[Described]:
    """Yield a description of each contender in --providers and --contender."""

    def known(name: str) -> bool:
        return name in PROVIDER_NAMES or name in policies

    texts = args.providers or []
    if not texts and not args.contender:
        texts = ["reference"]
    plain = [{"provider": spec} for text in texts for spec in _specs(text, known)]
    detailed = [parse_json(text, "--contender") for text in args.contender or ()]
    for description in (*plain, *detailed):
        if not isinstance(description, dict) or not isinstance(description.get("provider"), str):
            raise BenchError('a contender is a JSON object with a "provider", such as "claude"')
        name, colon, model = description["provider"].partition(":")
        name = name.lower()
        if not known(name):
            meant = [n for n, vendor in VENDORS.items() if vendor.prefix.lower() == name]
            raise BenchError(unknown("provider", name, meant or (*PROVIDER_NAMES, *policies)))
        yield description | {"provider": name + colon + model}


def _provider(args: Args, description: Described, takes_base_url: bool) -> Provider:
    """Make a contender's provider. The flags give what its description leaves out."""
    from ..providers.contender import Contender
    from ..providers.factory import Access, make_provider

    pairs = [header.partition(":") for header in args.header or ()]
    if not all(colon for _, colon, _ in pairs):
        raise BenchError("write a header as --header 'Name: value'")
    flags = {
        "maxTokens": args.max_tokens,
        "temperature": args.temperature,
        "reasoningEffort": args.reasoning_effort,
        "extra": parse_json(args.extra, "--extra") if args.extra is not None else None,
        "baseUrl": args.base_url if takes_base_url else None,
        "keyHeader": args.key_header,
        "headers": {name.strip(): value.strip() for name, _, value in pairs} or None,
    }
    given = {item.key for item in map(Contender.field_named, description) if item}
    shared = {key: value for key, value in flags.items() if value is not None and key not in given}
    contender = Contender.parse(
        shared | description, f"the contender {clip(description['provider'])}"
    )
    prices = _read_prices(args.prices) if args.prices else {}
    if contender.price:
        prices = {contender.label or contender.provider: contender.price}
    access = Access(
        args.max_silence,
        not args.no_stream,
        contender.key_variable,
        contender.key_header,
        contender.headers or {},
        prices,
    )
    return make_provider(
        contender.provider,
        contender.settings,
        args.timeout,
        contender.base_url,
        not args.dry_run,
        access,
    )


def _read_prices(path: str) -> dict[str, Price]:
    from ..providers.prices import Price

    raw = read_json(path)
    table = raw.get("prices", raw) if isinstance(raw, dict) else None
    if not isinstance(table, dict) or not all(isinstance(price, dict) for price in table.values()):
        raise BenchError(f'{label(path)} must be as {{"MODEL": {{"input": 2, "output": 10}}}}')
    return {
        name: Price.parse(price, f"{label(path)}, {clip(name)}") for name, price in table.items()
    }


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


def _check_flags_apply(args: Args, names: set[str]) -> None:
    apis = names - {"cmd"}
    lone_vendor = len(names) == 1 and len(apis) == 1
    if args.base_url and "local" not in apis and not lone_vendor:
        raise BenchError("--base-url is for local:MODEL or a lone vendor; or set NAME_BASE_URL")
    if (args.header or args.key_header) and len(apis) > 1:
        raise BenchError("a header would go to every vendor; give it in that one's --contender")
    if args.tools and "cmd" in names:
        raise BenchError("--tools needs a model API; a cmd agent brings its own tools")
    if args.batch and not (names and all(n in VENDORS and VENDORS[n].batches for n in names)):
        raise BenchError("--batch is for claude and openai; run the others apart")
    for name in _API_FLAGS:
        if getattr(args, name) is not None and not apis:
            raise BenchError(f"--{name.replace('_', '-')} needs a model API among --providers")
