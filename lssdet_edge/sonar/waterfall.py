"""Pings into a picture of the seabed with square pixels.

Rows run in the order of the pings. Column 0 is the first to starboard of the track, and port columns are negative.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.imaging.strips import Strip, join, paint
from lssdet_edge.sonar.averaging import Floats
from lssdet_edge.sonar.blocks import PORT, STARBOARD, PingBlock
from lssdet_edge.sonar.ground import Sides
from lssdet_edge.sonar.levelling import Leveller
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.placing import Ending, Placed, Placer
from lssdet_edge.sonar.series import Values
from lssdet_edge.sonar.track import POSE, Poses
from lssdet_edge.sonar.water_column import LAYERS, Strengths, strengths_of

SEABED_LEVEL = 64  # of 255; 0 is kept for no data
GAP_ROWS = 32  # the blank rows that stand for a gap in the pings
WIDEST_STEP = 1.0  # m, or four usual steps: pings that are further apart are not blended
MOST_PILED = 192  # pings that a row keeps while the sonar stands still
# Lines and rows are made in batches of about this many pixels, which is enough to hide NumPy's cost a call, and
# still fits the processor's cache.
PIXELS_AT_ONCE = 2**18
FEWEST_AT_ONCE, MOST_AT_ONCE = 32, 512


@dataclass(frozen=True)
class Rows:
    """Some rows of a waterfall: uint8 pixels, and the sonar's pose and the echoes in the water at each row.

    `is_newest` marks those of a prompt line after which it waits for more pings.
    """

    pixels: Strip
    poses: Poses
    water: Strengths
    is_gap: bool = False
    is_newest: bool = False


class Waterfall:
    """Takes pings, and gives rows of `pixel` metres. The result does not depend on when it is asked for.

    `left`, `right` and `bottom` are the edges of all that it has given. `restarts` are the rows at which to go on after
    each gap, for a line that must match its drawing at another scale. `live` and `prompt` are those of its `placer`.
    """

    def __init__(self, pixel: float, live: bool = False, restarts: Iterable[int] = (), prompt: bool = False):
        self.pixel = pixel
        self.placer = Placer(live, prompt)
        self.counts = self.placer.counts
        self.left = 0
        self.right = 1
        self.bottom = 0
        self._leveller = Leveller(pixel)
        self._restarts = iter(restarts)
        self._start_run()

    def extend(self, pings: Iterable[Ping | PingBlock]) -> Iterator[Rows]:
        """Checks and counts the pings, and gives the rows that they complete."""
        for placed in self.placer.extend(pings):
            if self.placer.prompt:
                drawn = list(self._draw(placed))
                yield from (replace(rows, is_newest=rows is drawn[-1]) for rows in drawn)
            else:
                yield from self._draw(placed)

    def finish(self) -> Iterator[Rows]:
        """The rows of the pings that were waiting for more."""
        for placed in self.placer.finish():
            yield from self._draw(placed)

    def _draw(self, placed: Placed) -> Iterator[Rows]:
        """The rows that the next block completes."""
        pings, poses, ending = placed
        self._leveller.learn(pings, poses["altitude"])
        columns = 2 * pings.facts["far"].max() / self.pixel
        at_once = int(np.clip(PIXELS_AT_ONCE / columns, FEWEST_AT_ONCE, MOST_AT_ONCE))
        for start in range(0, len(pings), at_once):
            self._add_lines(pings[start : start + at_once], poses[start : start + at_once])
            yield from self._rows(self._along[-1] - 1, at_once)
        if ending is not Ending.MORE_PINGS:
            yield from self._rows(self._along[-1] + 0.5, at_once)
        if ending is Ending.GAP:
            yield self._gap()
            self._start_run()

    def _start_run(self) -> None:
        """Clears the pings that later rows may draw on: their levelled lines, poses, water and distances in rows."""
        self._lines: list[Strip] = []
        self._poses = np.empty(0, POSE)
        self._water = np.empty((0, 2, LAYERS), np.float32)
        self._along = np.empty(0)

    def _gap(self) -> Rows:
        rows = max(next(self._restarts, self.bottom + GAP_ROWS) - self.bottom, 1)
        blank = Strip(self.bottom, 0, np.zeros((rows, 1), np.uint8))
        silence = np.zeros((rows, 2, LAYERS), np.float32)
        return self._give(Rows(blank, self._poses[-1:].repeat(rows), silence, is_gap=True))

    def _add_lines(self, pings: PingBlock, poses: Poses) -> None:
        sides = Sides(pings, poses["altitude"], self.pixel)
        levelled = self._leveller.levelled(sides)
        reaches = np.broadcast_to(sides.reach.max((0, 2)), 2)
        port, starboard = (levelled[:, side, : int(reaches[side] / self.pixel)] for side in (PORT, STARBOARD))
        self._lines.append(Strip(len(self._along), -port.shape[1], np.hstack([port[:, ::-1], starboard])))
        self._water = np.concatenate([self._water, strengths_of(sides)])
        last = self._along[-1] if len(self._along) else self.bottom
        self._along = np.append(self._along, last + np.cumsum(poses["step"]) / self.pixel)
        self._poses = np.concatenate([self._poses, poses], dtype=POSE)

    def _rows(self, until: float, at_once: int) -> Iterator[Rows]:
        """Each row is a weighted mean of the pings near it, which blends sparse pings and averages dense ones."""
        lines = join(self._lines)
        steps = np.diff(self._along)
        usual = float(np.median(steps)) if len(steps) else 1.0
        steps = np.where(steps > max(WIDEST_STEP / self.pixel, 4 * usual), usual, steps).clip(1)
        reach_behind = np.append(1, steps)
        reach_ahead = np.append(steps, 1)
        ragged = np.flatnonzero(lines.values.min(0) == 0)
        while self.bottom <= until:
            rows = np.arange(self.bottom, min(self.bottom + at_once, math.floor(until) + 1))
            picks, weights = _nearby(rows, self._along, reach_behind, reach_ahead)
            strip = Strip(self.bottom, lines.left, _blend(lines.values, picks, weights, ragged))
            nearest = np.interp(rows, self._along, np.arange(len(self._along))).round().astype(int)
            yield self._give(Rows(strip, self._poses_at(rows, nearest), self._water[nearest]))
        self._forget_drawn(lines)

    def _forget_drawn(self, lines: Strip) -> None:
        first_needed = int(np.searchsorted(self._along, self.bottom - 1)) - 1
        # A sonar that stands still piles pings on one row, and only the last of them are kept.
        first = max(first_needed, len(self._along) - MOST_PILED, 0)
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


def _nearby(rows: NDArray[np.integer], along: Values, behind: Values, ahead: Values) -> tuple[NDArray[np.intp], Floats]:
    """The lines that each row draws on and their weights, as (turns, rows). A row that has fewer gets weights of 0.

    Each line lies at a row `along`, and its weight falls to 0 over the rows `behind` and `ahead` of that.
    """
    firsts = np.searchsorted(np.maximum.accumulate(along + ahead), rows, "right")
    stops = np.searchsorted(np.minimum.accumulate((along - behind)[::-1])[::-1], rows)
    wanted = firsts + np.arange((stops - firsts).max(initial=0))[:, None]
    picks = np.minimum(wanted, len(along) - 1)
    apart = rows - along[picks]
    weights = (1 - np.where(apart > 0, apart / ahead[picks], -apart / behind[picks])).clip(0) * (wanted < stops)
    return picks, (weights / np.maximum(weights.sum(0), 1e-9)).astype(np.float32)


def _blend(lines: Floats, picks: NDArray[np.intp], weights: Floats, ragged: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Weighted means of the lines, as pixels. Only in the `ragged` columns do some lines have no data.

    It is no matrix product, because BLAS's threads would spin on the cores that the network needs.
    """
    level = np.zeros((picks.shape[1], lines.shape[1]), np.float32)
    covered = np.zeros((picks.shape[1], len(ragged)), np.float32)
    has_data = lines[:, ragged] > 0
    for chosen, shares in zip(picks, weights[..., None], strict=True):
        values = lines[chosen]
        values *= shares * SEABED_LEVEL
        level += values
        covered += shares * has_data[chosen]
    level[:, ragged] /= np.maximum(covered, 0.5)
    level += 0.5
    pixels = np.clip(level, 1, 255, out=level).astype(np.uint8)
    pixels[:, ragged] *= covered > 0.5
    pixels[~weights.any(0)] = 0
    return pixels
