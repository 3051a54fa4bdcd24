"""Which request gets which answer."""

from __future__ import annotations

import json
import traceback
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from ..common.errors import BenchError, NoVerdict
from ..common.files import decode, parse_json
from ..common.text import unknown
from ..common.version import VERSION
from . import api
from .api import HttpError
from .episodes import Episodes

HEALTH, GRADE, BATCH = "/health", "/grade", "/grade/batch"
_BODY = "the body"


class Route(NamedTuple):
    """The method that a path takes, and the function that answers it."""

    method: str
    answer: Callable[[Any], Any]  # of the query for a GET, and of the body for a POST


class HttpRequest(NamedTuple):
    """A request that has been read to its end."""

    method: str
    path: str
    query: str
    body: bytes


class Answer(NamedTuple):
    """An HTTP response with a JSON body."""

    status: HTTPStatus
    json: str  # in ASCII
    headers: dict[str, str]


# These keep nothing between requests, so any process can answer them.
GRADING = {GRADE: Route("POST", api.grade), BATCH: Route("POST", api.grade_batch)}


def refusal(error: BenchError) -> Answer:
    """Return the HTTP response for an error."""
    body = json.dumps({"error": str(error)})
    if isinstance(error, HttpError):
        return Answer(error.status, body, error.headers)
    if isinstance(error, NoVerdict):
        return Answer(HTTPStatus.SERVICE_UNAVAILABLE, body, {"Retry-After": "5"})
    return Answer(HTTPStatus.BAD_REQUEST, body, {})


def make_routes(episodes: Episodes) -> dict[str, Route]:
    """Return every route by its path."""

    def health(query: Any) -> api.Json:
        return {"ok": True, "version": VERSION, "openEpisodes": len(episodes)}

    return {
        HEALTH: Route("GET", health),
        "/tasks": Route("GET", api.list_tasks),
        **GRADING,
        "/episode/start": Route("POST", episodes.start),
        "/episode/step": Route("POST", episodes.step),
        "/api/v1/check": Route("POST", api.check),
    }


def answer(routes: dict[str, Route], request: HttpRequest) -> Answer:
    """Return the response to a request. This never raises."""
    method, path, query, body = request
    try:
        route = routes.get(path)
        if route is None:
            raise HttpError(HTTPStatus.NOT_FOUND, unknown("route", path, routes))
        if method == "HEAD":
            method = "GET"
        if method != route.method:
            allow = {"Allow": route.method}
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, f"use {route.method}", allow)
        reads_query = route.method == "GET"
        if query and not reads_query:
            raise BenchError("a POST takes its options in the body, not in the URL")
        given = dict(parse_qsl(query)) if reads_query else parse_json(decode(body, _BODY), _BODY)
        return Answer(HTTPStatus.OK, json.dumps(route.answer(given)), {})
    except BenchError as error:
        return refusal(error)
    except BaseException:  # a bug, or a plugin's exit, should cost one request and no more
        traceback.print_exc()
        return refusal(HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "a bug; see the server's log"))
