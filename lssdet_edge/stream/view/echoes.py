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
BAND_CENTRES = (np.arange(BANDS) + 0.5) * SIDE / BANDS


class _Layout(NamedTuple):
    """The columns of a side that an echo fills, and its number of samples."""

    first: int
    end: int
    samples: int


class Painter:
    """Draws the pings of one line. It learns their gain as they come, so the first can be shown at once."""

    def __init__(self) -> None:
        self._port = _Gain()
        self._starboard = _Gain()

    def rows(self, pings: Sequence[Ping]) -> NDArray[np.uint8]:
        """(N, 2 * SIDE), each to the scale of its own ping's range. A side with no echo is black."""
        rows = np.empty((len(pings), 2 * SIDE), np.uint8)
        reaches = [reach_of(ping) for ping in pings]
        rows[:, SIDE - 1 :: -1] = self._port.greys(_amplitudes([ping.port for ping in pings], reaches))
        rows[:, SIDE:] = self._starboard.greys(_amplitudes([ping.starboard for ping in pings], reaches))
        return rows


def reach_of(ping: Ping) -> float:
    """The metres at the edges of its row."""
    return max((echo.far for echo in ping.echoes if is_range(echo.near, echo.far)), default=0.0)


def _amplitudes(echoes: Sequence[Echo | None], reaches: Sequence[float]) -> NDArray[np.float32]:
    """(N, SIDE), outward from the track. Runs of alike echoes are resampled in one go."""
    amplitudes = np.zeros((len(echoes), SIDE), np.float32)
    layouts = [_layout(echo, reach) for echo, reach in zip(echoes, reaches, strict=True)]
    top = 0
    for layout, run in itertools.groupby(layouts):
        bottom = top + len(list(run))
        if layout:
            samples = np.array([echo.samples for echo in echoes[top:bottom] if echo], np.float32)
            size = (layout.end - layout.first, bottom - top)
            if samples.shape[1] != size[0]:
                samples = np.asarray(Image.fromarray(samples).resize(size, Image.Resampling.BOX))
            amplitudes[top:bottom, layout.first : layout.end] = samples
        top = bottom
    if not (amplitudes.min() >= 0 and amplitudes.max() < STRONGEST):  # these pings have not been checked yet
        amplitudes[~((amplitudes >= 0) & (amplitudes < STRONGEST))] = 0
    return amplitudes


def _layout(echo: Echo | None, reach: float) -> _Layout | None:
    if not echo or not len(echo.samples) or not is_range(echo.near, echo.far):
        return None
    first, end = round(SIDE * echo.near / reach), round(SIDE * echo.far / reach)
    return _Layout(first, end, len(echo.samples)) if first < end else None


class _Gain:
    """One side's usual amplitude at each range."""

    def __init__(self) -> None:
        self._means = np.zeros(BANDS)
        self._pings = 0  # that the means stand for

    def greys(self, amplitudes: NDArray[np.float32]) -> NDArray[np.float32]:
        """Learns from the rows, and turns them into greys in place."""
        heard = int(np.count_nonzero(amplitudes.any(1)))
        if not heard:
            return amplitudes
        means = amplitudes.sum(0).reshape(BANDS, -1).mean(1) / heard
        self._pings = min(self._pings, MEMORY) + heard
        self._means += (means - self._means) * heard / self._pings
        # No range gets more gain than one beyond it, or the water column would be as bright as the seabed.
        usual = np.maximum.accumulate(self._means[::-1])[::-1]
        usual = np.interp(np.arange(SIDE), BAND_CENTRES, np.maximum(usual, 1e-3 * usual[0]))
        amplitudes *= (SEABED_GREY**2 / np.maximum(usual, 1e-30)).astype(np.float32)
        np.sqrt(amplitudes, out=amplitudes)
        return np.minimum(amplitudes, 255, out=amplitudes)
