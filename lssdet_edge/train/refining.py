"""The refiner learns to put right labels that were jittered, about as a detector errs. It needs no detector."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lssdet_edge.datasets import Sample
from lssdet_edge.errors import InputError
from lssdet_edge.imaging.boxes import Floats, iou
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.postprocess.refine import refine, views
from lssdet_edge.train.batches import Batches
from lssdet_edge.train.loss import overlap
from lssdet_edge.train.sensors import SIDE

VIEWS_A_CROP = 6  # of the batch size
PATCHES = (64, 96, 170, 300)  # px: the last grows to hold a set's usual target
PATCH_SHARES = (0.3, 0.3, 0.3, 0.1)
TARGETS_A_PATCH = 2
JITTERS = 2  # of each target
JITTER_PIXELS = 0.9  # the deviation of an edge is so much,
JITTER_SHARE = 0.05  # and so much of the box's side
CALM_FROM = 0.6  # of the run
PATIENCE = 200  # patches a view


def jittered(xyxy: Floats, rng: np.random.Generator) -> Floats:
    """The boxes with each edge moved at random."""
    deviation = JITTER_PIXELS + JITTER_SHARE * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
    boxes = xyxy + rng.normal(0, deviation * rng.lognormal(0, 0.4, (len(xyxy), 1)))
    return np.hstack([boxes[:, :2], np.maximum(boxes[:, 2:], boxes[:, :2] + 1.5)])


class Views(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """Item `step` is views, and for each its sides, its box and the label's, in a row of ten."""

    def __init__(self, source: Batches):
        self.source = source
        usual_length = np.median(np.concatenate([pool.lengths for pool in source.pools]))
        self.sizes = (*PATCHES[:-1], int(np.clip(usual_length * 1.5, PATCHES[-1], SIDE)))

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.source.seed, step])
        count = VIEWS_A_CROP * self.source.batch
        calm = step >= CALM_FROM * self.source.steps
        seen = []
        rows = []
        for _ in range(PATIENCE * count):
            side = rng.choice(self.sizes, p=PATCH_SHARES)
            patch, targets = self.source.patch(np.array([side, side]), calm, rng)
            truth = np.repeat(rng.permutation(targets[:, :4])[:TARGETS_A_PATCH], JITTERS, 0)
            boxes = jittered(truth, rng)
            pictures, sides = views(patch, boxes)
            seen.append(pictures)
            rows.append(np.hstack([sides, boxes, truth]))
            if sum(map(len, rows)) >= count:
                return torch.from_numpy(np.concatenate(seen)[:count]), torch.from_numpy(np.vstack(rows)[:count]).float()
        raise InputError(f"the labelled boxes lie outside their images, or are far larger than {SIDE} px")


def refining_loss(network: nn.Module, pictures: Tensor, rows: Tensor) -> dict[str, Tensor]:
    """The GIoU loss of the refined boxes, for an item of `Views`."""
    sides, boxes, truth = rows.split([2, 4, 4], 1)
    (shifts,) = network(pictures, sides)
    _, generalised_iou = overlap(boxes + shifts, truth)
    return {"box loss": 1 - generalised_iou.mean()}


def mean_iou(network: nn.Module, samples: Sequence[Sample]) -> float:
    """In percent, of labels that were jittered and refined."""
    rng = np.random.default_rng(0)
    refiner = on_arrays(network)
    overlaps = []
    for sample in samples:
        truth = np.repeat(sample.xyxy, JITTERS, 0)
        if len(truth):
            overlaps.append(iou(refine(refiner, sample.pixels(), jittered(truth, rng)), truth))
    return 100 * float(np.concatenate(overlaps).mean())
