"""Augmented training batches. A batch depends only on the seed and its step, so a resumed run repeats nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lssdet_edge.runtime.boxes import Floats, area
from lssdet_edge.train.labels import Sample

Image = NDArray[np.uint8]

# CSAT averages over the whole tile, so it must meet many tile sizes. Small ones hold more ships per multiply-add.
SIZES = (128, 192, 256, 384, 608)
SIZE_SHARES = (0.2, 0.35, 0.25, 0.14, 0.06)
NOMINAL_SIZE = 192
NEAR_TARGET = 0.8
MIN_VISIBLE = 0.3


class Batches(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """Item `step` is uint8 tiles (B, 1, S, S) and targets (B, G, 5): a box and a class, padded with zeros.

    Every batch has about the pixels of `batch` tiles of 192 px.
    """

    def __init__(self, samples: Sequence[Sample], batch: int, seed: int):
        self.images = [sample.pixels() for sample in samples]
        self.targets = [np.column_stack([sample.xyxy, sample.classes]) for sample in samples]
        self.batch, self.seed = batch, seed
        weights = np.array([_interest(*pair) for pair in zip(self.images, self.targets, strict=True)])
        self.cumulative = np.cumsum(weights / weights.sum())[:-1]

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, step])
        size = int(rng.choice(SIZES, p=SIZE_SHARES))
        count = max(2, round(self.batch * (NOMINAL_SIZE / size) ** 2))
        tiles, labels = zip(*(self._mosaic(size, rng) for _ in range(count)), strict=True)
        targets = np.zeros((count, max(1, *map(len, labels)), 5), np.float32)
        for row, label in zip(targets, labels, strict=True):
            row[: len(label)] = label
        return torch.from_numpy(np.stack(tiles)[:, None]), torch.from_numpy(targets)

    def _mosaic(self, size: int, rng: np.random.Generator) -> tuple[Image, Floats]:
        """A tile made of patches from several images. Some large tiles are one image and padding, as at run time."""
        edges = []
        plain = rng.random() < 0.2
        for _ in range(2):
            parts = 1 if plain else max(1, int(size / 170 + rng.uniform(-0.2, 0.6)))
            inner = (np.arange(1, parts) + rng.uniform(-0.2, 0.2, parts - 1)) * size / parts
            edges.append([0, *inner.astype(int), size])
        tile = np.zeros((size, size), np.uint8)
        labels = []
        for (x1, x2), (y1, y2) in itertools.product(*map(itertools.pairwise, edges)):
            patch, targets = self._patch(x2 - x1, y2 - y1, rng)
            tile[y1 : y1 + patch.shape[0], x1 : x1 + patch.shape[1]] = patch
            labels.append(targets + (x1, y1, x1, y1, 0))
        return tile, np.concatenate(labels)

    def _patch(self, width: int, height: int, rng: np.random.Generator) -> tuple[Image, Floats]:
        index = np.searchsorted(self.cumulative, rng.random())
        image, targets = reorient(self.images[index], self.targets[index], *(rng.random(3) < 0.5))
        # One patch in eight is shrunk to the few pixels that a ship has in a 10 to 30 m product.
        low, high = (0.3, 0.7) if rng.random() < 0.125 else (0.7, 1.4)
        zoom = math.exp(rng.uniform(math.log(low), math.log(high))) * np.exp(rng.uniform(-0.1, 0.1, 2))
        patch, targets = cut(image, targets, np.array([width, height]), zoom, rng)
        return relight(patch, rng), targets


def _interest(image: Image, targets: Floats) -> float:
    """How often to draw an image: more for many targets, and for bright clutter such as a harbour."""
    bright = image > min(np.median(image) + 80, 200)
    for x1, y1, x2, y2 in targets[:, :4].astype(int):
        bright[y1:y2, x1:x2] = False
    return math.sqrt(max(len(targets), 1)) * (1 + 1.5 * min(bright.mean() / 0.03, 1.0))


def reorient(image: Image, targets: Floats, transpose: bool, mirror: bool, flip: bool) -> tuple[Image, Floats]:
    """One of the eight symmetries of a square, which keep sidelobes along the axes."""
    if transpose:
        image, targets = image.T, targets[:, [1, 0, 3, 2, 4]]
    height, width = image.shape
    if mirror:
        image, targets = image[:, ::-1], targets[:, [2, 1, 0, 3, 4]] * (-1, 1, -1, 1, 1) + (width, 0, width, 0, 0)
    if flip:
        image, targets = image[::-1], targets[:, [0, 3, 2, 1, 4]] * (1, -1, 1, -1, 1) + (0, height, 0, height, 0)
    return image, targets


def cut(
    image: Image, targets: Floats, size: NDArray[np.integer], zoom: Floats, rng: np.random.Generator
) -> tuple[Image, Floats]:
    """A zoomed patch of at most `size` (width, height), usually around a whole target, with its targets."""
    full = np.array(image.shape[::-1])
    span = np.clip((size / zoom).astype(int), 1, full)
    low, high = np.zeros(2), full - span
    if len(targets) and rng.random() < NEAR_TARGET:
        box = targets[rng.integers(len(targets))]
        low, high = np.sort([box[2:4] - span, box[:2]], axis=0)
    x, y = start = np.clip(rng.uniform(low, high).round().astype(int), 0, full - span)
    out = np.where(span < full, size, np.clip((span * zoom).round().astype(int), 1, size))
    method = cv2.INTER_AREA if zoom.max() < 0.7 and rng.random() < 0.7 else cv2.INTER_LINEAR
    source = np.ascontiguousarray(image[y : y + span[1], x : x + span[0]])
    patch = np.asarray(cv2.resize(source, (int(out[0]), int(out[1])), interpolation=method), np.uint8)
    whole = (targets[:, :4] - np.tile(start, 2)) * np.tile(out / span, 2)
    visible = np.clip(whole, 0, np.tile(out, 2))
    return patch, np.column_stack([visible, targets[:, 4]])[area(visible) > MIN_VISIBLE * area(whole)]


def relight(patch: Image, rng: np.random.Generator) -> Image:
    """Another gamma and gain and, now and then, more speckle."""
    gamma, gain = np.exp(rng.uniform(-0.3, 0.3)), np.exp(rng.uniform(-0.3, 0.35))
    levels = (255 * gain * (np.arange(256) / 255) ** gamma).astype(np.float32)
    lit = levels[patch]
    if rng.random() < 0.15:
        lit *= 1 + rng.uniform(0.05, 0.25) * rng.standard_normal(patch.shape, np.float32)
    return (lit + 0.5).clip(0, 255).astype(np.uint8)
