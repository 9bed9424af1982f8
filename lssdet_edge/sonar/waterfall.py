"""Pings into a picture of the seabed with square pixels.

Rows run in the order of the pings. Column 0 is the first to starboard of the track, and port columns are negative.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.imaging.strips import Strip, join, paint
from lssdet_edge.sonar.checks import checked
from lssdet_edge.sonar.ground import Leveller, sides_of
from lssdet_edge.sonar.pings import Ping, PingCounts
from lssdet_edge.sonar.track import POSE, Track
from lssdet_edge.sonar.water_column import LAYERS, Strengths, strengths_of

Poses = NDArray[np.void]

SEABED_LEVEL = 64  # of 255; 0 is kept for no data
# Pings are placed a block at a time, with some on each side for context. The first block is long, so that the
# levelling has seen plain seabed before it is used.
FIRST_BLOCK = 256
BLOCK = 64
BEFORE = 192
AFTER = 64
BEFORE_ROUNDED = 768  # where the fixes are rounded, and so seldom change
GAP_SECONDS = 3.0  # a longer pause in the pings is a gap
GAP_ROWS = 32  # the blank rows that stand for one
WIDEST_STEP = 1.0  # m, or four usual steps: pings that are further apart are not blended
ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Rows:
    """Some rows of a waterfall: uint8 pixels, and the sonar's pose and the echoes in the water at each row."""

    pixels: Strip
    poses: Poses
    water: Strengths
    is_gap: bool = False


