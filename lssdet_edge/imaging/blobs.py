"""Grouping target pixels into blobs, one a target, as the rows of scores arrive."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.imaging.strips import Strip, join
from lssdet_edge.union_find import DisjointSets

CELL = 4  # px: pixels in cells that touch are one blob, which holds a speckled target together
MAX_ROWS = 4096  # a longer blob, such as a pipeline, is given out in pieces


class _Run(NamedTuple):
    """Occupied cells that lie side by side in one row."""

    row: int
    start: int
    stop: int


def split(strip: Strip) -> Iterator[Strip]:
    """Each blob of a strip, as a strip that is 0 elsewhere."""
    trimmed = strip.trimmed()
    if trimmed is None:
        return
    whole = join([trimmed], CELL)
    cell_rows = np.asarray(whole.values.reshape(-1, CELL, whole.values.shape[1]).any(1))
    cells = np.asarray(cell_rows.reshape(len(cell_rows), -1, CELL).any(2))
    for runs in _components(cells):
        top = runs[0].row * CELL
        bottom = (runs[-1].row + 1) * CELL
        left = min(run.start for run in runs) * CELL
        right = max(run.stop for run in runs) * CELL
        own = np.zeros((bottom - top, right - left), bool)
        for row, start, stop in runs:
            own[row * CELL - top : (row + 1) * CELL - top, start * CELL - left : stop * CELL - left] = True
        blob = Strip(whole.top + top, whole.left + left, whole.values[top:bottom, left:right] * own).trimmed()
        if blob:
            yield blob


def _components(cells: NDArray[np.bool_]) -> list[list[_Run]]:
    """Each set of touching cells, as its runs from the top down.

    GDAL takes a millisecond a call for this, half of a tile's time, and SciPy would add 100 MB to the runtime.
    """
    pitch = cells.shape[1] + 1  # of a row of the flattened edges
    edges = np.flatnonzero(np.diff(cells, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    # The runs of the row above that each one touches, at a corner too.
    first_above = np.searchsorted(stops, starts - pitch).tolist()
    stop_above = np.searchsorted(starts, stops - pitch, "right").tolist()
    sets = DisjointSets(len(starts))
    for run, (first, stop) in enumerate(zip(first_above, stop_above, strict=True)):
        for other in range(first, stop):
            sets.join(run, other)
    runs = list(map(_Run, (starts // pitch).tolist(), (starts % pitch).tolist(), (stops % pitch).tolist()))
    return [[runs[run] for run in members] for members in sets.groups(range(len(runs)))]


def area(blob: Strip) -> int:
    """Its size in pixels."""
    return int(np.count_nonzero(blob.values))


class Grouper:
    """Takes strips of scores from the top down. Gives each blob of `min_area` pixels or more once it is whole.

    A blob's best pixel must have `peak_odds` times the odds of `conf`. So a sure target gets its faint parts too, and
    what is faint all over is left out.
    """

    def __init__(self, conf: float, min_area: int, peak_odds: float = 1.0):
        self.conf = conf
        self.min_area = min_area
        self.min_peak = conf * peak_odds / (conf * peak_odds + 1 - conf) if peak_odds > 1 else 0.0
        self._open: list[Strip] = []

    def push(self, scores: Strip) -> list[Strip]:
        """The blobs that these rows complete."""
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

    def first_open(self, row: int) -> int:
        """The first row of an unfinished blob, if that is before `row`."""
        return min([row, *(blob.top for blob in self._open)])

    def finish(self) -> list[Strip]:
        """The blobs that reach the last row."""
        blobs = self._open
        self._open = []
        return self._large(blobs)

    def _large(self, blobs: list[Strip]) -> list[Strip]:
        return [blob for blob in blobs if area(blob) >= self.min_area and blob.values.max() >= self.min_peak]


def group(scores: Strip, conf: float, min_area: int, peak_odds: float = 1.0) -> list[Strip]:
    """The blobs of a whole map of scores."""
    grouper = Grouper(conf, min_area, peak_odds)
    return grouper.push(scores) + grouper.finish()
