"""What a graph reads, as PyTorch's Jacobian shows it."""

from math import prod

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from neurarch_bench.interop.torch_export import export_source
from support.torch_graphs import define

NOISE = 1e-12  # of rounding, in float64


def _max_pool(x, kernel_size, stride, padding, dilation, ceil_mode, return_indices):
    """A sum over the same windows. asinh keeps zeros, and undoes any fixed sum."""
    axes = x.dim() - 2
    real = getattr(F, f"max_pool{axes}d")(x, kernel_size, stride, padding, dilation, ceil_mode)
    kernel = kernel_size if isinstance(kernel_size, tuple) else (kernel_size,) * axes
    ones = x.new_ones(x.shape[1], 1, *kernel)
    longer = F.pad(x.asinh(), (0, 9) * axes)  # for the last window of ceil_mode
    summed = getattr(F, f"conv{axes}d")(longer, ones, None, stride, padding, dilation, x.shape[1])
    return summed[tuple(map(slice, real.shape))]


_SMOOTH = {
    **dict.fromkeys((F.relu, F.relu6, F.hardswish), lambda x, **_: x.asinh()),
    F.hardsigmoid: lambda x, **_: x.sigmoid(),
    torch.topk: lambda x, count: x.topk(x.shape[-1]),  # an index may pick any allowed token
    torch.Tensor.relu: torch.asinh,
    F.dropout: lambda x, *_, **__: x,
    torch.Tensor.amax: lambda x, *a, **k: x.asinh().mean(*a, **k),
    F.adaptive_max_pool1d: lambda x, size, **_: F.adaptive_avg_pool1d(x.asinh(), size),
    F.adaptive_max_pool2d: lambda x, size, **_: F.adaptive_avg_pool2d(x.asinh(), size),
    **dict.fromkeys((F.max_pool1d, F.max_pool2d, F.max_pool3d), _max_pool),
}


class NothingHidden(TorchFunctionMode):
    """Swaps each ReLU and max for a smooth function, so that chance hides no path."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        return _SMOOTH.get(function, function)(*args, **kwargs or {})


def general_model(report):
    """The export in training mode and float64, with no weight left at 0 or 1."""
    model = define(export_source(report))["Model"]().double().train()
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
    for module in model.modules():
        if isinstance(module, torch.nn.MultiheadAttention):
            module.dropout = 0.0
        # PyTorch's gradient of a batch norm is wrong for some strides, as gradcheck shows.
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.register_forward_pre_hook(lambda _, x: x[0].flatten().view(x[0].shape))
    return model


def jacobian_reads(report, source_axes, target_axes, smooth=True):
    """For a graph of one float input and one output."""
    x = torch.randn(4, *report.input_nodes[0].shape[1:], dtype=torch.float64, requires_grad=True)
    model = general_model(report)
    with NothingHidden() if smooth else torch.enable_grad():
        y = model(x)
    rows = _by_position(y[:1] * torch.randn_like(y[:1]), target_axes).sum(1)
    found = []
    for row in rows:
        (gradient,) = torch.autograd.grad(row, x, retain_graph=True, materialize_grads=True)
        sizes = _by_position(gradient[:1], source_axes).abs().amax(1)
        found.append((sizes > NOISE).nonzero().flatten().tolist())
    return found


def _by_position(tensor, axes):
    moved = tensor.movedim(axes, list(range(len(axes))))
    return moved.reshape(prod(tensor.shape[axis] for axis in axes), -1)
