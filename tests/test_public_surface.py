"""What programs may rely on. Lines may be added to the pinned file, and never taken from it."""

import inspect
from importlib import import_module

from support.helpers import ROOT

from neurarch_bench.cli import COMMANDS
from neurarch_bench.cli.parser import Parser
from neurarch_bench.layers.rules import RULES
from neurarch_bench.serve.server import Limits, Server
from neurarch_bench.serve.tools import TOOLS
from neurarch_bench.tracks import TRACKS

PINNED = ROOT / "tests" / "cases" / "public-surface.txt"


def arguments(name, function):
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        default = "" if p.default is p.empty else f"={p.default!r}"
        place = position if p.kind is p.POSITIONAL_OR_KEYWORD else p.kind.name.lower()
        yield f"{name}({place}: {p.name}{default})"


def python_api():
    for module in map(
        import_module, ("neurarch_bench", "neurarch_bench.rl", "neurarch_bench.authoring")
    ):
        for short in module.__all__:
            yield (name := f"{module.__name__}.{short}")
            if inspect.isfunction(value := getattr(module, short)):
                yield from arguments(name, value)
                continue
            yield from (
                f"{name}[{i}] {field}" for i, field in enumerate(getattr(value, "_fields", ()))
            )
            for key, member in vars(value).items():
                if short not in ("Report", "Graph") or key not in (
                    "input_nodes",
                    "output_nodes",
                    "__init__",
                ):
                    if inspect.isfunction(member) and (key == "__init__" or key[0] != "_"):
                        yield from arguments(f"{name}.{key}", member)
                    elif isinstance(member, (property, classmethod)) and key[0] != "_":
                        yield f"{name}.{key}"


def command_line():
    for name in COMMANDS:
        import_module(f"neurarch_bench.cli.{name}").configure(parser := Parser(name, ""))
        flags = (
            flag for action in parser._actions for flag in action.option_strings or [action.dest]
        )
        yield from (
            f"neurarch-bench {name} {flag}" for flag in flags if flag not in ("-h", "--help")
        )


def surface():
    with Server("127.0.0.1", 0, None, Limits()) as server:
        routes = [f"{route.method} {path}" for path, route in server.routes.items()]
    tools = [f"mcp {tool.name} {key}" for tool, _ in TOOLS for key in tool.schema["properties"]]
    names = [*(f"track {name}" for name in TRACKS), *(f"finding {rule}" for rule in RULES)]
    return sorted([*python_api(), *command_line(), *routes, *tools, *names])


def test_the_public_surface_is_as_pinned():
    pinned, now = set(PINNED.read_text(encoding="utf-8").splitlines()), set(surface())
    assert not pinned - now, "these were released, and must keep working"
    assert not now - pinned, f"once released these are kept for good; add them to {PINNED.name}"
