"""Cutting a turned, mirrored and zoomed patch from a labelled image, with its boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lssdet_edge.datasets.dataset import MIN_VISIBLE, Sample
from lssdet_edge.imaging.boxes import Floats, area

Image = NDArray[np.uint8]

CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]  # of x1, y1, x2, y2: the x and y of a box's four corners
ALIASING_ZOOM = 0.75  # below this, an image is blurred before it is reduced
SPOT_JITTER = 0.3  # of a patch's side
MARGIN = 4  # px around what a patch shows, for the blur and the interpolation


@dataclass(frozen=True)
class Labelled:
    """An image in memory, with its targets.

    `outlines` (N, K, 2) are polygons, or boxes' corners. Only polygons give true boxes at any angle, so an image with
    plain boxes is not `turnable`.
    """

    image: Image
    outlines: Floats
    classes: NDArray[np.integer]
    turnable: bool

    @classmethod
    def of(cls, sample: Sample) -> Labelled:
        """Reads a sample's pixels, and repeats the points of its outlines until all have as many."""
        outlines = sample.outlines or list(sample.xyxy[:, CORNERS].reshape(-1, 4, 2))
        points = max(map(len, outlines), default=1)
        padded = np.reshape([np.resize(outline, (points, 2)) for outline in outlines], (-1, points, 2))
        pixels = np.maximum(sample.pixels(), 1)  # so that a black sea is not taken for padding
        return cls(pixels, padded, sample.classes, turnable=bool(sample.outlines) or not outlines)


def symmetry(transpose: bool, mirror: bool, flip: bool) -> Floats:
    """One of the eight symmetries of a square, as a matrix on x and y."""
    matrix = np.diag([-1.0 if mirror else 1.0, -1.0 if flip else 1.0])
    return np.flipud(matrix) if transpose else matrix


def rotation(angle: float) -> Floats:
    """A turn by an angle in radians, as a matrix on x and y."""
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def cut(
    source: Labelled,
    target: int | None,
    size: NDArray[np.integer],
    matrix: Floats,
    rng: np.random.Generator,
    spot: Floats | None = None,
) -> tuple[Image, Floats]:
    """A patch of `size` (width, height) that holds the target, if one is named, and its boxes with their classes.

    `matrix` takes the image's x and y to the patch's. What lies outside the image is black, as at run time.
    With no target, the patch holds the x and y of `spot` if that is given.
    """
    inverse = np.linalg.inv(matrix)
    image_size = np.array(source.image.shape[::-1])
    reach = np.abs(inverse) @ size / 2  # from the patch's centre to its farthest edge, in the image
    outlines = source.outlines @ matrix.T
    low = outlines.min(1)
    high = outlines.max(1)
    if spot is not None:
        centre = spot + inverse @ (size * rng.uniform(-SPOT_JITTER, SPOT_JITTER, 2))
    elif target is None:
        centre = rng.random(2) * image_size
    else:
        slack = np.abs(size - (high[target] - low[target])) / 2
        jitter = slack * (2 * rng.random(2) - 1)
        centre = inverse @ ((low[target] + high[target]) / 2 + jitter)
    # A turned patch may leave the image, as pulling it inside could lose the target.
    turned = matrix.all()
    if (target is None and spot is None) or not turned:
        centre = np.minimum(np.maximum(centre, reach), np.maximum(image_size - reach, reach))
    shift = (size / 2 - matrix @ centre).round()  # whole pixels, so that a symmetry alone blurs nothing

    corner = np.maximum(centre - reach - MARGIN, 0).astype(int)
    left, top = corner
    right, bottom = (centre + reach + (MARGIN + 1)).astype(int)
    crop = source.image[top:bottom, left:right]
    if not crop.size:
        return np.zeros(size[::-1], np.uint8), np.empty((0, 5))
    zoom = math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    if zoom < ALIASING_ZOOM:
        crop = np.asarray(cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.08, 0.42) / zoom), np.uint8)
    # OpenCV counts from the centres of pixels, and boxes from their corners.
    warp = np.column_stack([matrix, matrix @ (corner + 0.5) + shift - 0.5])
    patch = cv2.warpAffine(crop, warp, (int(size[0]), int(size[1])), flags=cv2.INTER_LINEAR)

    whole = np.hstack([low + shift, high + shift])
    visible = np.minimum(np.maximum(whole, 0), size[[0, 1, 0, 1]])
    kept = area(visible) > MIN_VISIBLE * area(whole)
    return np.asarray(patch, np.uint8), np.column_stack([visible, source.classes])[kept]
