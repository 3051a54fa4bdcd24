"""The tools that an agent is offered."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..common.chat import Tool
from ..common.editions import NEWEST
from ..economics.hardware import BITS, GPUS
from ..layers import type_spellings
from ..tracks import TRACKS
from . import api
from .api import Json

_DEFAULT_TASKS = 5
_MOST_TASKS = 50  # they go into an agent's context


def _schema(*required: str, **fields: tuple[str | list[str], str]) -> Json:
    """Return the JSON Schema of an object, given each field's type and description."""
    properties: Json = {
        key: {"type": kind, "description": text} for key, (kind, text) in fields.items()
    }
    for item in properties.values():
        if item["type"] == "array":  # some hosts refuse a list whose entries have no type
            item["items"] = {"type": "object"}
    return {"type": "object", "properties": properties, "required": list(required)}


def _generate_tasks(arguments: Json) -> Json:
    query = api.SplitQuery.parse({"count": _DEFAULT_TASKS, **arguments}, api.REQUEST)
    track, tasks = api.select(query, _MOST_TASKS)
    messages = (message for task in tasks for message in track.messages(task))
    rules = dict.fromkeys(message.content for message in messages if message.role == "system")
    listed = [api.describe_task(track, task, with_messages=False) for task in tasks]
    return {"instructions": "\n\n".join(rules), "tasks": listed}


_TRACK = ("string", f"one of {', '.join(TRACKS)}; default design")
TOOLS: list[tuple[Tool, Callable[[Any], Json]]] = [
    (
        Tool(
            "audit_architecture",
            "Say whether a neural network would run in PyTorch, without running it. Gives each "
            "layer's shape, the exact parameter count, each fault with a way to mend it, and for "
            "a decoder its serving cost. ok is null where the model cannot be judged.",
            _schema(
                "graph",
                graph=(
                    "object",
                    'A Hugging Face config, or {"components": [{"name", "type", "params"}], '
                    '"connections": [{"from", "to"}]}. Parameters are named as in PyTorch. An '
                    'input has {"shape": [1, ...]}, the batch first. Types: '
                    + ", ".join(type_spellings()),
                ),
                batch=("integer", "requests served at once"),
                context=("integer", "tokens per request"),
                causal=("string", 'warn of a leak along these time axes, in and out, as "1:1"'),
                reads=(
                    "string",
                    'give the receptive field along axes such as "2,3:2,3", or "auto"',
                ),
                gpu=("string", f"one of {', '.join(GPUS)}"),
                tp=("integer", "GPUs that share the model"),
                weights=("string", f"their precision, one of {', '.join(BITS)}"),
                inputTokens=("integer", "of each request, for the forecast"),
                outputTokens=("integer", "likewise"),
                maxTpot=("number", "find the cheapest layout with these milliseconds per token"),
            ),
        ),
        api.check,
    ),
    (
        Tool(
            "grade_task",
            "Grade an answer to a task from generate_tasks. Each call starts from the task's own "
            "starting graph. Give actions or reply.",
            _schema(
                taskId=("string", "the task's id"),
                actions=("array", "the edits, as the instructions of generate_tasks describe"),
                reply=("string", "the answer as text, in place of actions"),
                track=_TRACK,
            ),
        ),
        api.grade,
    ),
    (
        Tool(
            "generate_tasks",
            "Get benchmark tasks, and the instructions that say how to answer them.",
            _schema(
                count=("integer", f"1 to {_MOST_TASKS}, default {_DEFAULT_TASKS}"),
                seed=(["string", "integer"], "the same seed gives the same tasks"),
                split=(
                    "string",
                    "generated (the default), curated, or a tier: core, serving, hard, behaviour",
                ),
                edition=("integer", f"default {NEWEST}, the newest; a task's id says its own"),
                track=_TRACK,
            ),
        ),
        _generate_tasks,
    ),
]
