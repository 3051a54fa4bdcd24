"""The layer that each torch.nn module is."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from ...common.errors import Unsupported
from ...layers import KINDS, kind_named

Spec = tuple[str, dict[str, Any]]  # a layer type and its parameters

_RENAMED = {
    "Dropout1d": "dropout",
    "Dropout2d": "dropout",
    "Dropout3d": "dropout",
    "SyncBatchNorm": "batchNorm",
}
# These modules keep their settings as attributes, named as our parameters are.
_PLAIN = (
    *(f"{stem}{n}d" for stem in ("Conv", "MaxPool", "AvgPool", "BatchNorm") for n in (1, 2, 3)),
    *(f"{s}{n}d" for s in ("ConvTranspose", "AdaptiveAvgPool", "AdaptiveMaxPool") for n in (1, 2)),
    *("Linear", "Embedding", "EmbeddingBag", "LSTM", "GRU", "RNN", "Upsample", "PixelShuffle"),
    *("LayerNorm", "RMSNorm", "GroupNorm", "Dropout", "Identity", "Flatten"),
    *("ReLU", "LeakyReLU", "SiLU", "ReLU6", "ELU", "SELU", "GELU", "Mish", "Softplus", "Hardswish"),
    *("Hardsigmoid", "Tanh", "Sigmoid", "PReLU", "Softmax", "LogSoftmax", "GLU"),
)


def _plain(type_name: str, module: Any) -> Spec:
    kind = kind_named(type_name)
    assert kind is not None
    params = {}
    for key, item in kind.fields.items():
        value = getattr(module, item.attribute, None)
        if key == "bias":
            value = value is not None
        if value is not None:
            params[key] = list(value) if isinstance(value, tuple) else value
    if isinstance(module, nn.RNNBase):
        _require_batch_first(module)
    return kind.type_name, params


def _require_batch_first(module: Any) -> None:
    if not module.batch_first:
        raise Unsupported("without batch_first=True")


def _attention(module: Any) -> Spec:
    _require_batch_first(module)
    sizes = {"embedDim": module.embed_dim, "numHeads": module.num_heads}
    return "multiHeadAttention", {**sizes, "bias": module.in_proj_bias is not None}


def _encoder_layer(module: Any) -> Spec:
    _, sizes = _attention(module.self_attn)
    del sizes["bias"]
    return "transformerBlock", {**sizes, "ffDim": module.linear1.out_features}


def _encoder(module: Any) -> Spec:
    type_name, params = _encoder_layer(module.layers[0])
    return type_name, {**params, "numLayers": len(module.layers)}


_SPECIAL: dict[Any, Callable[[Any], Spec]] = {
    nn.MultiheadAttention: _attention,
    nn.TransformerEncoderLayer: _encoder_layer,
    nn.TransformerEncoder: _encoder,
}
_TYPE_OF = {getattr(nn, name): _RENAMED.get(name, name) for name in (*_PLAIN, *_RENAMED)}


def known_base(module: Any) -> Any:
    """Return the class whose `forward` the module runs, if that class is modelled."""
    base: Any = next((c for c in type(module).__mro__ if c in _TYPE_OF or c in _SPECIAL), None)
    return base if base and type(module).forward is base.forward else None


def describe(module: Any, inputs: int) -> Spec:
    """Return a module's layer type and parameters. It is given `inputs` different tensors."""
    base = known_base(module)
    if base is None:
        raise Unsupported("")
    if base not in _SPECIAL:
        return _plain(_TYPE_OF[base], module)
    type_name, params = _SPECIAL[base](module)
    if base is nn.MultiheadAttention and inputs == 2:
        shared = {key: params[key] for key in KINDS["crossAttention"].fields if key in params}
        return "crossAttention", {**shared, "kvDim": module.kdim}
    return type_name, params


# These arguments change no value, or `describe` reads them in a way of its own.
_NO_DIFFERENCE = ("inplace", "batch_first", "bias", "device", "dtype", "sparse", "return_indices")
_RECURRENT_DEFAULTS = {"nonlinearity": "tanh", "dropout": 0.0}  # its signature does not give them


def differences(module: Any, type_name: str) -> Iterator[str]:
    """Yield each setting that is not PyTorch's default, and that the layer does not carry."""
    base = known_base(module)
    if base is nn.TransformerEncoder:
        first = _encoder_layer(module.layers[0])
        if any(_encoder_layer(layer) != first for layer in module.layers):
            yield "its layers differ, and all have become the first"
        for layer in module.layers:
            yield from differences(layer, type_name)
        return
    if base.__name__.startswith("Dropout") and base is not nn.Dropout:
        yield "it drops single values, not channels"
    carried = {item.attribute for item in KINDS[type_name].fields.values()}
    defaults = {name: p.default for name, p in inspect.signature(base).parameters.items()}
    settings = vars(module) | module._modules
    if base is nn.TransformerEncoderLayer:
        settings |= {"layer_norm_eps": module.norm1.eps, "dropout": module.dropout.p}
    if isinstance(module, nn.RNNBase):
        defaults |= _RECURRENT_DEFAULTS
    for name, usual in defaults.items():
        value = settings.get(name, usual)
        is_known = name in carried or name in _NO_DIFFERENCE or usual is inspect.Parameter.empty
        is_size = base is nn.MultiheadAttention and name in ("kdim", "vdim")
        is_switched_off = usual is None and value is False
        if not (is_known or is_size) and value != usual and not is_switched_off:
            yield f"{name}={getattr(value, '__name__', value)} is left out"
    if any(not weight.requires_grad for weight in module.parameters()):
        yield "its frozen weights have become trainable"
