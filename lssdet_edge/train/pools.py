"""Drawing augmented patches from one labelled set: which target or background, and how it is made to look."""

from __future__ import annotations

import enum
import logging
import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from lssdet_edge.datasets import Sample
from lssdet_edge.imaging.boxes import Floats, centres, intersection, sides
from lssdet_edge.train.loss import EXACT, LOOSE, UNCHECKED
from lssdet_edge.train.patches import Image, Labelled, cut, rotation, symmetry
from lssdet_edge.train.sensors import Sensors, relight

log = logging.getLogger(__name__)


class Look(enum.Enum):
    """What is done to a patch. The value is its range of zooms."""

    FOREIGN = (0.28, 1.4)  # imitates another sensor, down to the few pixels that a ship has in a 10 to 30 m product
    COARSE = (0.38, 0.7)  # is only reduced
    TURNED = (0.75, 1.35)
    PLAIN = (1.0, 1.0)  # is only mirrored


LOOKS = list(Look)
# The share of each look, by whether the labels are exact and whether the run is in its calm end. A loose set is
# there for its own sensors, so it is altered less.
SHARES = {
    (True, False): (0.3, 0.27, 0.2, 0.23),
    (True, True): (0.2, 0.25, 0.05, 0.5),
    (False, False): (0.2, 0.08, 0.3, 0.42),
    (False, True): (0.12, 0.05, 0.2, 0.63),
}
NEAR_TARGET = 0.8  # of the patches
NEAR_REJECTED = 0.3  # of the patches of a set in which a reviewer has rejected something; the others are as usual
LARGE_PATCH = 150  # px
LARGE_ZOOM = 2.4  # of large foreign patches
OVEREXPOSED = 0.33  # of the patches with exact labels that are not foreign
TOUCHING = 4  # px: targets so near another
TOUCHING_INTEREST = 4  # are drawn so many times as often
SHORTEST = 4.0  # px: no zoom makes the chosen target shorter
OPEN_WATER = 0.3  # the most clutter of an image in which something like a ship is seldom anything else
VISIBLE = 4.0  # deviations of the smoothed sea, which the brightest spot in a loose label must exceed


