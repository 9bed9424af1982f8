"""What the detectors share: uint8 tiles in, decoded boxes and scores out."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

TILE_MULTIPLE = 32


class DetectionNetwork(nn.Module):
    """Maps square grey tiles, uint8 (B, 1, T, T), to `boxes` (B, 4, N) and `scores` (B, classes, N).

    Boxes are x1, y1, x2, y2 in tile pixels. The N cells run over the strides, then rows, then columns.
    """

    strides: tuple[int, ...]

    def levels(self, image: Tensor) -> list[Tensor]:
        """One map a stride, from an image in 0..1: centre offset (2), log size (2), then what `score` reads."""
        raise NotImplementedError

    def score(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def cells(self, tile: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The centre (2, N) and the stride (N,) of every cell."""
        centres, strides = [], []
        for stride in self.strides:
            along = (torch.arange(tile // stride, device=device) + 0.5) * stride
            centres.append(torch.stack(torch.meshgrid(along, along, indexing="xy")).flatten(1))
            strides.append(torch.full_like(centres[-1][0], stride))
        return torch.cat(centres, 1), torch.cat(strides)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        image = tiles.to(next(self.parameters()).dtype) * (1 / 255)
        # Half precision has steps of 0.5 px beyond 512, so decoding is always float32.
        raw = torch.cat([level.flatten(2) for level in self.levels(image)], 2).float()
        centres, strides = self.cells(tiles.shape[-1], tiles.device)
        middle = centres + raw[:, :2] * strides
        reach = raw[:, 2:4].clamp(max=6.0).exp() * strides
        return torch.cat([middle - reach, middle + reach], 1), self.score(raw[:, 4:])


class Predictor(nn.Conv2d):
    """A last 1x1. It starts at boxes two cells wide, and at the probability `prior` for its `scores` channels."""

    def __init__(self, cin: int, boxes: int, scores: int, prior: float = 0.01):
        super().__init__(cin, boxes + scores, 1)
        assert self.bias is not None
        nn.init.normal_(self.weight, std=0.01)
        nn.init.zeros_(self.bias)
        nn.init.constant_(self.bias[boxes:], math.log(prior / (1 - prior)))
