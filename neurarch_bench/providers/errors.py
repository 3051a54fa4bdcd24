"""What a server's error means: wait and retry, give up on this call, or stop the contender."""

from __future__ import annotations

import json
import math
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ..common.text import clip
from .base import Fatal, ProviderError, Transient
from .transport import Response
from .wire import dig, listed

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_spend_limit_(exceeded|reached)|"
    r"usage_limit_exceeded|\"quotaId\": \"[^\"]*PerDay|limit: 0\b|credit balance is too low|"
    r"reached your specified (workspace )?API usage limits"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|invalid_api_key|API key not valid|Incorrect API key", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|model not (found|exist)|not a valid model|"
    r"model\b.{0,80}\b(does not exist|not found)",
    re.I,
)
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|maximum prompt length|"
    r"input token count|reduce the length of the messages",
    re.I,
)
_STATUS_OF_TYPE = {
    "rate_limit_error": 429,
    "authentication_error": 401,
    "invalid_request_error": 400,
}


def is_moderation(response: Response, body: Any) -> bool:
    """OpenRouter answers 403 to one flagged prompt, as well as to a bad key."""
    about = json.dumps(dig(body, "error"))
    return _status(response, body) == 403 and bool(re.search("flagged|moderation", about, re.I))


def is_overflow(error: ProviderError) -> bool:
    return error.status in (400, 413, 422) and bool(_OVERFLOW.search(str(error)))


def _status(response: Response, body: Any) -> int:
    if response.status != 200:
        return response.status
    code = str(dig(body, "error", "code"))  # the failure came after the headers had gone
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return _STATUS_OF_TYPE.get(str(dig(body, "error", "type")), 500)


def classify(response: Response, body: Any, prefix: str) -> ProviderError:
    """`body` is the answer's JSON, or its text; `prefix` starts the vendor's variables."""
    status = _status(response, body)
    said = dig(body, "error", "message") or dig(body, "error") or dig(body, "detail") or body
    message = f"HTTP {status}: {clip(' '.join(str(said).split()), 300)}"
    everything = body if isinstance(body, str) else json.dumps(body)
    if 300 <= status < 400:
        advice = f"redirects are not followed; set {prefix}_BASE_URL to the final address"
    elif status == 402 or (status < 500 and _SPENT.search(everything)):
        advice = "the quota or credit is spent; add some, or wait for it to renew"
    elif status in (401, 403) or (status == 400 and _BAD_KEY.search(everything)):
        advice = f"check {prefix}_API_KEY, and that it may use this model"
    elif status == 404 or (status == 400 and _NO_MODEL.search(everything)):
        advice = "check the model's name (write it as provider:model) and the base URL"
    elif status == 407:
        advice = "check the proxy's credentials"
    else:
        told = response.headers.get("x-should-retry")
        if told == "true" or (
            told != "false" and (status >= 500 or status in (408, 409, 429, 498))
        ):
            return Transient(message, status, _delay(response, body))
        return ProviderError(message, status)
    return Fatal(f"{message} ({advice})", status)


def _delay(response: Response, body: Any) -> float | None:
    after = response.headers.get("retry-after", "")
    candidates = [(response.headers.get("retry-after-ms", ""), 1e-3), (after, 1.0)]
    for detail in listed(dig(body, "error", "details")):
        candidates.append((str(dig(detail, "retryDelay")).removesuffix("s"), 1.0))
    for text, unit in candidates:
        try:
            if math.isfinite(seconds := float(text) * unit):
                return max(0.0, seconds)
        except ValueError:
            continue
    try:
        date = parsedate_tz(after)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError, IndexError):
        return None
