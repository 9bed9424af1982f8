"""Augmented patches with their masks. A batch depends only on the seed and its step."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lssdet_edge.datasets import Sample
from lssdet_edge.imaging.boxes import Floats
from lssdet_edge.train.batches import NOMINAL_SIZE
from lssdet_edge.train.patches import Image, rotation

Plane = NDArray[np.float32]

# In typical targets: a patch must hold a whole one and its shadow, and now and then be as large as a tile.
SIZES = (2.0, 3.0, 5.0)
SIZE_SHARES = (0.45, 0.4, 0.15)
SMALLEST, LARGEST = (96, 128, 224), 320  # px
DECOYS = 2  # in each 256 x 256 px of an image
# The chances of what may happen to a patch.
NEAR_TARGET = 0.6
NEAR_DECOY = 0.6  # if it is not near a target
INSIDE_IMAGE = 0.85  # the rest may run over the image's edge into black, as tiles do
TURNED = 0.15  # shadows fall along the rows of a waterfall, but any way in a mosaic
FADED = 0.25
PASTED = 0.3


class Spot(NamedTuple):
    """Something that a patch may be cut around."""

    image: int
    box: Floats


class Pool(NamedTuple):
    """One labelled set's images, by their numbers, and the places in them to cut patches around."""

    images: list[int]
    shares: Floats  # of each image, by its area
    targets: list[Spot]
    decoys: list[Spot]


class MaskBatches(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """Item `step` is uint8 tiles and float masks, both (B, 1, S, S), with about the pixels of `batch` of 192 px.

    Each labelled set gives as many patches, so that a large one does not drown a small one.
    """

    def __init__(self, samples: Sequence[Sample], batch: int, seed: int, tile: int = LARGEST):
        self.batch = batch
        self.seed = seed
        self.images = [sample.pixels() for sample in samples]
        self.masks = [
            sample.mask(image.shape) * np.uint8(255) for sample, image in zip(samples, self.images, strict=True)
        ]
        typical_length = np.median([(box[2:] - box[:2]).max() for sample in samples for box in sample.xyxy])
        sizes = np.round(typical_length * np.array(SIZES) / 32).astype(int) * 32
        self.sizes = np.clip(sizes, SMALLEST, min(tile, LARGEST))
        cell = max(round(typical_length / 6), 2)
        self.pools = [self._pool(samples, origin, cell) for origin in sorted({sample.origin for sample in samples})]

    def _pool(self, samples: Sequence[Sample], origin: int, cell: int) -> Pool:
        indices = [index for index, sample in enumerate(samples) if sample.origin == origin]
        areas = np.array([self.images[index].size for index in indices])
        pool = Pool(indices, areas / areas.sum(), [], [])
        for index in indices:
            pool.targets.extend(Spot(index, box) for box in samples[index].xyxy)
            points = decoys(self.images[index], self.masks[index], cell)
            pool.decoys.extend(Spot(index, np.tile(point, 2)) for point in points)
        return pool

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, step])
        size = int(rng.choice(self.sizes, p=SIZE_SHARES))
        count = max(2, round(self.batch * (NOMINAL_SIZE / size) ** 2))
        tiles, masks = zip(*(self._example(size, rng) for _ in range(count)), strict=True)
        return torch.from_numpy(np.stack(tiles)[:, None]), torch.from_numpy(np.stack(masks)[:, None])

    def _example(self, size: int, rng: np.random.Generator) -> tuple[Image, Plane]:
        patch, mask = self._patch(size, rng, near_target=rng.random() < NEAR_TARGET)
        if rng.random() < FADED:
            patch = fade(patch, mask, rng)
        if rng.random() < PASTED:
            ground, ground_mask = self._patch(size, rng, near_target=False)
            patch, mask = blend(patch, mask, ground, ground_mask, rng)
        return degrade(patch, rng), mask

    def _patch(self, size: int, rng: np.random.Generator, near_target: bool) -> tuple[Plane, Plane]:
        """A zoomed, sheared and mirrored patch, and its mask in 0..1."""
        zoom = np.exp(rng.uniform(-0.3, 0.3) + rng.uniform(-0.15, 0.15, 2))  # along x and y
        index, centre = self._choose_centre(size, zoom, near_target, rng)
        turn = rotation(rng.uniform(0, 2 * math.pi) if rng.random() < TURNED else 0.0)
        shear = np.array([[1, 0], [rng.uniform(-0.15, 0.15), 1]])
        mirror = rng.choice([-1, 1], 2)
        to_image = turn @ shear * mirror / zoom

        # Only a crop of what can show is handed over, as OpenCV refuses sides of 32,767 px and more.
        corner = np.maximum(centre - 2 * size, 0).astype(int)
        left, top = corner
        crop = np.s_[top : top + 4 * size, left : left + 4 * size]
        warp = np.column_stack([to_image, centre - corner - 0.5 - to_image @ np.full(2, (size - 1) / 2)])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        patch = cv2.warpAffine(self.images[index][crop], warp, (size, size), flags=flags)
        mask = cv2.warpAffine(self.masks[index][crop], warp, (size, size), flags=flags)
        return patch.astype(np.float32), mask * np.float32(1 / 255)

    def _choose_centre(
        self, size: int, zoom: Floats, near_target: bool, rng: np.random.Generator
    ) -> tuple[int, Floats]:
        """The number of an image, and the x and y in it of a patch's centre."""
        pool = self.pools[rng.integers(len(self.pools))]
        spots = []
        if near_target:
            spots = pool.targets
        elif rng.random() < NEAR_DECOY:
            spots = pool.decoys
        if spots:
            index, box = spots[rng.integers(len(spots))]
            point = rng.uniform(box[:2], box[2:])
            jitter = rng.uniform(-0.45, 0.45, 2) * size / zoom
            centre = point + jitter
        else:
            index = int(rng.choice(pool.images, p=pool.shares))
            centre = rng.random(2) * self.images[index].shape[::-1]
        if rng.random() < INSIDE_IMAGE:
            image_size = np.array(self.images[index].shape[::-1])
            reach = np.minimum(size / zoom, image_size) / 2
            centre = np.clip(centre, reach, image_size - reach)
        return index, centre


