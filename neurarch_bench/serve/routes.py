"""Which request gets which answer."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from ..common.errors import BenchError
from ..common.files import decode, parse_json
from ..common.text import unknown
from ..common.version import VERSION
from . import api
from .episodes import Episodes
from .errors import HttpError

HEALTH = "/health"
_BODY = "the body"


class Route(NamedTuple):
    method: str
    answer: Callable[[Any], Any]  # of the query for a GET, and of the body for a POST


class Answer(NamedTuple):
    status: HTTPStatus
    value: Any
    headers: dict[str, str]

    @classmethod
    def of(cls, error: BenchError) -> Answer:
        if isinstance(error, HttpError):
            return cls(error.status, {"error": str(error)}, error.headers)
        return cls(HTTPStatus.BAD_REQUEST, {"error": str(error)}, {})


def make_routes(episodes: Episodes) -> dict[str, Route]:
    def health(query: Any) -> api.Json:
        return {"ok": True, "version": VERSION, "openEpisodes": len(episodes)}

    return {
        HEALTH: Route("GET", health),
        "/tasks": Route("GET", api.list_tasks),
        "/grade": Route("POST", api.grade),
        "/grade/batch": Route("POST", api.grade_batch),
        "/episode/start": Route("POST", episodes.start),
        "/episode/step": Route("POST", episodes.step),
        "/api/v1/check": Route("POST", api.check),
    }


def answer(routes: dict[str, Route], method: str, path: str, query: str, body: bytes) -> Answer:
    """Never raises."""
    try:
        if (route := routes.get(path)) is None:
            raise HttpError(HTTPStatus.NOT_FOUND, unknown("route", path, routes))
        if ("GET" if method == "HEAD" else method) != route.method:
            allow = {"Allow": route.method}
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, f"use {route.method}", allow)
        if route.method == "GET":
            return Answer(HTTPStatus.OK, route.answer(dict(parse_qsl(query))), {})
        return Answer(HTTPStatus.OK, route.answer(parse_json(decode(body, _BODY), _BODY)), {})
    except BenchError as error:
        return Answer.of(error)
    except Exception:  # a bug of ours should cost one request, not a training run
        traceback.print_exc()
        return Answer(
            HTTPStatus.INTERNAL_SERVER_ERROR, {"error": "a bug; see the server's log"}, {}
        )
