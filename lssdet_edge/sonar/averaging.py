"""The mean amplitude of echoes between any two ranges, at a cost that does not depend on how far apart those are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.blocks import PORT, SIDES, STARBOARD, Facts, Samples

Floats = NDArray[np.floating]  # of 32 bits, for speed

# Running sums are exact in integers, and five times as quick. An echo's strongest cell becomes this number, which
# leaves room for the sum of MAX_SAMPLES such cells.
FULL_SCALE = 2.0**45


class _Sums(NamedTuple):
    """Of the cells from an echo's start up to some places `at`: of the whole ones, and of the last one's share."""

    at: Floats
    whole: NDArray[np.int64]
    rest: Floats

    def part(self, chosen: slice) -> _Sums:
        return _Sums(self.at[..., chosen], self.whole[..., chosen], self.rest[..., chosen])


class Averager:
    """Both sides of some pings. Each `cell` samples are first merged into one, so that all later work is less.

    Arrays are (pings, side, values). What is the same for both sides has only one, and so is worked out once.
    """

    def __init__(self, facts: Facts, samples: Sequence[Samples], cell: int):
        counts = facts["count"]
        longest = int(counts.max())
        cells = np.empty((len(facts), len(SIDES), longest // cell + 2), np.float32)
        for side in SIDES:
            _merge(samples[side][:, :longest], counts[:, side], cell, cells[:, side])
        strongest = np.maximum(cells.max(2, keepdims=True), np.float32(1e-20))
        cells *= FULL_SCALE / strongest
        self._units = strongest / (FULL_SCALE * cell)  # the amplitude that 1 in a cell stands for
        self._cells = cells
        self._sums = np.empty(cells.shape, np.int64)  # of the cells before each
        self._sums[..., 0] = 0
        self._sums[..., 1:] = cells[..., :-1]
        np.cumsum(self._sums, 2, out=self._sums)
        self._firsts = np.arange(0, cells.size, cells.shape[2]).reshape(-1, len(SIDES), 1)  # of each echo's cells
        self._near = by_side(facts["near"])
        self._lengths = by_side(counts / cell)  # in cells
        self._cells_a_metre = by_side(counts / cell / np.maximum(facts["far"] - facts["near"], 1e-6))

    def means(self, edges: Floats) -> Floats:
        """The mean amplitude between each two of `edges`, in metres of range. 0 where the echo has no samples."""
        at = (edges - self._near) * self._cells_a_metre
        # Under the sonar, steps are narrower than a cell and are widened. The others share their edges.
        is_narrow = (np.diff(at) < 1).any((0, 1))
        narrow = int(np.flatnonzero(is_narrow).max(initial=-1)) + 1
        middle = (at[..., 1:] + at[..., :-1]) * 0.5
        means = np.empty((*self._units.shape[:2], middle.shape[-1]), np.float32)
        if narrow:
            half = np.maximum(at[..., 1 : narrow + 1] - middle[..., :narrow], 0.5)  # which interpolates linearly
            low = self._up_to(middle[..., :narrow] - half)
            high = self._up_to(middle[..., :narrow] + half)
            means[..., :narrow] = _mean_between(low, high)
        wide = self._up_to(at[..., narrow:])
        means[..., narrow:] = _mean_between(wide.part(slice(None, -1)), wide.part(slice(1, None)))
        means *= self._units * ((middle > 0) & (middle < self._lengths))
        return np.maximum(means, 0, out=means)

    def _up_to(self, at: Floats) -> _Sums:
        at = np.minimum(np.maximum(at, 0), self._lengths)
        index, share = places(self._firsts, at)
        return _Sums(at, self._sums.take(index, mode="clip"), self._cells.take(index, mode="clip") * share)


def _mean_between(low: _Sums, high: _Sums) -> Floats:
    total = (high.whole - low.whole).astype(np.float32)
    total += high.rest
    total -= low.rest
    total /= np.maximum(high.at - low.at, 0.5)
    return total


def by_side(values: NDArray[np.number]) -> Floats:
    """Values of (pings, side) in the shape that an `Averager` takes."""
    are_alike = np.array_equal(values[:, PORT], values[:, STARBOARD])
    return (values[:, :1] if are_alike else values)[..., None].astype(np.float32)


def places(firsts: NDArray[np.intp], at: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Positions along rows, as flat indices and the fractions that are left. `firsts` is where each row starts."""
    whole = np.floor(at)
    return firsts + whole.astype(np.intp), at - whole


def _merge(samples: Samples, counts: NDArray[np.intp], cell: int, sums: Floats) -> None:
    """Fills `sums` with that of each `cell` samples, and with 0 beyond them."""
    merged = samples[:, ::cell].astype(np.float32, copy=cell > 1)
    for offset in range(1, cell):
        part = samples[:, offset::cell]
        merged[:, : part.shape[1]] += part
    sums[:, : merged.shape[1]] = merged
    sums[:, merged.shape[1] :] = 0
    if cell > 1:
        whole_cells, left_over = np.divmod(counts, cell)
        sums[np.arange(len(sums)), whole_cells] *= cell / np.maximum(left_over, 1)  # as if it were full
