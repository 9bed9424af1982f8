"""A ShuffleNetV2 stage with its shuffles folded into the order of its weights.

A channel that a unit writes is only moved about until one later unit reads it, or the stage ends. So each unit
writes its channels sorted by reader, and each reader joins its runs of channels with one concatenation.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lssdet_edge.export.fold import padded, pick, reorder
from lssdet_edge.models.shufflenet import Branch, Stage

Channel = tuple[int, int]  # its writer and its index there. Writer 0 is the side path, 1 the down-sampling branch.


class UnshuffledStage(nn.Module):
    """Takes over the layers of `stage`. It reads channels in the order `inputs`, and writes them in `outputs`."""

    def __init__(self, stage: Stage, inputs: Sequence[int]):
        super().__init__()
        branches = [stage.down, *(branch for branch in stage.branches if isinstance(branch, Branch))]
        half = stage.side_project.conv.out_channels
        wanted = _trace(half, len(branches))
        place = {channel: (reader, i) for reader, read in enumerate(wanted) for i, channel in enumerate(read)}

        orders: list[list[int]] = []
        self.runs: list[list[tuple[int, int]]] = []  # for each writer: (reader, channels)
        reads: list[list[int]] = [[] for _ in wanted]
        for writer in range(len(branches) + 1):
            # CSAT treats the halves of a map differently, so each is sorted by itself.
            halves = (range(half // 2), range(half // 2, half))
            places = [entry for part in halves for entry in sorted((*place[writer, i], i) for i in part)]
            for reader, position, _ in places:
                reads[reader].append(position)
            orders.append([index for _, _, index in places])
            runs = itertools.groupby(reader for reader, _, _ in places)
            self.runs.append([(reader, len(list(run))) for reader, run in runs])

        self.side = nn.Sequential(
            reorder(stage.side_depthwise, outputs=inputs), reorder(stage.side_project, inputs, orders[0])
        )
        self.branches = nn.ModuleList(map(_reorder_branch, branches, [inputs, *reads[:-1]], orders[1:]))
        self.outputs = reads[-1]

    def forward(self, x: Tensor) -> Tensor:
        pending: list[list[Tensor]] = [[] for _ in self.branches]
        for writer, (layer, runs) in enumerate(zip([self.side, *self.branches], self.runs, strict=True)):
            written = layer(x if writer < 2 else torch.cat(pending[writer - 2], 1))
            for (reader, _), piece in zip(runs, written.split([size for _, size in runs], 1), strict=True):
                pending[reader].append(piece)
        return torch.cat(pending[-1], 1)


def _trace(half: int, units: int) -> list[list[Channel]]:
    """The channels that each basic unit reads and, last, those of the stage's output."""

    def shuffle(even: list[Channel], writer: int) -> list[Channel]:
        return [channel for index, kept in enumerate(even) for channel in (kept, (writer, index))]

    channels, wanted = shuffle([(0, index) for index in range(half)], 1), []
    for writer in range(2, units + 1):
        wanted.append(channels[half:])
        channels = shuffle(channels[:half], writer)
    return [*wanted, channels]


def _reorder_branch(branch: Branch, inputs: Sequence[int], outputs: Sequence[int]) -> Branch:
    width = branch.project.conv.out_channels
    inner = padded(range(width))
    reorder(branch.expand, inputs, inner)
    reorder(branch.depthwise, outputs=inner)
    reorder(branch.project, inner, outputs)
    if (csat := branch.attention) is not None:
        middle = width // 2
        halves = [outputs[:middle], [index - middle for index in outputs[middle:]]]
        for name, axis in (("squeeze_weight", 1), ("expand_weight", 0), ("expand_bias", 0)):
            parts = [pick(part, axis, order) for part, order in zip(getattr(csat, name), halves, strict=True)]
            setattr(csat, name, nn.Parameter(torch.stack(parts).detach()))
    return branch
