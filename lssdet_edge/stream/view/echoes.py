"""Pings as rows of grey, as a sonar's own display has them: in slant range, with the track in the middle."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.sonar.pings import STRONGEST, Echo, Ping, is_range

SIDE = 1024  # px from the track to the end of a ping's range
BANDS = 64  # of range on a side, each with its own gain
MEMORY = 400  # pings, over which the gain follows the seabed
SEABED_GREY = 114  # of 255. Grey goes with the root of the amplitude, so an echo of five times the seabed's is white.
COLUMNS = np.arange(SIDE) + 0.5
BAND_CENTRES = (np.arange(BANDS) + 0.5) * SIDE / BANDS


class _Layout(NamedTuple):
    """The ranges of an echo, its number of samples, and the range of its ping."""

    near: float
    far: float
    samples: int
    reach: float


class Painter:
    """Draws the pings of one line. It learns their gain as they come, so the first can be shown at once."""

    def __init__(self) -> None:
        self._means = np.zeros((2, BANDS), np.float32)  # each side's usual amplitude at each range
        self._pings = np.zeros((2, 1), np.float32)  # that those stand for

    def rows(self, pings: Sequence[Ping], reaches: Sequence[float]) -> NDArray[np.uint8]:
        """(N, 2 * SIDE), each to the scale of its own ping's `reach_of`. A side with no echo is black."""
        levels = np.zeros((2, len(pings), SIDE), np.float32)  # outward from the track
        _resample([ping.port for ping in pings], reaches, levels[0])
        _resample([ping.starboard for ping in pings], reaches, levels[1])
        if not (levels.min() >= 0 and levels.max() < STRONGEST):  # these pings have not been checked yet
            levels[~((levels >= 0) & (levels < STRONGEST))] = 0
        levels *= self._gains(levels)[:, None]
        np.sqrt(levels, out=levels)
        port, starboard = np.minimum(levels, 255, out=levels).astype(np.uint8)
        return np.hstack([port[:, ::-1], starboard])

    def _gains(self, amplitudes: NDArray[np.float32]) -> NDArray[np.float32]:
        """(2, SIDE), after learning from these rows."""
        heard = np.count_nonzero(amplitudes.max(2), 1, keepdims=True)
        sums = amplitudes.sum(1).reshape(2, BANDS, -1).sum(2) * (BANDS / SIDE)
        self._pings = np.minimum(self._pings, MEMORY) + heard
        self._means += (sums - heard * self._means) / np.maximum(self._pings, 1)
        # No range gets more gain than one beyond it, or the water column would be as bright as the seabed.
        usual = np.maximum.accumulate(self._means[:, ::-1], 1)[:, ::-1]
        gains = SEABED_GREY**2 / np.maximum(usual, 1e-3 * usual[:, :1] + 1e-30)
        return np.array([np.interp(COLUMNS, BAND_CENTRES, side) for side in gains], np.float32)


def reach_of(ping: Ping) -> float:
    """The metres at the edges of its row."""
    reach = max(ping.port.far if ping.port else 0.0, ping.starboard.far if ping.starboard else 0.0)
    return reach if is_range(0, reach) else 0.0


def _resample(echoes: Sequence[Echo | None], reaches: Sequence[float], rows: NDArray[np.float32]) -> None:
    """Puts each echo into its row, at its ranges. Runs of alike echoes are done in one go."""
    layouts = [
        _Layout(echo.near, echo.far, len(echo.samples), reach) if echo else None
        for echo, reach in zip(echoes, reaches, strict=True)
    ]
    bottom = 0
    for layout, run in itertools.groupby(layouts):
        top, bottom = bottom, bottom + len(list(run))
        if not (layout and layout.samples and 0 <= layout.near < layout.far <= layout.reach):
            continue
        first = min(round(SIDE * layout.near / layout.reach), SIDE - 1)
        width = max(round(SIDE * layout.far / layout.reach) - first, 1)
        samples = np.array([echo.samples for echo in echoes[top:bottom] if echo], np.float32)
        if layout.samples != width:
            samples = np.asarray(Image.fromarray(samples).resize((width, bottom - top), Image.Resampling.BOX))
        rows[top:bottom, first : first + width] = samples
