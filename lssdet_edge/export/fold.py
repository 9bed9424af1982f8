"""Edits to a layer's weights: folding BatchNorm, and reordering or padding channels."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lssdet_edge.models.blocks import Conv

ZERO = -1  # in a channel order: a padding channel


def padded(order: Sequence[int], multiple: int = 8) -> list[int]:
    return [*order, *[ZERO] * (-len(order) % multiple)]


def pick(tensor: Tensor, axis: int, order: Sequence[int] | None) -> Tensor:
    """The slices of `axis` in the given order, with zeros where the order says ZERO."""
    if order is None:
        return tensor
    extended = torch.cat([tensor, torch.zeros_like(tensor.narrow(axis, 0, 1))], axis)
    return extended.index_select(axis, torch.tensor(order) % extended.shape[axis])


def fixed(layer: Conv, weight: Tensor, bias: Tensor, groups: int | None = None) -> Conv:
    """Makes `layer` a plain convolution with these weights, and no BatchNorm. Depthwise stays depthwise."""
    conv = layer.conv
    conv.groups = groups or (len(weight) if conv.groups > 1 else 1)
    conv.in_channels, conv.out_channels = weight.shape[1] * conv.groups, len(weight)
    conv.weight, conv.bias = nn.Parameter(weight.detach().contiguous()), nn.Parameter(bias.detach())
    layer.norm = None
    return layer


def reorder(layer: Conv, inputs: Sequence[int] | None = None, outputs: Sequence[int] | None = None) -> Conv:
    """Makes `layer` read its input channels, and write its output channels, in these orders."""
    weight, bias = layer.folded()
    return fixed(layer, pick(pick(weight, 1, inputs), 0, outputs), pick(bias, 0, outputs))
