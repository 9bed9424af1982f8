"""Smoothing and filling values that come once a ping, with NaN for those that are not known."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

NEARBY = 160  # pings each way that show what is usual, however long a stretch is


def running_median(values: Values, reach: int) -> Values:
    """Along the first axis, over `reach` values each way. NaN where any of them is."""
    ordered = np.sort(values[_windows(len(values), reach)], 1)  # with NaN last
    return np.where(np.isnan(ordered[:, -1]), np.nan, ordered[:, reach])


@functools.lru_cache(64)
def _windows(count: int, reach: int) -> NDArray[np.intp]:
    return np.lib.stride_tricks.sliding_window_view(np.pad(np.arange(count), reach, "reflect"), 2 * reach + 1).copy()


def mostly(flags: NDArray[np.bool_], at: NDArray[np.number], reach: float) -> NDArray[np.bool_]:
    """Whether most of the flags within `reach` of each are set. `at` is where they lie, in rising order."""
    set_before = np.append(0, np.cumsum(flags))
    starts = np.searchsorted(at, at - reach)
    stops = np.searchsorted(at, at + reach, "right")
    return set_before[stops] - set_before[starts] > (stops - starts) / 2


def filled(values: Values) -> Values:
    """With the unknown ones interpolated, unless none is known."""
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else values


def extrapolated(at: Values, knots: Values, values: Values, baseline: float) -> Values:
    """Interpolates, and beyond each end keeps the slope of the last `baseline`."""
    result = np.interp(at, knots, values)
    reach = min(baseline, knots[-1] - knots[0])
    if reach:
        after_first, before_last = np.interp([knots[0] + reach, knots[-1] - reach], knots, values)
        result += np.minimum(at - knots[0], 0) * (after_first - values[0]) / reach
        result += np.maximum(at - knots[-1], 0) * (values[-1] - before_last) / reach
    return result


def distance_to_nearest(at: NDArray[np.number], marks: NDArray[np.number]) -> Values:
    """How far each of `at` is from the nearest of the sorted `marks`."""
    padded = np.concatenate([[-np.inf], marks, [np.inf]])
    after = np.searchsorted(padded, at)
    return np.minimum(padded[after] - at, at - padded[after - 1])
