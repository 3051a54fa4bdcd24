"""A parameter count from transformers, for a type that has no graph here."""

from __future__ import annotations

import json
import logging
import warnings
from importlib.util import find_spec
from typing import Any

from .config import MAX_LAYERS, type_of
from .wrappers import language_model


def count_with_transformers(raw: dict[str, Any]) -> tuple[int, str] | None:
    """Return the language model's parameters and the version that counted them, if it can.

    Only transformers' own classes are built, with no weights. Code that a config names is not run.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        return None
    import torch
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), torch.device("meta"):
            warnings.simplefilter("ignore")
            decoded = json.loads(json.dumps(raw), object_hook=_as_float)
            return _count(transformers, decoded), transformers.__version__
    except Exception:  # any of its checks may refuse the config, and then so do we
        return None
    finally:
        transformers.logging.set_verbosity(verbosity)


def _as_float(value: dict[str, Any]) -> Any:
    """Decode an infinity, which transformers writes as {"__float__": "Infinity"}."""
    return float(value["__float__"]) if value.keys() == {"__float__"} else value


def _count(transformers: Any, raw: dict[str, Any]) -> int:
    inner = language_model(raw)[0]
    whole = transformers.CONFIG_MAPPING[type_of(raw)].from_dict(raw)
    config = whole.get_text_config() if "text_config" in raw else whole
    if getattr(config, "num_hidden_layers", 0) > MAX_LAYERS or whole.is_encoder_decoder:
        raise ValueError("it is too deep, or is no decoder")
    if "tie_word_embeddings" in inner:
        config.tie_word_embeddings = inner["tie_word_embeddings"]
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        parts = [_as_named(transformers, config, raw)(config)]
    else:
        model = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(whole)](whole)
        parts = [model.get_decoder(), model.get_output_embeddings()]
    return sum({id(p): p.numel() for part in parts for p in part.parameters()}.values())


def _as_named(transformers: Any, config: Any, raw: dict[str, Any]) -> Any:
    """Return the class that the config names, if that is a masked model, or else the causal one."""
    masked = transformers.MODEL_FOR_MASKED_LM_MAPPING.get(type(config), None)
    if masked and masked.__name__ in (raw.get("architectures") or ()):
        return masked
    return transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
