"""The result format as a JSON Schema, and a checker for the keywords that it uses."""

from __future__ import annotations

from typing import Any

from ..common.sequences import Mapped
from ..common.text import join, quote
from ..runner.episode import MAX_TURNS
from ..tracks import OPTIONS
from ..tracks.base import FEEDBACK_LEVELS
from ..tracks.splits import MAX_TASKS

FORMAT_VERSION = 1
MAX_SAMPLES = 10_000

Schema = dict[str, Any]


def _object(required: dict[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": required | optional}


def _closed(schema: Schema) -> Schema:
    return schema | {"additionalProperties": False}


def _list(items: Schema, **more: int) -> Schema:
    return {"type": "array", "items": items, **more}


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _whole(low: int = 0, high: int = 2**53) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_RATE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
_SCORE: Schema = {"type": "number", "minimum": 0, "maximum": 100}
_NUMBER: Schema = {"type": "number"}
_DOLLARS: Schema = {"type": "number", "minimum": 0, "maximum": 10**15}
_VERDICT = {
    "pass": _FLAG,
    "score": _SCORE,
    "failures": _list(_TEXT),
    "failureCategories": _list(_TEXT),
}
_TURN = _object(
    {"reply": _TEXT, "stop": {"enum": ["done", "cut-off", "refusal"]}, "ms": _whole(), **_VERDICT},
    usage=_closed(_object(dict.fromkeys(("input", "output", "reasoning", "cached"), _whole()))),
    model=_TEXT,
    refusalCategory=_TEXT,
    cacheWrites=_whole(),
    batched=_FLAG,
    cost=_DOLLARS,
    facts={"type": "object"},
    toolCalls=_list(_object(dict.fromkeys(("name", "arguments", "answer"), _TEXT))),
)
_ROW = _object(
    {
        **dict.fromkeys(("provider", "taskId", "family"), _TEXT),
        "sample": _whole(),
        "status": {"enum": ["PASS", "FAIL", "ERROR", "VOID"]},
        **_VERDICT,
        "score": _or_null(_SCORE),
        "tokens": _whole(),
        "ms": _whole(),
        "turns": _list(_TURN),
    },
    level=_whole(1),
    control=_list(_TURN),
    error=_TEXT,
    void=_TEXT,
)
_BOARD_ENTRY = _object(
    {
        "provider": _TEXT,
        **dict.fromkeys(("passed", "total", "errors"), _whole()),
        "passRate": _or_null(_RATE),
        "interval": _or_null(_list(_RATE, minItems=2, maxItems=2)),
        "avgScore": _or_null(_NUMBER),
        "tokensPerSolve": _or_null(_whole()),
        "failureCategories": _map(_whole()),
        "families": _map(_object({"passed": _whole(), "total": _whole()})),
    },
    void=_whole(),
    cost=_DOLLARS,
    costPerSolve=_or_null(_DOLLARS),
    refusals=_map(_whole()),
    headline=_object(
        {
            "name": _TEXT,
            "value": _or_null(_NUMBER),
            "interval": _or_null(_list(_NUMBER, minItems=2, maxItems=2)),
        }
    ),
    passAtK=_map(_RATE),
    measures={"type": "object"},
)
_SPLIT = _object(
    {"track": _TEXT},
    edition=_whole(1),
    generate=_whole(1, MAX_TASKS),
    seed=_TEXT,
    tiers=_list(_TEXT),
    families=_list(_TEXT),
    levels=_list(_whole(1, 5)),
    only=_list(_TEXT),
    tasksFile=_TEXT,
    prompt=_TEXT,
    shard=_list(_whole(1), minItems=2, maxItems=2),
    **{name: _whole(1, option.most) for name, option in OPTIONS.items()},
)
_MODE = {
    "turns": _whole(1, MAX_TURNS),
    "samples": _or_null(_whole(1, MAX_SAMPLES)),
    "toolCalls": _whole(),
    "control": _FLAG,
}

_STAGE = _object(
    {
        "generatedAt": _TEXT,
        "samples": _MODE["samples"],
        "settings": _map({"type": "object"}),
        **dict.fromkeys(("turnsKept", "turnsDropped"), _whole()),
    }
)

SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "neurarch-bench result file",
    **_object(
        {
            "formatVersion": {"enum": [FORMAT_VERSION]},
            "harnessVersion": _TEXT,
            "generatedAt": _TEXT,
            "submitter": _or_null(_TEXT),
            "split": _SPLIT,
            "rubricVersion": _whole(),
            "generatorVersion": _whole(),
            "promptHash": _TEXT,
            "mode": _object(_MODE, feedback={"enum": list(FEEDBACK_LEVELS)}),
            "models": _map(_TEXT),
            "settings": _map({"type": "object"}),
            "board": _list(_BOARD_ENTRY),
            "rows": _list(_ROW),
            "tasks": _list(_object({"id": _TEXT, "family": _TEXT})),
        },
        conditions=_TEXT,
        prices=_map(_map(_DOLLARS)),
        extends=_list(_STAGE),
        tasksHash=_TEXT,
        promptHashes=_list(_TEXT),
    ),
}

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list, Mapped),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "null": (type(None),),
}


def first_violation(value: Any, schema: Schema, place: str) -> str | None:
    """Describe the first way in which a value breaks a schema, or return None."""
    if "enum" in schema:
        if value in schema["enum"]:
            return None
        return f"{place} is {quote(value)} but must be {join(map(quote, schema['enum']), 'or')}"
    names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if not any(type(value) in _TYPES[name] for name in names):
        return f"{place} is {quote(value)} but must be of type {join(names, 'or')}"
    if isinstance(value, dict):
        if missing := [key for key in schema.get("required", ()) if key not in value]:
            return f"{place or 'the file'} has no {join(missing, 'or')}"
        for key, item in value.items():
            inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            if inner is False:
                return f"{place} has the unknown key {quote(key)}"
            inner_place = f"{place}.{key[:60]}".lstrip(".")
            violation = first_violation(item, inner, inner_place) if inner else None
            if violation:
                return violation
    elif isinstance(value, (list, Mapped)):
        if not schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value)):
            return f"{place} has the wrong number of entries"
        for index, item in enumerate(value):
            if violation := first_violation(item, schema["items"], f"{place}[{index}]"):
                return violation
    elif value is not None and "minimum" in schema:
        low, high = schema["minimum"], schema["maximum"]
        if not low <= value <= high:
            return f"{place} is {quote(value)} but must be from {low} to {high}"
    return None
