"""What a server's error means: wait and retry, give up on this call, or stop the contender."""

from __future__ import annotations

import json
import math
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ..common.text import clip
from .base import REFUSAL, Fatal, ProviderError, Reply, Transient
from .wire import dig, listed, text_at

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
    "permission_error": 403,
    "billing_error": 402,
    "not_found_error": 404,
}
_FILTER_CODES = (
    *("invalid_prompt", "content_policy_violation", "content_filter", "bio_policy"),
    *("cyber_policy", "misalignment_policy_violation"),
)
# These are OpenRouter's, Anthropic's and xAI's words, in turn.
_FILTERED = re.compile(
    r"input was flagged|requires moderation|flagged_input|content filtering policy|"
    r"violates usage guidelines|SAFETY_CHECK_TYPE",
    re.I,
)
_MODELS_FAULTS = ("tool_use_failed", "output_parse_failed")  # Groq could not parse what it wrote


def as_models_doing(status: int, body: Any) -> Reply | None:
    """Return the reply that an error stands for, if it is a filter's or the model's own."""
    code = text_at(body, "error", "code")
    if code in _FILTER_CODES:
        return Reply("", REFUSAL, category=code)
    if code in _MODELS_FAULTS:
        return Reply("")
    detail = json.dumps(dig(body, "error"))
    if _status(status, body) in (400, 403) and _FILTERED.search(detail):
        check = re.search(r"SAFETY_CHECK_TYPE_(\w{1,40})", detail)
        return Reply("", REFUSAL, category=check[1].lower() if check else "content_filter")
    return None


def is_overflow(error: ProviderError) -> bool:
    """Say whether the error means that the conversation is too long for the model."""
    return error.status in (400, 413, 422) and bool(_OVERFLOW.search(str(error)))


def _status(sent: int, body: Any) -> int:
    """Return the HTTP status, or the one that the body's error stands for if 200 was sent."""
    if sent != 200:
        return sent
    code = str(dig(body, "error", "code"))  # the failure came after the headers had gone
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    if code == "context_length_exceeded":
        return 400
    return _STATUS_OF_TYPE.get(str(dig(body, "error", "type")), 500)


def classify(sent: int, headers: dict[str, str], body: Any, prefix: str) -> ProviderError:
    """Return the error that a response means: Transient, Fatal, or of this call alone.

    `body` is the answer's JSON, or its text; `prefix` starts the vendor's variables.
    """
    status = _status(sent, body)
    detail = dig(body, "error", "message") or dig(body, "error") or dig(body, "detail") or body
    one_line = " ".join(str(detail).split())
    message = f"HTTP {status}: {clip(one_line, limit=300)}"
    body_text = body if isinstance(body, str) else json.dumps(body)
    if 300 <= status < 400:
        advice = f"redirects are not followed; set {prefix}_BASE_URL to the final address"
    elif status == 402 or (status < 500 and _SPENT.search(body_text)):
        advice = "the quota or credit is spent; add some, or wait for it to renew"
    elif status in (401, 403) or (status == 400 and _BAD_KEY.search(body_text)):
        advice = f"check {prefix}_API_KEY, and that it may use this model"
    elif status == 404 or (status == 400 and _NO_MODEL.search(body_text)):
        advice = "check the model's name (write it as provider:model) and the base URL"
    elif status == 407:
        advice = "check the proxy's credentials"
    else:
        should_retry = headers.get("x-should-retry")
        retryable = status >= 500 or status in (408, 409, 429, 498)
        if should_retry == "true" or (should_retry != "false" and retryable):
            return Transient(message, status, _delay(headers, body))
        if status == 413:  # Groq counts the limit towards a request's size
            message += " (try a lower --max-tokens)"
        return ProviderError(message, status)
    return Fatal(f"{message} ({advice})", status)


def _delay(headers: dict[str, str], body: Any) -> float | None:
    """Return the seconds that the server asks us to wait, if it names any."""
    after = headers.get("retry-after", "")
    candidates = [(headers.get("retry-after-ms", ""), 1e-3), (after, 1.0)]
    for detail in listed(dig(body, "error", "details")):
        candidates.append((str(dig(detail, "retryDelay")).removesuffix("s"), 1.0))
    for text, unit in candidates:
        try:
            seconds = float(text) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        date = parsedate_tz(after)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError, IndexError):
        return None
