"""What differs between training a detector, its refiner and a segmenter."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lssdet_edge.datasets import Sample
from lssdet_edge.evaluation.scoring import score
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.models.base import DetectionNetwork, SegmentationNetwork
from lssdet_edge.train.batches import Batches
from lssdet_edge.train.loss import detection_loss
from lssdet_edge.train.mask_batches import MaskBatches
from lssdet_edge.train.recipe import Recipe
from lssdet_edge.train.refining import Views, mean_iou, refining_loss

NATIVE_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # then it takes a third off a detector's step


@dataclass(frozen=True)
class Task:
    """How one kind of network is trained and judged."""

    batches: Callable[[Sequence[Sample], Recipe], torch.utils.data.Dataset[tuple[Tensor, Tensor]]]
    loss: Callable[[Any, Tensor, Tensor], dict[str, Tensor]]  # the parts, which are added up
    validate: Callable[[Any, Sequence[Sample], int, int | None], Mapping[str, float | None]]  # like `scoring.score`
    figures: tuple[str, ...]  # of validation
    deciding: tuple[str, ...]  # those of them whose sum chooses the best network
    # The defaults of a run from scratch.
    steps: int
    batch: int
    lr: float
    tile: int

    def merit(self, figures: Mapping[str, float]) -> float:
        """How good a row of a run's history is. One with no validation has 0."""
        return sum(figures.get(name, 0) for name in self.deciding)


def _box_loss(network: DetectionNetwork, tiles: Tensor, targets: Tensor) -> dict[str, Tensor]:
    with torch.autocast("cpu", enabled=tiles.is_cpu and NATIVE_BFLOAT16):
        boxes, scores = network(tiles)
    parts = detection_loss(boxes, scores, *network.cells(tiles.shape[-1], tiles.device), targets)
    return dict(zip(("score loss", "box loss"), parts, strict=True))


def _mask_loss(network: SegmentationNetwork, tiles: Tensor, masks: Tensor) -> dict[str, Tensor]:
    """Targets are about 1% of the pixels. Cross-entropy alone would settle for missing the faint ones."""
    logits = network.logits(tiles)
    scores = logits.sigmoid()
    return {
        "pixel loss": 5 * F.binary_cross_entropy_with_logits(logits, masks),
        "Dice loss": 1 - (2 * (scores * masks).sum() + 1) / (scores.sum() + masks.sum() + 1),
    }


def _box_batches(samples: Sequence[Sample], recipe: Recipe) -> Batches:
    return Batches(samples, recipe.batch, recipe.seed, recipe.steps, recipe.tile)


def _mask_batches(samples: Sequence[Sample], recipe: Recipe) -> MaskBatches:
    return MaskBatches(samples, recipe.batch, recipe.seed, recipe.tile)


def _figures(network: Any, samples: Sequence[Sample], tile: int, min_area: int | None) -> Mapping[str, float | None]:
    scored = score(on_arrays(network), samples, tile, min_area)
    # A detector's scores are not calibrated yet, so no fixed threshold would be fair to it.
    return scored.summary(scored.best_threshold() if min_area is None else 0.5)


TASKS = {
    "detect": Task(
        _box_batches, _box_loss, _figures, ("AP", "F1", "AP50"), ("AP", "F1"), steps=40_000, batch=16, lr=4e-3, tile=608
    ),
    "segment": Task(
        _mask_batches,
        _mask_loss,
        _figures,
        ("Dice", "Jaccard", "SE"),
        ("Dice",),
        steps=8000,
        batch=8,
        lr=6e-3,
        tile=256,
    ),
}
TASKS["refine"] = replace(
    TASKS["detect"],
    batches=lambda samples, recipe: Views(_box_batches(samples, recipe)),
    loss=refining_loss,
    validate=lambda network, samples, *_: {"IoU": mean_iou(network, samples)},
    figures=("IoU",),
    deciding=("IoU",),
)
