"""`lssdet-edge`: Focus, ghost and CSAT blocks in shapes that CPUs and tensor cores run well.

Every width is a multiple of 16, every activation is a ReLU that folds into INT8 rounding, and maps are
joined by addition, which a convolution's epilogue does for free.
"""

from __future__ import annotations

from torch import Tensor, nn

from lssdet_edge.models.base import DetectionNetwork, Predictor
from lssdet_edge.models.blocks import CSAT, Conv, Focus, Ghost, upsample


class Residual(nn.Module):
    """A 3x3 ghost block, CSAT if asked for, and a 1x1, added to the input."""

    def __init__(self, channels: int, csat: bool = False):
        super().__init__()
        self.ghost = Ghost(channels, channels, kernel=3)
        self.attention = CSAT(channels, reduction=4) if csat else nn.Identity()
        self.project = Conv(channels, channels, act="none")

    def forward(self, x: Tensor) -> Tensor:
        return (self.project(self.attention(self.ghost(x))) + x).relu()


class TopDown(nn.Module):
    """Adds a coarser map to a finer one and mixes them."""

    def __init__(self, coarse: int, fine: int):
        super().__init__()
        self.lateral = Conv(coarse, fine, act="none")
        self.mix = Residual(fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix((upsample(self.lateral(coarse)) + fine).relu())


class LssDetEdge(DetectionNetwork):
    """A block that is left out keeps its number, so that the weights of a fuller network still fit."""

    strides = (8, 16)

    def __init__(self, classes: int = 1, block16: bool = True, block32: bool = True, wide_head: bool = True):
        super().__init__()
        self.stem: nn.Module = Focus(1, 16, block=4)
        self.stage8 = nn.Sequential(Conv(16, 32, 3, 2), Residual(32))
        self.stage16 = nn.Sequential(
            Conv(32, 64, 3, 2), Residual(64) if block16 else nn.Identity(), Residual(64, csat=True)
        )
        self.stage32 = nn.Sequential(
            Conv(64, 128, 3, 2), Residual(128) if block32 else nn.Identity(), Residual(128, csat=True)
        )
        self.neck16 = TopDown(128, 64)
        self.neck8 = TopDown(64, 32)
        self.head8 = nn.Sequential(Conv(32, 32, 3), Predictor(32, 4, classes))
        self.head16 = nn.Sequential(Conv(64, 48, 3 if wide_head else 1), Predictor(48, 4, classes))

    def levels(self, image: Tensor) -> list[Tensor]:
        c8 = self.stage8(self.stem(image))
        c16 = self.stage16(c8)
        p16 = self.neck16(self.stage32(c16), c16)
        return [self.head8(self.neck8(p16, c8)), self.head16(p16)]
