"""From rows of pixels to whole blobs. Images and survey lines both go this way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lssdet_edge.imaging.blobs import Grouper
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar.stitching import Stitcher


class Tracer:
    """Takes uint8 strips from the top down, and gives each blob of scores once it is whole."""

    def __init__(self, stitcher: Stitcher, grouper: Grouper):
        self._stitcher = stitcher
        self._grouper = grouper
        self.windows = 0  # that the network has seen
        self.settled_row = 0  # no blob that is still to come starts above it

    def push(self, pixels: Strip) -> list[Strip]:
        """The blobs that these rows complete."""
        return self._group(self._stitcher.push(pixels))

    def finish(self, cut_short: bool = False) -> list[Strip]:
        """The blobs of the last rows. `cut_short` is that of `Stitcher.finish`."""
        return self._group(self._stitcher.finish(cut_short)) + self._grouper.finish()

    def trace(self, strips: Iterable[Strip]) -> Iterator[Strip]:
        """The blobs of a whole image."""
        for strip in strips:
            yield from self.push(strip)
        yield from self.finish()

    def _group(self, windows: Iterable[Strip]) -> list[Strip]:
        blobs = []
        for scores in windows:
            blobs += self._grouper.push(scores)
            self.windows += 1
            self.settled_row = self._grouper.first_open(scores.bottom - 1)
        return blobs
