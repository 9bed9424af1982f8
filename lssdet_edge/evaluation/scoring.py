"""Scoring a network that is not in a bundle yet, through the runtime's own tiling and suppression."""

from __future__ import annotations

from collections.abc import Sequence

from lssdet_edge.backends.base import PlainNetwork, RunBatch
from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.datasets import Sample
from lssdet_edge.evaluation.mask_metrics import MaskEvaluation, evaluate_masks
from lssdet_edge.evaluation.metrics import SCORE_FLOOR, Evaluation, evaluate
from lssdet_edge.imaging.boxes import Boxes
from lssdet_edge.imaging.tiling import strips_of
from lssdet_edge.sar.search import Search
from lssdet_edge.sonar.stitching import stitch

Scored = Evaluation | MaskEvaluation


def score(
    run: RunBatch,
    samples: Sequence[Sample],
    tile: int,
    min_area: int | None = None,
    refiner: RunRefiner | None = None,
    floor: float = SCORE_FLOOR,
) -> Scored:
    """`min_area` is a segmenter's smallest contact, and None for a detector, whose boxes count from `floor` up."""
    network = PlainNetwork(run, tile)
    if min_area is not None:
        return evaluate_masks(samples, lambda sample: stitch(strips_of(sample.pixels()), network), min_area)

    def detect(sample: Sample) -> Boxes:
        ships, _ = Search(network, floor, refiner)(sample.pixels())
        return ships

    return evaluate(samples, detect)
