"""The mean amplitude of echoes between any two ranges, at a cost that does not depend on how far apart those are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.blocks import PORT, SIDES, STARBOARD, Facts, Samples

Floats = NDArray[np.floating]  # of 32 bits, for speed

# Running sums are exact in integers, and five times as quick. An echo's strongest cell becomes this number, which
# leaves room for the sum of MAX_SAMPLES such cells.
FULL_SCALE = 2.0**45


class Averager:
    """Both sides of some pings. Each `cell` samples are first merged into one, so that all later work is less.

    Arrays are (pings, side, values). What is the same for both sides has only one, and so is worked out once.
    """

    def __init__(self, facts: Facts, samples: Sequence[Samples], cell: int):
        counts = facts["count"]
        cells = np.zeros((len(facts), len(SIDES), counts.max() // cell + 2), np.float32)
        for side in SIDES:
            _merge(samples[side][:, : counts[:, side].max()], counts[:, side], cell, cells[:, side])
        self._units = np.maximum(cells.max(2, keepdims=True), np.float32(1e-20)) / np.float32(FULL_SCALE)
        cells *= 1 / self._units
        self._cells = cells
        self._sums = np.zeros(cells.shape, np.int64)  # of the cells before each
        np.cumsum(cells[..., :-1].astype(np.int64), 2, out=self._sums[..., 1:])
        self._firsts = np.arange(0, cells.size, cells.shape[2]).reshape(-1, len(SIDES), 1)  # of each echo's cells
        self._near = by_side(facts["near"])
        self._lengths = by_side(counts / cell)  # in cells
        self._cells_a_metre = by_side(counts / cell / np.maximum(facts["far"] - facts["near"], 1e-6))

    def means(self, edges: Floats) -> Floats:
        """The mean amplitude between each two of `edges`, in metres of range. 0 where the echo has no samples."""
        at = (edges - self._near) * self._cells_a_metre
        middle = (at[..., 1:] + at[..., :-1]) * 0.5
        half = np.maximum(at[..., 1:] - middle, 0.5)  # a mean over one cell's width interpolates linearly
        low = np.minimum(np.maximum(middle - half, 0), self._lengths)
        high = np.minimum(np.maximum(middle + half, 0), self._lengths)
        first, first_share = places(self._firsts, low)
        last, last_share = places(self._firsts, high)
        total = (self._sums.take(last) - self._sums.take(first)).astype(np.float32)
        total += self._cells.take(last) * last_share
        total -= self._cells.take(first) * first_share
        is_inside = (middle > 0) & (middle < self._lengths)
        total *= is_inside / np.maximum(high - low, 0.5)
        total *= self._units
        return np.maximum(total, 0, out=total)


def by_side(values: NDArray[np.number]) -> Floats:
    """Values of (pings, side) in the shape that an `Averager` takes."""
    are_alike = np.array_equal(values[:, PORT], values[:, STARBOARD])
    return (values[:, :1] if are_alike else values)[..., None].astype(np.float32)


def places(firsts: NDArray[np.intp], at: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Positions along rows, as flat indices and the fractions that are left. `firsts` is where each row starts."""
    whole = np.floor(at)
    return firsts + whole.astype(np.intp), at - whole


def _merge(samples: Samples, counts: NDArray[np.intp], cell: int, means: Floats) -> None:
    """Fills `means` with the mean of each `cell` samples."""
    amplitudes = samples.astype(np.float32, copy=False)
    for offset in range(cell):
        part = amplitudes[:, offset::cell]
        means[:, : part.shape[1]] += part
    if cell > 1:
        means *= 1 / cell
        whole_cells, left_over = np.divmod(counts, cell)
        means[np.arange(len(means)), whole_cells] *= cell / np.maximum(left_over, 1)
