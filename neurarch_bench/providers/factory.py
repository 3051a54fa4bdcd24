"""From `name[:model]` and the environment to a provider, with every mistake caught up front."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from ..common.errors import BenchError
from .base import Provider, Settings
from .prices import Price, list_price
from .secrets import keep_secret, read_key
from .vendors import AGENT_SECONDS, CALL_SECONDS, DEFAULT_MAX_TOKENS, SILENT_SECONDS, VENDORS


class Access(NamedTuple):
    """How a contender is reached and paid for, where that is not its vendor's usual way."""

    silence: float = SILENT_SECONDS
    stream: bool = True
    key_variable: str | None = None
    key_header: str | None = None
    headers: Mapping[str, str] = {}
    prices: Mapping[str, Price] = {}  # the user's own, by label or model


_USUAL = Access()


def make_provider(
    spec: str,
    settings: Settings,
    timeout: float | None,
    base_url: str | None,
    need_key: bool = True,
    access: Access = _USUAL,
) -> Provider:
    """Return the provider that `name[:model]` stands for, or raise a BenchError."""
    name, _, model = spec.partition(":")
    if name == "cmd":
        from .command import CommandProvider

        agent = CommandProvider(model, timeout or AGENT_SECONDS)
        agent.settings = agent.settings._replace(label=settings.label)
        return agent

    from .anthropic import must_be_asked_to_think, takes_temperature
    from .api import ApiProvider
    from .endpoint import Endpoint
    from .transport import Timeouts

    vendor = VENDORS[name]
    limit_was_asked = settings.max_tokens is not None
    model = model or os.environ.get(f"{vendor.prefix}_MODEL", "").strip() or vendor.model or ""
    if not model:
        raise BenchError(f"{name} needs a model: write {name}:MODEL, or set {vendor.prefix}_MODEL")
    variable = access.key_variable or f"{vendor.prefix}_API_KEY"
    key = read_key(variable)
    if not key and need_key and (name != "local" or access.key_variable):
        raise BenchError(f"{name} needs a key: set {variable}")
    if name == "claude" and settings.temperature is not None and not takes_temperature(model):
        raise BenchError(f"{model} rejects any temperature; run it without --temperature")
    # A local model's context may be smaller than the default limit.
    if settings.max_tokens is None and name != "local":
        settings = settings._replace(max_tokens=DEFAULT_MAX_TOKENS)

    if name == "claude" and must_be_asked_to_think(model):
        settings = settings._replace(thinking=True)
    for value in access.headers.values():
        keep_secret(value)

    seconds = timeout or CALL_SECONDS
    timeouts = Timeouts(seconds, access.silence if access.stream else seconds)
    url, query = _address(name, base_url)
    endpoint = Endpoint(url, key, timeouts, access.stream, query, access.key_header, access.headers)
    price_keys = (settings.label or "", spec, f"{name}:{model}", model)
    user_prices = map(access.prices.get, price_keys)
    price = next(filter(None, user_prices), None) or list_price(name, model)
    provider = ApiProvider(name, model, endpoint, settings, price)
    provider.limit_was_asked = limit_was_asked
    return provider


def _address(name: str, given: str | None) -> tuple[str, str]:
    """Return the base URL and its query."""
    vendor = VENDORS[name]
    source = f"{vendor.prefix}_BASE_URL"
    url = os.environ.get(source, "").strip() or vendor.base_url or ""
    if given or not url:
        source = "--base-url"
        url = given or ""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The address is not echoed, since it may hold the very secret that is refused below.
    if not usable or not (url.isascii() and url.isprintable()) or " " in url:
        raise BenchError(f"{name} needs {source} to be an address such as http://localhost:8000/v1")
    harmless = re.fullmatch(r"(api-version=[\w.-]+)?", parts.query)
    if parts.username is not None or parts.fragment or not harmless:
        allowed = "no password or query but api-version"
        raise BenchError(f"{source} may hold {allowed}; use {vendor.prefix}_API_KEY")
    url = url.partition("?")[0].rstrip("/")
    if name == "local" and not parts.path.strip("/"):
        url += "/v1"
    return url, parts.query
