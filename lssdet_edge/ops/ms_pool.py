"""MS-pooling, equations 3-7 of the DS-CNN paper, and its gradient.

It halves a map by cubic convolution with a = -1, sampled midway between pixels, with replicated edges.
An odd side is rounded down, as by max-pooling.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lssdet_edge.ops.dispatch import array, empty_map, register, stream


def _weight(x: Tensor) -> Tensor:
    """Equation 3 at 1.5, 0.5, 0.5 and 1.5 is (-1, 5, 5, -1) / 8. It is computed, as a CUDA graph cannot upload it."""
    taps = 1 - 0.75 * (torch.arange(4, dtype=x.dtype, device=x.device) - 1.5).abs()
    return taps[:, None] * taps * x.new_ones(x.shape[1], 1, 1, 1)


def reference(x: Tensor) -> Tensor:
    return F.conv2d(F.pad(x, (1, 1, 1, 1), mode="replicate"), _weight(x), stride=2, groups=x.shape[1])


def allocate(x: Tensor) -> Tensor:
    if x.ndim != 4 or x.shape[2] < 2 or x.shape[3] < 2 or not x.is_floating_point():
        raise ValueError(f"ms_pool needs an NCHW map of floats, 2 x 2 or more, not {x.dtype} of {tuple(x.shape)}")
    return empty_map(x, x.shape[0], x.shape[1], x.shape[2] // 2, x.shape[3] // 2)


def fused(kernels: ModuleType, out: Tensor, x: Tensor) -> Tensor:
    kernels.ms_pool(array(x), array(out), stream(x))
    return out


def backward_reference(gradient: Tensor, height: int, width: int) -> Tensor:
    padded = F.conv_transpose2d(
        gradient, _weight(gradient), stride=2, output_padding=(height % 2, width % 2), groups=gradient.shape[1]
    )
    # What fell on the replicated border belongs to the edge that it copied.
    for axis in (2, 3):
        padded.select(axis, 1).add_(padded.select(axis, 0))
        padded.select(axis, -2).add_(padded.select(axis, -1))
    return padded[:, :, 1:-1, 1:-1]


def backward_allocate(gradient: Tensor, height: int, width: int) -> Tensor:
    if gradient.shape[2:] != (height // 2, width // 2):
        raise ValueError(f"{tuple(gradient.shape)} is not the shape of a pooled {height} x {width} map")
    return empty_map(gradient, gradient.shape[0], gradient.shape[1], height, width)


def backward_fused(kernels: ModuleType, out: Tensor, gradient: Tensor, height: int, width: int) -> Tensor:
    kernels.ms_pool_backward(array(gradient), array(out), stream(gradient))
    return out


def _remember(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    ctx.size = inputs[0].shape[2:]


def _over_swarm(info: Any, axes: tuple[int], x: Tensor) -> tuple[Tensor, int]:
    return ms_pool(x.movedim(axes[0], 0).flatten(0, 1)).unflatten(0, (info.batch_size, -1)), 0


ms_pool = register("ms_pool", reference, fused, allocate)
ms_pool_backward = register("ms_pool_backward", backward_reference, backward_fused, backward_allocate)

# Both are linear, and each is the other's transpose.
torch.library.register_autograd(
    ms_pool, lambda ctx, gradient: ms_pool_backward(gradient, *ctx.size), setup_context=_remember
)
torch.library.register_autograd(ms_pool_backward, lambda _, gradient: (ms_pool(gradient), None, None))
torch.library.register_vmap(ms_pool, _over_swarm)
