"""A small picture of each target."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.files import replacing
from lssdet_edge.imaging.boxes import Floats, centres, sides
from lssdet_edge.imaging.scene import Scene

SMALLEST = 64  # px: the least side of a chip
SURROUNDINGS = 1.5  # a chip's side, as a multiple of its box's longer side


def chip_boxes(xyxy: Floats) -> NDArray[np.integer]:
    """The square of whole pixels that each box's chip shows."""
    chip_sides = np.maximum(sides(xyxy).max(1, initial=0) * SURROUNDINGS, SMALLEST).astype(int)
    corners = (centres(xyxy) - chip_sides[:, None] / 2).round().astype(int)
    return np.hstack([corners, corners + chip_sides[:, None]])


def cut_chips(scene: Scene | NDArray[np.uint8], xyxy: Floats) -> NDArray[np.object_]:
    """A square Pillow image around each box, with black beyond the scene."""
    squares = chip_boxes(xyxy)
    height, width = scene.shape
    chips = np.empty(len(xyxy), object)
    for index in np.argsort(squares[:, 1], kind="stable").tolist():  # files are quickest read downward
        x, y, right, bottom = squares[index].tolist()
        part = scene[max(y, 0) : min(bottom, height), max(x, 0) : min(right, width)]
        chips[index] = Image.new("L", (right - x, bottom - y))
        chips[index].paste(Image.fromarray(part), (max(-x, 0), max(-y, 0)))
    return chips


def write_chips(chips: Iterable[Image.Image], folder: Path) -> None:
    """0001.png is the first. Chips that an earlier run left in the folder are removed."""
    written = set()
    for number, chip in enumerate(chips, 1):
        path = folder / f"{number:04}.png"
        written.add(path)
        with replacing(path, durable=False) as partial:
            chip.save(partial, compress_level=1)
    for path in set(folder.glob("[0-9][0-9][0-9][0-9]*.png")) - written:
        if path.stem.isdecimal():
            path.unlink()