def decoys(image: Image, mask: Image, cell: int) -> list[Floats]:
    """x and y of the bright spots of seabed that look most like targets, which plain sampling seldom meets."""
    height, width = image.shape
    size = (max(width // cell, 1), max(height // cell, 1))
    reduced = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    reduced_mask = cv2.resize(mask, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    contrast = reduced / (cv2.blur(reduced, (7, 7)) + reduced.mean() / 4 + 1)
    local_maxima = contrast == cv2.dilate(contrast, np.ones((7, 7)))
    clear_of_targets = cv2.dilate(reduced_mask, np.ones((5, 5))) == 0
    peaks = local_maxima & clear_of_targets
    count = math.ceil(DECOYS * image.size / 256**2)
    strongest = np.argsort(-contrast[peaks], kind="stable")[:count]
    return list((np.fliplr(np.argwhere(peaks)[strongest]) + 0.5) * cell)


def fade(patch: Plane, mask: Plane, rng: np.random.Generator) -> Plane:
    """Dims parts of the targets toward the seabed's level, as when they face away from the sonar."""
    size = len(patch)
    parts = cv2.resize(rng.uniform(-0.3, 0.9, (size // 24, size // 24)).astype(np.float32), (size, size))
    share = np.asarray(cv2.blur(mask, (5, 5)) * 1.5, np.float32).clip(0, 1) * parts.clip(0)
    seabed = _level(patch)
    full_dimming = seabed / np.maximum(cv2.blur(patch, (7, 7)), seabed)
    return patch * full_dimming**share


def blend(
    patch: Plane, mask: Plane, ground: Plane, ground_mask: Plane, rng: np.random.Generator
) -> tuple[Plane, Plane]:
    """The targets of a patch, with a soft margin, on another seabed. A patch with none gives a blob of its seabed.

    The first keeps a network from telling targets by their seabed, and the second from telling them by the seam.
    """
    size = len(patch)
    core = cv2.resize(mask, (size // 4, size // 4), interpolation=cv2.INTER_AREA) > 0
    if not core.any():
        x, y = rng.integers(size // 4, size=2)
        core[y : y + rng.integers(2, size // 10), x : x + rng.integers(2, size // 10)] = True
    distance = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3)
    near = np.clip((rng.uniform(3, 8) - distance) / 2, 0, 1).astype(np.float32)
    alpha = np.asarray(cv2.resize(near, (size, size)), np.float32)
    ground = ground * (_level(patch) / _level(ground))
    return ground + alpha * (patch - ground), np.maximum(mask, ground_mask * (alpha < 0.5))


def degrade(patch: Plane, rng: np.random.Generator) -> Image:
    """Another contrast, slope of gain, sharpness, speckle and level."""
    size = len(patch)
    gamma = math.exp(rng.uniform(-0.35, 0.35))
    patch = np.asarray(cv2.pow(patch / _level(patch), gamma), np.float32)
    slope = np.float32(rng.normal(0, 0.15))
    patch *= np.exp(np.linspace(-1, 1, size, dtype=np.float32) * slope)
    if rng.random() < 0.2:
        blurred = cv2.GaussianBlur(patch, (0, 0), sigmaX=rng.uniform(0.3, 1.2), sigmaY=rng.uniform(0.3, 2.0))
        patch = np.asarray(blurred, np.float32)
    if rng.random() < 0.25:  # speckle
        patch *= 1 + np.float32(rng.uniform(0.05, 0.3)) * rng.standard_normal(patch.shape, np.float32)
    if rng.random() < 0.15:  # banding from ping to ping
        patch *= 1 + np.float32(rng.uniform(0, 0.15)) * rng.standard_normal((size, 1), np.float32)
    if rng.random() < 0.08:  # the plain band that a waterfall has under the sonar
        away = np.abs(np.arange(size, dtype=np.float32) - rng.integers(size)) / np.float32(rng.uniform(2, size / 10))
        patch = 1 + (patch - 1) * (away - 1).clip(0, 1)
    level = math.exp(rng.uniform(math.log(12), math.log(120)))
    return (patch * level + 0.5).clip(0, 255).astype(np.uint8)


def _level(patch: Plane) -> float:
    """The mean of what is not black."""
    return max(float(patch.sum()) / max(int(np.count_nonzero(patch)), 1), 1.0)
