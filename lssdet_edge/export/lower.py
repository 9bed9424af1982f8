"""Rewrites a trained network into one that computes the same with less work."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lssdet_edge.export.fold import fixed, padded, reorder
from lssdet_edge.export.unshuffle import UnshuffledStage
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.models.blocks import Conv, Focus, Ghost
from lssdet_edge.models.dscnn import DSCNN
from lssdet_edge.models.edge import LssDetEdge
from lssdet_edge.models.lssdet import CSP, LCSP, WIDTHS, DecoupledHead, LssDet
from lssdet_edge.models.shufflenet import Stage


def fold_norms(trained: TileNetwork) -> TileNetwork:
    network = copy.deepcopy(trained).eval()
    for layer in [module for module in network.modules() if isinstance(module, Conv)]:
        fixed(layer, *layer.folded())
    return network


def lower(trained: TileNetwork, row_focus: bool = True) -> TileNetwork:
    """The CUDA engine has no use for `row_focus`, as it reads patches of pixels as channels by itself."""
    network = fold_norms(trained)
    if row_focus and isinstance(network, LssDetEdge | DSCNN) and isinstance(network.stem, Focus):
        network.stem = RowFocus(network.stem)
    if isinstance(network, LssDet):
        _lower_paper(network)
    return network.requires_grad_(False).eval()


class RowFocus(nn.Module):
    """Focus on a grey image with no data movement.

    In NHWC, `block` neighbouring pixels of a row already are the channels of one pixel. The rows of a patch are
    then covered by a kernel that is `block` times as tall, with a vertical stride of `block`.
    """

    def __init__(self, focus: Focus):
        super().__init__()
        self.block = block = focus.block
        weight, bias = focus.conv.folded()
        # (out, row in patch, column in patch, tap y, tap x) to (out, column in patch, tap y and row, tap x)
        self.conv = fixed(focus.conv, weight.unflatten(1, (block, block)).permute(0, 2, 3, 1, 4).flatten(2, 3), bias)
        self.conv.conv.stride, self.conv.conv.padding = (block, 1), (block, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.conv(
            image.reshape(-1, image.shape[2], image.shape[3] // self.block, self.block).permute(0, 3, 1, 2)
        )


class MergedHead(nn.Module):
    """The two branches of a decoupled head as the two groups of one."""

    def __init__(self, head: nn.Module):
        super().__init__()
        assert isinstance(head, DecoupledHead)
        self.reduce, self.layers = head.reduce, nn.Sequential()
        for box, label in zip(head.box_branch, head.class_branch, strict=True):
            assert isinstance(box, Conv) and isinstance(label, Conv)
            weight, bias = map(torch.cat, zip(box.folded(), label.folded(), strict=True))
            self.layers.append(fixed(box, weight, bias, groups=2 * box.conv.groups))
        assert head.box.bias is not None and head.label.bias is not None
        weight = torch.block_diag(head.box.weight.flatten(1), head.label.weight.flatten(1))
        bias = torch.cat([head.box.bias, head.label.bias])
        self.layers.append(fixed(Conv(1, 1, act="none"), weight[:, :, None, None], bias))

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        return self.layers(torch.cat([x, x], 1))


def _lower_paper(network: LssDet) -> None:
    stem = network.stem.conv if isinstance(network.stem, Focus) else network.stem
    assert isinstance(stem, Conv)
    weight, bias = stem.folded()
    fixed(stem, weight.unflatten(1, (network.planes, -1)).sum(1), bias)
    network.planes = 1

    # INT8 max-pooling takes 32 channels at a time, and is up to nine times slower on fewer.
    orders = [padded(range(len(weight)), 32)]
    reorder(stem, outputs=orders[0])
    for index, stage in enumerate(network.stages):
        assert isinstance(stage, Stage)
        network.stages[index] = unshuffled = UnshuffledStage(stage, orders[-1])
        orders.append(unshuffled.outputs)
    _read_backbone(network.neck.top8, orders[1], WIDTHS[0])
    _read_backbone(network.neck.top16, orders[2], WIDTHS[1])
    reorder(network.neck.reduce32, orders[3])
    network.heads = nn.ModuleList(map(MergedHead, network.heads))


def _read_backbone(block: CSP | LCSP, order: Sequence[int], width: int) -> None:
    """Makes a fusion block read its second input in the order in which the backbone now writes it."""
    if isinstance(block, CSP):
        both = [*range(width), *(width + index for index in order)]
        reorder(block.short, both)
        reorder(block.main, both)
        return
    ghost, (depthwise, pointwise) = block.ghosts[0], block.bypass
    assert isinstance(ghost, Ghost) and isinstance(depthwise, Conv) and isinstance(pointwise, Conv)
    reorder(ghost.primary, order)
    reorder(depthwise, outputs=order)
    reorder(pointwise, order)
