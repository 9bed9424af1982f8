"""Grouping target pixels into blobs, one a target, as the rows of scores arrive."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import rasterio.features
from numpy.typing import NDArray

from lssdet_edge.sonar.strips import Strip, join

CELL = 4  # px: pixels in cells that touch are one blob, which holds a speckled target together
MAX_ROWS = 4096  # a longer blob, such as a pipeline, is given out in pieces


def split(strip: Strip) -> Iterator[Strip]:
    """Each blob of a strip, as a strip that is 0 elsewhere."""
    if (trimmed := strip.trimmed()) is None:
        return
    whole = join([trimmed], CELL)
    cells = whole.values.reshape(-1, CELL, whole.values.shape[1]).any(1).reshape(len(whole.values) // CELL, -1, CELL)
    labels, boxes = _label(np.asarray(cells.any(2)))
    for number, (x1, y1, x2, y2) in enumerate(boxes, 1):
        own = (labels[y1:y2, x1:x2] == number).repeat(CELL, 0).repeat(CELL, 1)
        values = whole.values[y1 * CELL : y2 * CELL, x1 * CELL : x2 * CELL] * own
        if blob := Strip(whole.top + y1 * CELL, whole.left + x1 * CELL, values).trimmed():
            yield blob


def _label(cells: NDArray[np.bool_]) -> tuple[NDArray[np.int32], list[list[int]]]:
    """Connected components, numbered from 1, and their boxes. GDAL does this, which saves depending on SciPy."""
    with rasterio.Env():
        outlines = [shape for shape, _ in rasterio.features.shapes(cells.view(np.uint8), cells, connectivity=8)]
        numbered = [(outline, number) for number, outline in enumerate(outlines, 1)]
        labels = rasterio.features.rasterize(numbered, cells.shape, dtype="int32")
    rings = (np.array(outline["coordinates"][0], int) for outline in outlines)
    return labels, [[*ring.min(0).tolist(), *ring.max(0).tolist()] for ring in rings]


def area(blob: Strip) -> int:
    return int(np.count_nonzero(blob.values))


class Grouper:
    """Takes strips of scores from the top down. Gives each blob of `min_area` pixels or more once it is whole."""

    def __init__(self, conf: float, min_area: int):
        self.conf, self.min_area = conf, min_area
        self._open: list[Strip] = []

    def push(self, scores: Strip) -> list[Strip]:
        hits = Strip(scores.top, scores.left, scores.values >= self.conf).trimmed()
        blobs = self._open
        if hits:
            y, x = hits.top - scores.top, hits.left - scores.left
            values = scores.values[y : y + len(hits.values), x : x + hits.values.shape[1]] * hits.values
            blobs = list(split(join([*blobs, Strip(hits.top, hits.left, values)])))

        def may_grow(blob: Strip) -> bool:
            return blob.bottom + 2 * CELL > scores.bottom and len(blob.values) < MAX_ROWS

        self._open = [blob for blob in blobs if may_grow(blob)]
        return self._large([blob for blob in blobs if not may_grow(blob)])

    def finish(self) -> list[Strip]:
        blobs, self._open = self._open, []
        return self._large(blobs)

    def _large(self, blobs: list[Strip]) -> list[Strip]:
        return [blob for blob in blobs if area(blob) >= self.min_area]


def group(scores: Strip, conf: float, min_area: int) -> list[Strip]:
    grouper = Grouper(conf, min_area)
    return grouper.push(scores) + grouper.finish()
