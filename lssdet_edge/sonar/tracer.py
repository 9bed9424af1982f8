"""From rows of pixels to whole blobs. Images and survey lines both go this way."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator

from lssdet_edge.imaging.blobs import Grouper
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar.pooling import Pooler
from lssdet_edge.sonar.stitching import Stitcher


class Tracer:
    """Takes uint8 strips from the top down, and gives each blob of scores once it is whole.

    The network sees the strips `pooling` times coarser. Blobs and rows are still counted in the strips' own pixels.
    """

    def __init__(self, stitcher: Stitcher, grouper: Grouper, pooling: int = 1):
        self.pooling = pooling
        self.windows = 0  # that the network has seen
        self.settled_row = 0  # no blob that is still to come starts above it
        self._pooler = Pooler(pooling)
        self._stitcher = stitcher
        self._grouper = grouper

    def push(self, pixels: Strip) -> list[Strip]:
        """The blobs that these rows complete."""
        return list(map(self._pooler.back, self._search(self._pooler.push(pixels))))

    def finish(self, cut_short: bool = False) -> list[Strip]:
        """The blobs of the last rows. `cut_short` is that of `Stitcher.finish`."""
        blobs = self._search(self._pooler.finish())
        blobs += self._group(self._stitcher.finish(cut_short))
        return list(map(self._pooler.back, blobs + self._grouper.finish()))

    def trace(self, strips: Iterable[Strip]) -> Iterator[Strip]:
        """The blobs of a whole image."""
        for strip in strips:
            yield from self.push(strip)
        yield from self.finish()

    def scores_so_far(self) -> Strip:
        """Those of the rows that wait for a full window, in pooled pixels. The search itself is not changed."""
        (scores,) = copy.deepcopy(self._stitcher).finish(cut_short=True)
        return scores

    def _search(self, strips: list[Strip]) -> list[Strip]:
        return [blob for strip in strips for blob in self._group(self._stitcher.push(strip))]

    def _group(self, windows: Iterable[Strip]) -> list[Strip]:
        blobs = []
        for scores in windows:
            blobs += self._grouper.push(scores)
            self.windows += 1
            self.settled_row = self._grouper.first_open(scores.bottom - 1) * self.pooling
        return blobs
