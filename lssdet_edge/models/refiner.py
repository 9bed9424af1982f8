"""The box refiner: a detector's second look at each target, at a scale of the target's own."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from lssdet_edge.box_rules import TYPICAL_LOG_SIDE, UNIT, VIEW
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.models.blocks import Conv


class Refiner(TileNetwork):
    """Maps `refine.views` to `shifts` (N, 4): how far each box's x1, y1, x2 and y2 should move, in pixels."""

    outputs = ("shifts",)

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Conv(1, 16, 5, 2), Conv(16, 16, 3), Conv(16, 32, 3, 2), Conv(32, 32, 3), Conv(32, 64, 3, 2), Conv(64, 32)
        )
        self.mix = nn.Linear(32 * (VIEW // 8) ** 2, 128)
        self.scale = nn.Linear(2, 128)  # people leave a margin of pixels, whatever the target's size
        self.head = nn.Linear(128, 4)
        for start in self.head.parameters():
            nn.init.zeros_(start)

    def forward(self, views: Tensor, sides: Tensor) -> tuple[Tensor]:
        seen = self.mix(self.body(views.float() * (1 / 255)).flatten(1))
        shares = self.head((seen + self.scale(sides.log() - TYPICAL_LOG_SIDE)).relu())
        return (shares * UNIT * torch.cat([sides, sides], 1),)
