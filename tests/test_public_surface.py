"""What programs may rely on. Lines may be added to the pinned file, and never taken from it."""

import inspect
from functools import cached_property
from importlib import import_module

from support.helpers import ROOT
from support.service import Client, serving

from neurarch_bench import verify
from neurarch_bench.cli import COMMANDS
from neurarch_bench.cli.parser import Parser
from neurarch_bench.layers.rules import RULES
from neurarch_bench.rl import Environment
from neurarch_bench.serve.server import RequestLimits, Server
from neurarch_bench.serve.tools import TOOLS
from neurarch_bench.tracks import TRACKS

PINNED = ROOT / "tests" / "cases" / "public-surface.txt"
INSTANCES = {"Report": verify({"components": []}), "Environment": Environment()}
INTERNAL = {
    f"Report.{key}" for key in ("__init__", "nodes", "input_nodes", "output_nodes", "complete")
}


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
            held = vars(INSTANCES[short]) if short in INSTANCES else {}
            for key, member in (vars(value) | held).items():
                if f"{short}.{key}" in INTERNAL or (key[0] == "_" and key != "__init__"):
                    continue
                if inspect.isfunction(member):
                    yield from arguments(f"{name}.{key}", member)
                elif key in held or isinstance(member, (property, cached_property, classmethod)):
                    yield f"{name}.{key}"


def http_fields():
    task = {"taskId": "mlp/7/0"}
    with serving() as port:
        client = Client(port)
        opened = client.post("/episode/start", task)[1]
        step = {"episodeId": opened["episodeId"], "actions": []}
        answers = {
            "/health": client.get("/health")[1],
            "/tasks": client.get("/tasks?count=1&messages=true")[1][0],
            "/grade": client.post("/grade", {**task, "actions": []})[1],
            "/grade/batch": client.post("/grade/batch", {"items": []})[1],
            "/episode/start": opened,
            "/episode/step": client.post("/episode/step", step)[1],
            "/api/v1/check": client.post("/api/v1/check", {"model_type": "gpt2"})[1],
        }
    return [f"{path} gives {key}" for path, answer in answers.items() for key in answer]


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
    with Server("127.0.0.1", 0, None, RequestLimits()) as server:
        routes = [f"{route.method} {path}" for path, route in server.routes.items()]
    tools = [f"mcp {tool.name} {key}" for tool, _ in TOOLS for key in tool.schema["properties"]]
    names = [*(f"track {name}" for name in TRACKS), *(f"finding {rule}" for rule in RULES)]
    return sorted([*python_api(), *command_line(), *routes, *http_fields(), *tools, *names])


def test_the_public_surface_is_as_pinned():
    pinned, now = set(PINNED.read_text(encoding="utf-8").splitlines()), set(surface())
    assert not pinned - now, "these were released, and must keep working"
    assert not now - pinned, f"once released these are kept for good; add them to {PINNED.name}"
