"""The dilated separable convolution: a dilated depthwise 3x3, then a 1x1 with BatchNorm already folded into it."""

from __future__ import annotations

from types import ModuleType

from torch import Tensor
from torch.nn import functional as F

from lssdet_edge.ops.activation import ACTIVATIONS, check_activation
from lssdet_edge.ops.dispatch import array, differentiate_reference, empty_map, register, stream

MAX_DILATION = 1024


def reference(x: Tensor, depthwise: Tensor, weight: Tensor, bias: Tensor, dilation: int, activation: str) -> Tensor:
    spread = F.conv2d(x, depthwise, padding=dilation, dilation=dilation, groups=x.shape[1])
    return ACTIVATIONS[activation](F.conv2d(spread, weight, bias))


def allocate(x: Tensor, depthwise: Tensor, weight: Tensor, bias: Tensor, dilation: int, activation: str) -> Tensor:
    check_activation(activation)
    if x.ndim != 4 or depthwise.shape != (x.shape[1], 1, 3, 3) or weight.shape[1:] != (x.shape[1], 1, 1):
        shapes = ", ".join(str(tuple(each.shape)) for each in (x, depthwise, weight))
        raise ValueError(f"dsconv needs shapes (B, C, H, W), (C, 1, 3, 3) and (K, C, 1, 1), not {shapes}")
    if not 1 <= dilation <= MAX_DILATION:
        raise ValueError(f"the dilation must be from 1 to {MAX_DILATION}, not {dilation}")
    return empty_map(x, x.shape[0], weight.shape[0], *x.shape[2:])


def fused(
    kernels: ModuleType,
    out: Tensor,
    x: Tensor,
    depthwise: Tensor,
    weight: Tensor,
    bias: Tensor,
    dilation: int,
    activation: str,
) -> Tensor:
    arrays = map(array, (x, depthwise.squeeze(1), weight.flatten(1), bias, out))
    kernels.dsconv(*arrays, dilation, getattr(kernels.Activation, activation), stream(x))
    return out


dsconv = register("dsconv", reference, fused, allocate)
differentiate_reference(dsconv)
