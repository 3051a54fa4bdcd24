"""The model APIs, as data."""

from __future__ import annotations

from typing import NamedTuple

DEFAULT_MAX_TOKENS = 64_000
# Some servers send nothing while a model reasons, and 128,000 tokens can take an hour.
CALL_SECONDS, SILENT_SECONDS = 7200, 1800
AGENT_SECONDS = 600


class Vendor(NamedTuple):
    """One vendor's wire format, default address and default model."""

    prefix: str  # of its environment variables: _API_KEY, _MODEL and _BASE_URL
    wire: str
    base_url: str | None
    model: str | None
    limit_field: str = "max_tokens"
    batches: bool = False  # these vendors also charge for writing the cache


VENDORS = {
    "claude": Vendor(
        "ANTHROPIC", "anthropic", "https://api.anthropic.com", "claude-opus-5-6", batches=True
    ),
    "gemini": Vendor(
        "GEMINI", "gemini", "https://generativelanguage.googleapis.com", "gemini-4-hydrogen"
    ),
    "openai": Vendor(
        "OPENAI", "chat", "https://api.openai.com/v1", "gpt-6.2-sol", "max_completion_tokens", True
    ),
    "grok": Vendor("XAI", "chat", "https://api.x.ai/v1", "grok-4.6"),
    "groq": Vendor(
        "GROQ",
        "chat",
        "https://api.groq.com/openai/v1",
        "openai/gpt-oss-20b",
        "max_completion_tokens",
    ),
    "deepseek": Vendor("DEEPSEEK", "chat", "https://api.deepseek.com", "deepseek-flash"),
    "openrouter": Vendor(
        "OPENROUTER", "chat", "https://openrouter.ai/api/v1", None, "max_completion_tokens"
    ),
    "local": Vendor("LOCAL", "chat", None, None),
}
PROVIDER_NAMES = (*VENDORS, "cmd")