class Waterfall:
    """Takes pings, and gives rows of `pixel` metres. The result does not depend on when it is asked for.

    `left`, `right` and `bottom` are the edges of all that it has given, and `latest_time` is the newest ping's.
    `restarts` are the rows at which to go on after each gap, for a line that must match its drawing at another scale.
    """

    def __init__(self, pixel: float, live: bool = False, restarts: Iterable[int] = ()):
        self.pixel = pixel
        self.counts = PingCounts()
        self.left = 0
        self.right = 1
        self.bottom = 0
        self._live = live
        self._leveller = Leveller()
        self.latest_time = math.nan
        self._restarts = iter(restarts)
        self._drawn = 0  # pings
        self._start_run()

    def extend(self, pings: Iterable[Ping]) -> Iterator[Rows]:
        """Checks and counts the pings, and gives the rows that they complete."""
        for ping in map(checked, pings):
            if not (ping.port or ping.starboard):
                self.counts.skipped += 1
                continue
            self.counts.used += 1
            if math.isnan(ping.lon):
                self.counts.without_fix += 1
            if abs(ping.time - self.latest_time) > GAP_SECONDS:
                yield from self._gap()
            if math.isfinite(ping.time):
                self.latest_time = ping.time
            self._pings.append(ping)
            block = BLOCK if self._placed else FIRST_BLOCK
            if len(self._pings) - self._placed >= block + AFTER:
                yield from self._place(len(self._pings) - AFTER)

    def finish(self) -> Iterator[Rows]:
        """The rows of the pings that were waiting for more."""
        if self._pings:
            yield from self._place(len(self._pings))
            yield from self._rows(self._along[-1] + 0.5)

    def _start_run(self) -> None:
        """A run is a stretch of pings with no gap."""
        self._track = Track(self._live)
        self._pings: list[Ping] = []
        self._placed = 0  # of those
        # Placed pings that later rows may draw on: their levelled lines, poses, water and distances in rows.
        self._lines: list[Strip] = []
        self._poses = np.empty(0, POSE)
        self._water = np.empty((0, 2, LAYERS), np.float32)
        self._along = np.empty(0)

    def _gap(self) -> Iterator[Rows]:
        yield from self.finish()
        self.counts.gaps += 1
        rows = max(next(self._restarts, self.bottom + GAP_ROWS) - self.bottom, 1)
        blank = Strip(self.bottom, 0, np.zeros((rows, 1), np.uint8))
        yield self._give(
            Rows(blank, self._poses[-1:].repeat(rows), np.zeros((rows, 2, LAYERS), np.float32), is_gap=True)
        )
        self._start_run()

    def _place(self, stop: int) -> Iterator[Rows]:
        """Draws the waiting pings before `stop`."""
        pings = self._pings[self._placed : stop]
        poses, findings = self._track.follow(self._pings)
        poses = poses[self._placed : stop]
        poses["index"] = self._drawn + np.arange(len(poses))
        self._drawn += len(poses)
        for finding, holds in findings.items():
            self.counts.note(finding, int(np.count_nonzero(holds[self._placed : stop])))
        self._placed = min(stop, BEFORE_ROUNDED if self._track.has_rounded_fixes else BEFORE)
        del self._pings[: stop - self._placed]
        self.counts.without_speed += int(poses["guessed"].sum())
        self._leveller.learn(pings, poses["altitude"])
        for start in range(0, len(pings), BLOCK):
            self._add_lines(pings[start : start + BLOCK], poses[start : start + BLOCK])
            yield from self._rows(self._along[-1] - 1)

    def _add_lines(self, pings: list[Ping], poses: Poses) -> None:
        sides = sides_of(pings, poses["altitude"])
        port, starboard = self._leveller.ground(sides, self.pixel)
        self._water = np.concatenate([self._water, strengths_of(sides)])
        # Strips are 0 where they hold nothing, so a true 0 is raised a little.
        lines = np.nan_to_num(np.hstack([port[:, ::-1], starboard]) + np.float32(1e-3))
        self._lines.append(Strip(len(self._along), -port.shape[1], lines))
        last = self._along[-1] if len(self._along) else self.bottom
        self._along = np.append(self._along, last + np.cumsum(poses["step"]) / self.pixel)
        self._poses = np.append(self._poses, poses)

    def _rows(self, until: float) -> Iterator[Rows]:
        """Each row is a weighted mean of the pings near it, which blends sparse pings and averages dense ones."""
        lines = join(self._lines)
        steps = np.diff(self._along)
        usual = float(np.median(steps)) if len(steps) else 1.0
        steps = np.where(steps > max(WIDEST_STEP / self.pixel, 4 * usual), usual, steps).clip(1)
        reach_behind = np.append(1, steps)
        reach_ahead = np.append(steps, 1)
        ragged = np.flatnonzero(~lines.values.all(0))
        while self.bottom <= until:
            rows = np.arange(self.bottom, min(self.bottom + ROWS_AT_ONCE, math.floor(until) + 1))
            apart = rows[:, None] - self._along
            weights = 1 - np.where(apart > 0, apart / reach_ahead, -apart / reach_behind)
            pixels = _blend(weights.clip(0).astype(np.float32), lines.values, ragged)
            nearest = np.interp(rows, self._along, np.arange(len(self._along))).round().astype(int)
            strip = Strip(self.bottom, lines.left, pixels)
            yield self._give(Rows(strip, self._poses_at(rows, nearest), self._water[nearest]))
        self._forget_drawn(lines)

    def _forget_drawn(self, lines: Strip) -> None:
        first_needed = int(np.searchsorted(self._along, self.bottom - 1)) - 1
        # A sonar that stands still piles pings on one row, and only the last of them are kept.
        first = max(first_needed, len(self._along) - BEFORE, 0)
        kept = Strip(0, lines.left, lines.values[first:])
        columns = kept.trimmed() or Strip(0, 0, np.zeros((1, 1)))
        self._lines = [paint([kept], 0, columns.left, kept.bottom, columns.right, np.float32)]
        self._poses = self._poses[first:]
        self._water = self._water[first:]
        self._along = self._along[first:]

    def _poses_at(self, rows: NDArray[np.integer], nearest: NDArray[np.integer]) -> Poses:
        """The nearest ping's, moved along the heading to the row."""
        poses = self._poses[nearest]
        ahead = (rows - self._along[nearest])[:, None] * self.pixel
        poses["lonlat"] = geodesy.moved(poses["lonlat"], ahead * geodesy.toward(poses["heading"]))
        return poses

    def _give(self, rows: Rows) -> Rows:
        pixels = rows.pixels
        self.left = min(self.left, pixels.left)
        self.right = max(self.right, pixels.right)
        self.bottom = pixels.bottom
        return rows


def _blend(weights: NDArray[np.float32], lines: NDArray[np.float32], ragged: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Weighted means of the lines, as pixels. Only in the `ragged` columns do some lines have no data.

    It is no matrix product, because BLAS's threads would spin on the cores that the network needs.
    """
    weights = weights / np.maximum(weights.sum(1, keepdims=True), np.float32(1e-9))
    level = np.zeros((len(weights), lines.shape[1]), np.float32)
    covered = np.zeros((len(weights), len(ragged)), np.float32)
    most_lines = np.count_nonzero(weights, axis=1).max()
    # Each turn adds one line to every row, the heaviest first.
    for picks in np.argsort(-weights, 1).T[:most_lines]:
        values = lines[picks]
        shares = weights[np.arange(len(picks)), picks, None]
        covered += shares * (values[:, ragged] > 0)
        values *= shares * SEABED_LEVEL
        level += values
    level[:, ragged] /= np.maximum(covered, 0.5)
    level += 0.5
    pixels = np.clip(level, 1, 255, out=level).astype(np.uint8)
    pixels[:, ragged] *= covered > 0.5
    pixels[~weights.any(1)] = 0
    return pixels
