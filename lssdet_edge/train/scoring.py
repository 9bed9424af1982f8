"""Scoring a network that is not in a bundle yet, through the runtime's own tiling and suppression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from lssdet_edge.runtime import tiling
from lssdet_edge.runtime.boxes import Floats
from lssdet_edge.train.labels import Sample
from lssdet_edge.train.metrics import SCORE_FLOOR, Evaluation, evaluate


def on_arrays(network: torch.nn.Module) -> tiling.Network:
    device = next(network.parameters()).device

    @torch.no_grad()
    def run(tiles: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        boxes, scores = network(torch.from_numpy(tiles).to(device))
        return boxes.cpu().numpy(), scores.cpu().numpy()

    return run


def score(network: tiling.Network, samples: Sequence[Sample], tile: int) -> Evaluation:
    return evaluate(samples, lambda sample: tiling.detect(sample.pixels(), network, tile, SCORE_FLOOR))
