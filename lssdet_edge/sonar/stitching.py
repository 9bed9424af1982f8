"""Running a segmentation network over an image that arrives in rows, and blending its tiles into one map."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network
from lssdet_edge.imaging.strips import Strip, join, paint
from lssdet_edge.imaging.tiling import OVERLAP, origins


class Stitcher:
    """Takes uint8 strips from the top down. Gives strips of scores, however the rows were divided."""

    def __init__(self, network: Network):
        self.network = network
        self.tile = network.tile
        self.overlap = round(self.tile * OVERLAP)
        self._waiting: list[Strip] = []
        self._shared: Strip | None = None  # the last window's scores, on the rows that the next one also sees

    def push(self, strip: Strip) -> list[Strip]:
        """The scores of the rows that no later window will see."""
        self._waiting.append(strip)
        stride = self.tile - self.overlap
        done = []
        while strip.bottom - self._waiting[0].top > self.tile:
            top = self._waiting[0].top
            scores = self._window(top, top + self.tile)
            done.append(scores.rows(0, stride))
            self._shared = scores.rows(stride)
            next_top = top + stride
            self._waiting = [each.rows(max(next_top - each.top, 0)) for each in self._waiting if each.bottom > next_top]
        return done

    def finish(self, cut_short: bool = False) -> list[Strip]:
        """The scores of the last rows.

        If the image is only `cut_short` here, their mirror image fills the window. With black below it, the network
        can take a thin band of seabed for a wreck.
        """
        return [self._window(self._waiting[0].top, self._waiting[-1].bottom, cut_short)] if self._waiting else []

    def __deepcopy__(self, memo: object) -> Stitcher:
        """One that can go its own way. It shares the network, and the strips, which are never changed."""
        twin = copy.copy(self)
        twin._waiting = list(self._waiting)
        return twin

    def _window(self, top: int, bottom: int, mirrored: bool = False) -> Strip:
        """Runs one row of tiles. Each fades into the one on its left, and all into the window above."""
        pixels = join([each.rows(0, bottom - each.top) for each in self._waiting if each.top < bottom])
        height = len(pixels.values)
        seen = np.pad(pixels.values, ((0, self.tile - height), (0, 0)), "symmetric") if mirrored else pixels.values
        tiles = {x: seen[:, x : x + self.tile] for x in origins(pixels.right - pixels.left, self.tile)}
        tiles = {x: tile for x, tile in tiles.items() if tile.any()}
        scores = np.zeros(pixels.values.shape, np.float32)
        filled = 0  # columns
        for (x, tile), prediction in zip(tiles.items(), self.network.predict(list(tiles.values())), strict=True):
            width = tile.shape[1]
            on_the_left = scores[:, x:filled].copy()
            scores[:, x : x + width] = prediction.scores[0, :height, :width]
            if on_the_left.size:
                _fade(on_the_left, scores[:, x:filled])
            filled = x + width
        if self._shared:
            above = paint([self._shared], top, pixels.left, self._shared.bottom, pixels.right, np.float32)
            _fade(above.values.T, scores[: self.overlap].T)
        return Strip(top, pixels.left, scores)


def _fade(old: NDArray[np.floating], new: NDArray[np.floating]) -> None:
    """Makes `new` start as `old` and end as itself, along the rows."""
    width = new.shape[1]
    new += (old - new) * np.linspace(1, 0, width + 2, dtype=np.float32)[1:-1]


def stitch(strips: Iterable[Strip], network: Network) -> Iterator[Strip]:
    """The scores of a whole image, from the top down."""
    stitcher = Stitcher(network)
    for strip in strips:
        yield from stitcher.push(strip)
    yield from stitcher.finish()
