"""Boxes as a segmenter's labels. Each stands for the ellipse in it that leans as the target's echoes do."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.datasets.dataset import Dataset, Sample
from lssdet_edge.datasets.masks import is_mask
from lssdet_edge.files import files_in
from lssdet_edge.imaging.boxes import Floats
from lssdet_edge.imaging.rasters import SUFFIXES
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar.images import open_image

HIGHLIGHT = 0.85  # the quantile of a box's pixels above which they are taken as the target's echoes
MOST_LEAN = 0.85  # as a correlation: an ellipse that leans so is 3.5 times as long as it is wide


def holds_boxes(path: Path) -> bool:
    """Whether a set's labels are COCO, VOC or YOLO boxes. Masks win where it has both."""
    if path.is_file():
        return path.suffix.lower() in (".yaml", ".yml") or _is_coco(path)
    images = files_in(path, SUFFIXES)
    if any(is_mask(image.relative_to(path)) for image in images):
        return False
    stems = {image.stem for image in images}
    labels = files_in(path, (".json", ".txt", ".xml"))
    return any(_is_coco(file) if file.suffix.lower() == ".json" else file.stem in stems for file in labels)


def _is_coco(path: Path) -> bool:
    return path.suffix.lower() == ".json" and b'"annotations"' in path.read_bytes()


def with_masks(dataset: Dataset) -> Dataset:
    """The same boxes, each with a blob. Those are not `exact` outlines."""
    return replace(dataset, samples=list(map(_with_blobs, dataset.samples)))


def _with_blobs(sample: Sample) -> Sample:
    with open_image(sample.image, sample.unit) as scene:
        image = scene[:, :]
    blobs = [ellipse_in(image, box) for box in sample.xyxy]
    return replace(sample, blobs=blobs, exact=False)


def ellipse_in(image: NDArray[np.uint8], box: Floats) -> Strip:
    """The ellipse that touches the box's four sides. It lies along a diagonal if the brightest pixels do."""
    height, width = image.shape
    left, top = int(np.clip(box[0], 0, width - 1)), int(np.clip(box[1], 0, height - 1))
    pixels = image[top : max(math.ceil(box[3]), top + 1), left : max(math.ceil(box[2]), left + 1)]
    y, x = np.meshgrid(*((np.arange(side) + 0.5) / side * 2 - 1 for side in pixels.shape), indexing="ij")
    is_bright = pixels >= max(np.quantile(pixels, HIGHLIGHT), pixels.mean())
    across, down = x[is_bright], y[is_bright]
    spread = across.std() * down.std()
    covariance = np.mean(across * down) - across.mean() * down.mean()
    lean = np.clip(covariance / spread, -MOST_LEAN, MOST_LEAN) if spread > 1e-6 else 0.0
    return Strip(top, left, x * x - 2 * lean * x * y + y * y <= 1 - lean**2)
