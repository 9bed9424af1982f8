"""Searching a waterfall's rows with one network, or with one for objects and one for wrecks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar.resolution import Resolution
from lssdet_edge.sonar.searchers import WRECK, Searcher
from lssdet_edge.sonar.waterfall import Rows
from lssdet_edge.sonar.wreckage import WreckSearch

ANOTHER_RANGE = 1.4  # the change in the samples' spacing at which the scale is chosen again


class Found(NamedTuple):
    """A blob of scores in the waterfall's pixels, and its class."""

    blob: Strip
    kind: str


class LineSearch:
    """Takes a waterfall's rows at the pixel size of `main`, and gives each blob once it is whole.

    With `wrecks`, that network sees the same rows pooled, and what `main` finds on a wreck is left out.
    """

    def __init__(self, main: Searcher, wrecks: Searcher | None = None):
        self.pixel = main.pixel
        self._main = main
        self._tracer = main.tracer()
        self._wrecks = WreckSearch(wrecks, self.pixel) if wrecks else None
        self._spacing = 0.0  # m between the samples, when the scale was chosen
        self._earlier_windows = 0  # at other scales
        self._smallest_sum = 0.0  # over the rows
        self._rows = 0

    @property
    def windows(self) -> int:
        """How many windows the networks have seen."""
        return self._earlier_windows + self._tracer.windows + (self._wrecks.tracer.windows if self._wrecks else 0)

    @property
    def settled_row(self) -> int:
        """No blob that is still to come starts above it."""
        return min(each.settled_row for each in (self._tracer, self._wrecks) if each)

    @property
    def wreck_parts(self) -> int:
        """The number of blobs that were left out as parts of a wreck."""
        return self._wrecks.parts if self._wrecks else 0

    @property
    def smallest_m(self) -> float | None:
        """The length of the smallest target that the rows so far resolve, on average."""
        return self._smallest_sum / self._rows if self._rows else None

    def push(self, rows: Rows) -> list[Found]:
        """The blobs that these rows complete."""
        blobs = [] if rows.is_gap else self._follow_resolution(rows)
        blobs += self._tracer.push(rows.pixels)
        if self._wrecks is None:
            return self._named([], blobs)
        found = self._named(*self._wrecks.push(rows.pixels, blobs))
        self._wrecks.forget_before(self.settled_row)
        return found

    def finish(self, cut_short: bool = False) -> list[Found]:
        """The blobs of the last rows. `cut_short` is that of `Stitcher.finish`."""
        blobs = self._tracer.finish(cut_short)
        return self._named(*self._wrecks.finish(blobs, cut_short)) if self._wrecks else self._named([], blobs)

    def _named(self, wrecks: list[Strip], others: list[Strip]) -> list[Found]:
        return [Found(blob, WRECK) for blob in wrecks] + [Found(blob, self._main.kind) for blob in others]

    def _follow_resolution(self, rows: Rows) -> list[Strip]:
        """Chooses the scale at the start, and when the sonar's range changes. Gives the last blobs of the old one."""
        resolution = Resolution(float(np.median(rows.poses["spacing"])), float(np.median(rows.poses["step"])))
        blobs = []
        if not self._spacing / ANOTHER_RANGE < resolution.across < self._spacing * ANOTHER_RANGE:
            self._spacing = resolution.across
            pooling = round(self._main.pixel_for(resolution) / self.pixel)
            if pooling != self._tracer.pooling:
                blobs = self._tracer.finish()
                self._earlier_windows += self._tracer.windows
                self._tracer = self._main.tracer(pooling)
                self._tracer.settled_row = rows.pixels.top // pooling * pooling
        self._smallest_sum += resolution.smallest_target(self.pixel * self._tracer.pooling) * len(rows.poses)
        self._rows += len(rows.poses)
        return blobs