class Pool:
    """The images of one set. Their labels are all exact, or all loose."""

    def __init__(self, samples: Sequence[Sample]):
        self.exact = samples[0].exact
        self.sensors = Sensors()
        self.sources = [Labelled.of(sample) for sample in samples]
        pairs = list(zip(self.sources, samples, strict=True))
        self.clutter = np.array([_clutter(source.image, sample.xyxy) for source, sample in pairs])
        trusted = np.ones(len(samples))
        if not self.exact and samples[0].rejected is None:  # a reviewer has looked at every label
            trusted[[_labels_plain_sea(source.image, sample.xyxy) for source, sample in pairs]] = 1e-6
            log.info("%d images have a label on plain sea, and are passed over", np.count_nonzero(trusted < 1))

        # Backgrounds are drawn by area, and mostly from harbours and land, where the false alarms are.
        areas = np.array([source.image.size for source in self.sources])
        self.backgrounds = np.cumsum(trusted * areas * (1 + 10 * self.clutter))

        # The image and the middle of each false alarm that a reviewer has rejected.
        reviewed = [(home, sample.rejected) for home, sample in enumerate(samples) if sample.rejected is not None]
        self.rejected = [(home, spot) for home, xyxy in reviewed for spot in centres(xyxy)]

        # Targets are sorted by length, so that those which fit a patch are the first few.
        counts = np.array([len(sample.xyxy) for sample in samples])
        lengths = np.concatenate([sides(sample.xyxy).max(1) for sample in samples])
        order = np.argsort(lengths, kind="stable")
        self.lengths = lengths[order]
        self.homes = np.repeat(np.arange(len(samples)), counts)[order]
        self.numbers = np.concatenate([np.arange(count) for count in counts])[order]  # within their images
        interest = (trusted * (1 + 3 * self.clutter) / np.sqrt(np.maximum(counts, 1)))[self.homes]
        if self.exact:
            touching = np.concatenate([_touching(sample.xyxy) for sample in samples])
            interest[touching[order]] *= TOUCHING_INTEREST
        self.small_weights = np.cumsum(interest)
        self.large_weights = np.cumsum(interest * self.lengths**2)  # long targets are rare, and fit only large patches

    def patch(self, size: NDArray[np.integer], calm: bool, rng: np.random.Generator) -> tuple[Image, Floats]:
        """One of `size` (width, height), and its targets as rows of a box, a class and a kind."""
        look = LOOKS[np.searchsorted(np.cumsum(SHARES[self.exact, calm])[:-1], rng.random())]
        large = bool(size.min() >= LARGE_PATCH)
        low, high = look.value
        if look is Look.FOREIGN and large:
            high = LARGE_ZOOM
        zoom = low * (high / low) ** rng.random()

        fitting = np.searchsorted(self.lengths, size.min() / zoom * (1.3 if large else 0.9))
        spot = None
        if self.rejected and rng.random() < NEAR_REJECTED:
            target = None
            home, spot = self.rejected[rng.integers(len(self.rejected))]
        elif rng.random() < NEAR_TARGET and fitting:
            weights = self.large_weights if large else self.small_weights
            chosen = np.searchsorted(weights, rng.random() * weights[fitting - 1])
            home, target = self.homes[chosen], self.numbers[chosen]
            zoom = max(zoom, min(SHORTEST / self.lengths[chosen], 1))
        else:
            home, target = np.searchsorted(self.backgrounds, rng.random() * self.backgrounds[-1]), None
        source = self.sources[home]

        as_labelled = look is Look.PLAIN and calm and self.exact
        matrix = symmetry(*(rng.random(3) < (0 if as_labelled else 0.5)))
        if look is not Look.PLAIN:
            matrix = matrix * zoom * np.exp(rng.uniform(-0.1, 0.1) * np.array([1, -1]))
            if source.turnable and rng.random() < (0.8 if look is Look.TURNED else 0.3):
                matrix = rotation(rng.uniform(0, math.pi / 2)) @ matrix
        patch, targets = cut(source, target, size, matrix, rng, spot)
        return self._lit(patch, targets, look, rng), self._with_kinds(targets, int(home), size, spot is not None)

    def _lit(self, patch: Image, targets: Floats, look: Look, rng: np.random.Generator) -> Image:
        if look is Look.FOREIGN:
            return self.sensors(patch, targets, rng)
        gain = rng.uniform(1.4, 2.4) if self.exact and rng.random() < OVEREXPOSED else 1.0
        return relight(patch, 0.1 if look is Look.PLAIN else 0.3, rng, gain)

    def _with_kinds(self, targets: Floats, home: int, size: NDArray[np.integer], is_checked: bool) -> Floats:
        """Says how far each target can be trusted. Open water with loose labels gets a row of its own.

        That row excuses a confident detection, so a patch that `is_checked` for a false alarm has none.
        """
        rows = np.column_stack([targets, np.full(len(targets), EXACT if self.exact else LOOSE)])
        if self.exact or is_checked or self.clutter[home] > OPEN_WATER:
            return rows
        return np.vstack([rows, (0, 0, *size, 0, UNCHECKED)])


def _touching(xyxy: Floats) -> NDArray[np.bool_]:
    grown = xyxy + TOUCHING * np.array([-1, -1, 1, 1])
    return np.array([np.count_nonzero(intersection(box, xyxy)) > 1 for box in grown], bool)


def _clutter(image: Image, xyxy: Floats) -> float:
    """From 0 for open sea to 1 for an image with much that is bright and no target, such as a harbour."""
    bright = image > min(np.median(image) + 80, 200)
    for x1, y1, x2, y2 in xyxy.clip(0).astype(int):
        bright[y1:y2, x1:x2] = False
    return min(float(bright.mean()) / 0.03, 1.0)


def _labels_plain_sea(image: Image, xyxy: Floats) -> bool:
    """Whether a label holds nothing that stands out from the dark part of the image, as a misplaced one does."""
    smooth = cv2.blur(image, (5, 5))
    low, quartile = np.quantile(smooth[::4, ::4], [0.05, 0.25]).tolist()  # 1.64 and 0.67 deviations under the mean
    level = quartile + (0.67 + VISIBLE) * (quartile - low + 1)
    peaks = [smooth[y1:y2, x1:x2].max(initial=0) for x1, y1, x2, y2 in xyxy.clip(0).astype(int).tolist()]
    return any(peak < min(level, 200) for peak in peaks)
