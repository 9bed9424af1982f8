"""Tightening boxes with a bundle's refiner, whose time goes with the targets and not with the area."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.box_rules import CONTEXT, LATTICE, MARGIN, SMALLEST, VIEW
from lssdet_edge.imaging.boxes import Floats, centres, sides
from lssdet_edge.postprocess.suppression import Array

# The longest side of a view whose filter reads no more than LATTICE pixels.
WIDEST = (LATTICE - 1) * VIEW / (VIEW + 1)


Views = tuple[NDArray[np.uint8], NDArray[np.float32]]  # (N, 1, VIEW, VIEW) and (N, 2)


class Frames(NamedTuple):
    """What the refiner sees of each box, in the tile's pixels."""

    starts: Array  # (N, 2)
    sides: Array  # (N, 2)
    blocks: Array  # (N, 2): it reads the means of blocks of so many pixels across and down


def frames(xyxy: Array, xp: ModuleType = np) -> Frames:
    """The window around each box."""
    window = sides(xyxy) * CONTEXT + MARGIN
    levels = xp.ceil(xp.log2(window / WIDEST)).clip(min=0)
    return Frames(centres(xyxy) - window / 2, window, (2**levels).round())


def within(xyxy: Array, size: Array, xp: ModuleType = np) -> Array:
    """The part of each box that lies in an image of that width and height."""
    return xp.minimum(xyxy.clip(min=0), xp.concatenate([size, size], -1))


def moved(xyxy: Array, shifts: Array, size: Array, xp: ModuleType = np) -> Array:
    """The boxes with the refiner's shifts. They stay within the image, and one that would collapse stays as it was."""
    tightened = within(xyxy + shifts, size, xp)
    return xp.where(xp.amin(sides(tightened), -1)[..., None] >= SMALLEST, tightened, xyxy)


def views(pixels: NDArray[np.uint8], xyxy: Floats) -> Views:
    """What surrounds each box, and its width and height in pixels. Beyond the pixels is black."""
    return views_in([as_image(pixels)] * len(xyxy), xyxy)


def views_in(images: Sequence[Image.Image], xyxy: Floats) -> Views:
    """The same for boxes that each have their own image."""
    around = frames(xyxy)
    windows = np.hstack([around.starts / around.blocks, (around.starts + around.sides) / around.blocks])
    pile = Image.new("L", (VIEW, VIEW * len(xyxy)))
    for number, view in enumerate(map(_view, images, around.blocks.astype(int).tolist(), windows.tolist())):
        pile.paste(view, (0, VIEW * number, VIEW, VIEW * (number + 1)))
    pictures = np.frombuffer(bytearray(pile.tobytes()), np.uint8).reshape(-1, 1, VIEW, VIEW)
    return pictures, around.sides.astype(np.float32)


def as_image(pixels: NDArray[np.uint8]) -> Image.Image:
    """Pillow's view of the pixels, which are copied only if their rows lie apart."""
    return Image.frombuffer("L", pixels.shape[::-1], np.ascontiguousarray(pixels), "raw", "L", 0, 1)


def _view(image: Image.Image, block: list[int], window: list[float]) -> Image.Image:
    """The window is counted in blocks."""
    across, down = block
    x1, y1, x2, y2 = window
    reach = LATTICE // (2 * VIEW) + 1  # of the filter, beyond the window
    width, height = image.size
    if across * down > 1 or min(x1, y1, width - x2, height - y2) < reach:
        left, top = math.floor(x1) - reach, math.floor(y1) - reach
        right, bottom = math.ceil(x2) + reach, math.ceil(y2) + reach
        image = image.crop((left * across, top * down, right * across, bottom * down)).reduce((across, down))
        x1, y1, x2, y2 = x1 - left, y1 - top, x2 - left, y2 - top
    return image.resize((VIEW, VIEW), Image.Resampling.BILINEAR, (x1, y1, x2, y2))


def refine(refiner: RunRefiner, pixels: NDArray[np.uint8], xyxy: Floats) -> Floats:
    """The boxes, tightened."""
    (shifts,) = refiner(*views(pixels, xyxy))
    return moved(xyxy, shifts, np.array(pixels.shape[::-1]))
