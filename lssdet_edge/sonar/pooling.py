"""A waterfall at a coarser scale, as its rows arrive, and what is found there back at the waterfall's own."""

from __future__ import annotations

import numpy as np
from PIL import Image

from lssdet_edge.imaging.strips import Strip, join, paint


class Pooler:
    """Takes uint8 strips from the top down, and gives the means of squares of `factor` pixels a side."""

    def __init__(self, factor: int):
        self.factor = factor
        self._waiting: list[Strip] = []  # the rows that do not fill a square yet
        self._left = self._right = self._bottom = 0  # the edges of all that it has taken

    def push(self, strip: Strip) -> list[Strip]:
        """The coarse rows that these complete."""
        self._left = min(self._left, strip.left)
        self._right = max(self._right, strip.right)
        self._bottom = strip.bottom
        if self.factor == 1:
            return [strip]
        rows = join([*self._waiting, strip])
        whole = max(rows.bottom // self.factor * self.factor - rows.top, 0)
        self._waiting = [rows.rows(whole)] if whole < len(rows.values) else []
        return [self._pooled(rows.rows(0, whole))] if whole else []

    def finish(self) -> list[Strip]:
        """The last coarse row, if the rows ended within it."""
        return list(map(self._pooled, self._waiting))

    def _pooled(self, rows: Strip) -> Strip:
        squares = join([rows], self.factor)
        means = np.asarray(Image.fromarray(squares.values).reduce(self.factor))
        return Strip(squares.top // self.factor, squares.left // self.factor, means)

    def back(self, blob: Strip) -> Strip:
        """A blob of the coarse rows, in the pixels that they were made of."""
        if self.factor == 1:
            return blob
        values = blob.values.repeat(self.factor, 0).repeat(self.factor, 1)
        fine = Strip(blob.top * self.factor, blob.left * self.factor, values)
        left, right = max(fine.left, self._left), min(fine.right, self._right)
        return paint([fine], fine.top, left, min(fine.bottom, self._bottom), right, values.dtype)
