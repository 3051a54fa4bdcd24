"""The language model inside the config of a model that also sees or hears."""

from __future__ import annotations

from typing import Any

_TIE = "tie_word_embeddings"

_WITH_OWN_TEXT_TYPE = (
    *("gemma3", "gemma4", "llama4", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"),
    *("qwen3_5", "qwen3_5_moe", "qwen4", "qwen4_moe"),
)
# These apply where a wrapper's text_config names no type, or its keys are at the top level.
_INNER_TYPES = {
    **{name: f"{name}_text" for name in _WITH_OWN_TEXT_TYPE},
    **dict.fromkeys(("llava", "llava_next", "idefics3"), "llama"),
    **dict.fromkeys(("llava_onevision", "internvl"), "qwen2"),
    "mistral3": "mistral",
    "paligemma": "gemma",
    "kimi_k25": "deepseek_v3",
}
# transformers ties the head by the wrapper's own key, and these are the exceptions.
_TIED_IF_EITHER = (
    *("llava", "llava_onevision", "llava_next_video", "qwen2_vl", "qwen2_5_vl", "glm4v"),
    *("glm4v_moe", "glm_ocr", "paddleocr_vl", "hunyuan_vl", "fast_vlm", "minimax_m3_vl"),
    *("shieldgemma2", "video_llama_3"),
)
_TIED_BY_INNER = ("perception_lm", "vibevoice")
_TIED_BY_DEFAULT = (
    *("gemma3", "gemma3n", "gemma4", "mistral3", "paligemma", "internvl", "kimi_k25"),
    *("aya_vision", "cohere2_vision"),
)


def language_model(raw: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the language model's own config, and any note on how it was found."""
    outer = raw.get("model_type")
    outer = outer.strip().lower() if isinstance(outer, str) else ""
    typed = {"model_type": _INNER_TYPES.get(outer, outer)} if outer else {}
    inner = raw.get("text_config")
    if not isinstance(inner, dict):
        if outer in ("qwen2_vl", "qwen2_5_vl"):
            return raw | typed, ["only the language model is counted"]
        return raw, []
    inner = typed | inner
    if inner.get("model_type") == outer or outer in _WITH_OWN_TEXT_TYPE:
        inner |= typed
    tie = _tie(outer, raw, inner)
    notes = ["only the language model in text_config is counted"]
    if tie.get(_TIE) and _TIE not in raw:
        notes.append(f"{_TIE} is left out, and so is true, as transformers has it for {outer}")
    return inner | tie, notes


def _tie(outer: str, raw: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    if outer in _TIED_BY_INNER or (outer in _TIED_IF_EITHER and inner.get(_TIE)):
        return {}
    if _TIE in raw:
        return {_TIE: raw[_TIE]}
    if outer in _TIED_BY_DEFAULT:
        return {_TIE: True}
    return {_TIE: False} if outer in _INNER_TYPES and outer not in _TIED_IF_EITHER else {}
