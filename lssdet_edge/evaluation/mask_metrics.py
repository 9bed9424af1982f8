"""Equation 15 of the DS-CNN paper, the ROC curve, and contacts found. Pixel counts are pooled over all images."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.datasets import Sample
from lssdet_edge.errors import InputError
from lssdet_edge.imaging.blobs import Grouper, area, group
from lssdet_edge.imaging.strips import Strip, paint

SCORE_FLOOR = 0.1
BINS = 2048
LOG_ODDS = 16.0  # the ROC's thresholds are evenly spread in log odds, out to this
SMALLEST_SHARE = 0.1  # of the median labelled target: a smaller blob is a speck


class _Counts(NamedTuple):
    """Of one image or of several. The first three are pixels."""

    true: int
    false: int
    missed: int
    targets_found: int  # those that a contact touches
    false_contacts: int  # those that touch no target

    @property
    def dice(self) -> float:
        return 2 * self.true / (2 * self.true + self.false + self.missed)


@dataclass(frozen=True)
class MaskEvaluation:
    """A segmenter's results on labelled images, from which the figures for any threshold above the floor follow."""

    HEADLINE: ClassVar = ("Dice", "SE")

    truths: list[list[Strip]]  # of each image
    found: list[list[Strip]]  # its scores, where they reach the floor
    histograms: NDArray[np.int64]  # (2, BINS) of the scores of seabed and of target pixels
    min_area: int
    peak_odds: float = 1.0  # see `Grouper`

    def summary(self, threshold: float) -> dict[str, float | None]:
        """The figures at one threshold. They are percentages, but for the counts of targets and contacts."""
        images = [self._count(truths, found, threshold) for truths, found in zip(self.truths, self.found, strict=True)]
        total = _Counts(*np.sum(images, axis=0).tolist())
        pixels = int(self.histograms.sum())
        true_seabed = pixels - total.true - total.false - total.missed
        false_rate, true_rate = self.roc()
        shares: dict[str, SupportsFloat] = {
            "Dice": total.dice,
            "Jaccard": total.true / (total.true + total.false + total.missed),
            "SE": total.true / (total.true + total.missed),
            "SP": true_seabed / max(true_seabed + total.false, 1),
            "accuracy": (total.true + true_seabed) / pixels,
            "AUC": np.diff(false_rate) @ (true_rate[1:] + true_rate[:-1]) / 2,
            "Dice per image": np.mean([image.dice for image in images if image.true + image.missed]),
        }
        return {
            **{name: round(100 * float(share), 2) for name, share in shares.items()},
            "targets": sum(map(len, self.truths)),
            "contacts found": total.targets_found,
            "false contacts": total.false_contacts,
        }

    def _count(self, truths: list[Strip], found: list[Strip], threshold: float) -> _Counts:
        contacts = [blob for scores in found for blob in group(scores, threshold, self.min_area, self.peak_odds)]
        on_target = [_shared_pixels(contact, truths) for contact in contacts]
        true = sum(on_target)
        return _Counts(
            true=true,
            false=sum(map(area, contacts)) - true,
            missed=sum(map(area, truths)) - true,
            targets_found=sum(_shared_pixels(truth, contacts) > 0 for truth in truths),
            false_contacts=on_target.count(0),
        )

    def roc(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The shares of seabed and of target pixels that pass, as the threshold falls."""
        passed = np.pad(self.histograms[:, ::-1].cumsum(1), ((0, 0), (1, 0)))
        false_rate, true_rate = passed / np.maximum(passed[:, -1:], 1)
        return false_rate, true_rate

    def best_threshold(self) -> float:
        """The middle of the thresholds whose Dice is within half a point of the best."""
        grid = np.arange(10, 91) / 100
        at_or_above = np.fliplr(np.fliplr(self.histograms).cumsum(1))
        false, true = at_or_above[:, _bins(grid)]
        _, target_pixels = self.histograms.sum(1)
        dice = 2 * true / (true + false + target_pixels)
        return round(float(np.median(grid[dice >= dice.max() - 0.005])), 2)


def evaluate_masks(
    samples: Sequence[Sample], scores_of: Callable[[Sample], Iterable[Strip]], min_area: int, floor: float = SCORE_FLOOR
) -> MaskEvaluation:
    """Scores a segmenter against masks.

    Args:
        samples: Images with their masks.
        scores_of: Gives an image's scores, as strips from the top down.
        min_area: The pixels of the smallest contact.
        floor: The lowest threshold that the result will be asked about.

    Raises:
        InputError: If no image has a target.
    """
    truths = [sample.blobs or [] for sample in samples]
    if not any(truths):
        raise InputError("the images to score have no labelled target, so there is no Dice")
    histograms = np.zeros(2 * BINS, np.int64)  # the seabed's bins, and then the targets'
    found = []
    for sample, truth in zip(samples, truths, strict=True):
        grouper = Grouper(floor, min_area)
        blobs = []
        for scores in scores_of(sample):
            target = paint(truth, scores.top, scores.left, scores.bottom, scores.right, bool).values
            histograms += np.bincount((_bins(scores.values) + BINS * target).ravel(), minlength=2 * BINS)
            blobs += grouper.push(scores)
        found.append(blobs + grouper.finish())
    return MaskEvaluation(truths, found, histograms.reshape(2, BINS), min_area)


def smallest_contact(samples: Sequence[Sample]) -> int | None:
    """An area in pixels that spares most of a set's small targets, or None where the labels are not masks."""
    areas = [area(blob) for sample in samples for blob in sample.blobs or []]
    if not areas:
        return None
    return max(1, round(min(SMALLEST_SHARE * np.median(areas), np.quantile(areas, 0.1) / 2)))


def _bins(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    odds = np.log((scores + 1e-12) / (1 - scores + 1e-12))
    return ((odds / LOG_ODDS + 1) * (BINS / 2)).clip(0, BINS - 1).astype(np.intp)


def _shared_pixels(blob: Strip, others: list[Strip]) -> int:
    there = paint(others, blob.top, blob.left, blob.bottom, blob.right, np.float32)
    return int(np.count_nonzero(there.values * blob.values))
