"""The precision that a config's `quantization_config` gives its weights."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

_BY_NAME = (  # the first that the method's name has
    ("fp4|nf4", "fp4"),
    ("int4|w4a", "int4"),
    ("fp8", "fp8"),
    ("int8|w8a|eetq", "int8"),
)
_MANY = 8  # fewer are the first or last layers alone
_ATTENTION_NAME = re.compile(r"(self_attn|attention)[.*\\]*(q_proj|o_proj)?[.*$]*$")
_EXCLUSIONS = ("modules_to_not_convert", "ignore", "exclude_modules", "llm_int8_skip_modules")


class Quantization(NamedTuple):
    """A checkpoint stores its weights in this precision."""

    weights: str
    experts_only: bool  # the other weights keep 16 bits


def read_quantization(raw: dict[str, Any], notes: list[str]) -> Quantization | None:
    """Return the config's precision, or None. Add a note if it has no single one."""
    settings = raw.get("quantization_config")
    if settings is None:
        return None
    weights = _precision(settings) if isinstance(settings, dict) else None
    if weights is None:
        notes.append("quantization_config gives no one precision; choose it with --weights")
        return None
    experts_only = settings.get("quant_method") == "mxfp4" or _spares_attention(settings)
    return Quantization(weights, experts_only)


def _spares_attention(settings: dict[str, Any]) -> bool:
    """Say whether the language model's attention is excluded, by a pattern or layer by layer."""
    spared = []
    for key in _EXCLUSIONS:
        entries = settings.get(key)
        if not isinstance(entries, list):
            continue
        for name in map(str, entries):
            if _ATTENTION_NAME.search(name[-60:]) and not re.search("vis|audio|mtp", name):
                spared.append(name)
    return len(spared) >= _MANY or any(not re.search(r"\.\d", name) for name in spared)


def _precision(settings: dict[str, Any]) -> str | None:
    if settings.get("load_in_4bit"):
        return "fp4"
    if settings.get("load_in_8bit"):
        return "int8"
    named = f"{settings.get('quant_method')} {settings.get('quant_algo')}".lower()
    for pattern, precision in _BY_NAME:
        if re.search(pattern, named):
            return precision
    groups = settings.get("config_groups")
    found = set()
    if isinstance(groups, dict):
        for group in groups.values():
            if isinstance(group, dict) and isinstance(group.get("weights"), dict):
                scheme = group["weights"]
                prefix = "fp" if scheme.get("type") == "float" else "int"
                found.add(f"{prefix}{scheme.get('num_bits')}")
    found = found or {f"int{settings.get('bits', settings.get('w_bit'))}"}
    return found.pop() if len(found) == 1 and found <= {name for _, name in _BY_NAME} else None
