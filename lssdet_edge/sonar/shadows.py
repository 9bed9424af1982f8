"""A target's height above the seabed, from the length of its shadow."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar.series import running_median

ROWS_BEFORE, ROWS_AFTER = 96, 16  # around a target, which show the seabed that its shadow falls on
DARK = 0.55  # of that seabed's level: what is under it counts toward a shadow
DARK_ON_AVERAGE = 0.42
SHORTEST = 0.2  # m, of a shadow
LOWEST = 0.1  # m: dark speckle passes for the shadow of anything lower
LATEST_START = 0.5  # m beyond the target's outline
BAND = 0.5  # m along the track, over which the speckle is averaged
MOST_BANDS = 64


def height_of(mask: Strip, pixels: Strip, pixel: float, altitudes: NDArray[np.float64]) -> float | None:
    """The height in metres of a target's tallest part, or None if it casts no shadow.

    Args:
        mask: The target, on the starboard side. Mirror both strips for one to port.
        pixels: The levelled waterfall from column 0 outward, with the rows around the target.
        pixel: The side of a pixel in metres.
        altitudes: The sonar's at each of the target's rows.
    """
    near = max(mask.left, 0)
    top = mask.top - pixels.top
    bottom = mask.bottom - pixels.top
    outward = pixels.values[:, near:]
    around = np.vstack([outward[:top:4], outward[bottom::4]])
    if not around.size:
        return None
    seabed = np.median(around, 0)
    band = min(max(round(BAND / pixel), 3), max((bottom - top) // 3, 1))  # rows
    starts = range(0, bottom - top - band + 1, max(band // 3, (bottom - top) // MOST_BANDS, 1))
    heights = np.zeros(len(starts))
    for number, start in enumerate(starts):
        covered = np.flatnonzero(mask.values[start : start + band].any(0)) + mask.left - near
        rows = outward[top + start : top + start + band]
        if not len(covered):
            continue
        # Where there is no data, there is no shadow.
        level = np.where(rows.all(0) & (seabed > 0), rows.mean(0) / np.maximum(seabed, 1), 1)
        first = max(covered[0], 0)
        shadow = _shadow(level[first:], covered[-1] - first + max(round(LATEST_START / pixel), 3))
        if len(shadow) >= max(SHORTEST / pixel, 2):
            altitude = float(altitudes[start + band // 2])
            # The ray that grazes the top ends the shadow, so the triangles are similar in slant range.
            to_top, to_end = (math.hypot((near + first + x) * pixel, altitude) for x in (shadow.start, shadow.stop))
            heights[number] = altitude * (1 - to_top / to_end)
    height = float(running_median(heights, 1).max())
    return height if height >= LOWEST else None


def _shadow(level: NDArray[np.floating], latest_start: int) -> range:
    """The run of columns with the most darkness in it, of those that start by `latest_start`. It may be empty."""
    darkness = np.append(0, np.cumsum(DARK - level))  # before each column
    at_starts = darkness[: max(latest_start, 0) + 1]
    least_so_far = np.minimum.accumulate(at_starts).take(np.arange(len(darkness)), mode="clip")
    stop = int((darkness - least_so_far).argmax())
    start = int(at_starts[: stop + 1].argmin())
    return range(start, stop) if stop > start and level[start:stop].mean() < DARK_ON_AVERAGE else range(0)
