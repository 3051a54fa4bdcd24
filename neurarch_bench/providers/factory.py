"""From `name[:model]` and the environment to a provider, with every mistake caught up front."""

from __future__ import annotations

import os
from urllib.parse import urlsplit

from ..common.errors import BenchError
from .base import Provider, Settings
from .secrets import read_key
from .vendors import DEFAULT_MAX_TOKENS, VENDORS


def make_provider(
    spec: str, settings: Settings, timeout: float, base_url: str | None, need_key: bool = True
) -> Provider:
    name, _, model = spec.partition(":")
    if name == "cmd":
        from .command import CommandProvider

        return CommandProvider(model, timeout)

    from .api import ApiProvider

    vendor = VENDORS[name]
    model = model or os.environ.get(f"{vendor.prefix}_MODEL", "").strip() or vendor.model or ""
    if not model:
        raise BenchError(f"{name} needs a model: write {name}:MODEL, or set {vendor.prefix}_MODEL")
    key = read_key(f"{vendor.prefix}_API_KEY")
    if not key and need_key and name != "local":
        raise BenchError(f"{name} needs a key: set {vendor.prefix}_API_KEY")
    if name == "claude" and settings.temperature is not None:
        raise BenchError(
            "Anthropic's API rejects any temperature; run claude without --temperature"
        )
    if settings.max_tokens is None and name != "local":  # whose context may be smaller than this
        settings = settings._replace(max_tokens=DEFAULT_MAX_TOKENS)
    return ApiProvider(name, model, _base_url(name, base_url), key, settings, timeout)


def _base_url(name: str, flag: str | None) -> str:
    vendor = VENDORS[name]
    source = f"{vendor.prefix}_BASE_URL"
    url = os.environ.get(source, "").strip() or vendor.base_url or ""
    if name == "local" and (flag or not url):
        source, url = "--base-url", flag or ""
    try:
        parts = urlsplit(url := url.rstrip("/"))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The address is not echoed, since it may hold the very secret that is refused below.
    if not usable or not (url.isascii() and url.isprintable()) or " " in url:
        raise BenchError(f"{name} needs {source} to be an address such as http://localhost:8000/v1")
    if parts.username is not None or parts.query or parts.fragment:
        raise BenchError(f"{source} may hold no password or query; use {vendor.prefix}_API_KEY")
    return f"{url}/v1" if name == "local" and not parts.path else url
