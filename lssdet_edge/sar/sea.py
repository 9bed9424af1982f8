"""A test, over ten times cheaper than the network, for what is more than speckle.

It sets the brightest spot of each small cell against the sea around that spot, at two scales, and looks for a cell
that is out of line with the rest. So it needs no model of the clutter, and wind that changes in a tile hides nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

CELL, BLOCK = 32, 8  # px
SLICE = 128 * CELL
WIDEST = 7  # blocks: what is bright and wider than this both ways is taken for sea
SATURATED = 250
# The peaks of speckle follow a Gumbel law, whose median is 1.2 of its scale above its first decile.
OUTLIER = 5.0  # such distances above the median
CEILINGS = np.array([2.8, 2.2])  # for spots of 4 and 8 px: times the sea's level, however rough that is
FEWEST_CELLS = 24


def contrasts(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(scale, row, column): each cell's brightest spot over the sea around it. A saturated cell's is infinite."""
    rows, columns = (-(-side // CELL) for side in pixels.shape)
    if rows * CELL > len(pixels):
        pixels = np.pad(pixels, ((0, -len(pixels) % CELL), (0, 0)), "symmetric")
    # In slices, which stay in cache.
    parts = [_spots(pixels[:, x : x + SLICE]) for x in range(0, pixels.shape[1], SLICE)]
    fours, eights, blocks, brightest = (np.hstack(each) for each in zip(*parts, strict=True))
    level = _sea_level(blocks) + np.float32(BLOCK**2)
    peaks = _peaks(np.vstack([4 * fours / level, eights / level]), CELL // BLOCK).reshape(2, rows, columns)
    return np.where(brightest >= SATURATED, np.float32(np.inf), peaks)


def stands_out(peaks: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which cells of a tile's `contrasts` hold something. All with data do, where there are too few to compare."""
    ordered = np.sort(peaks[:, (peaks[1] > 0.5) & (peaks[1] < np.inf)])
    if (count := ordered.shape[1]) < FEWEST_CELLS:
        return peaks[0] > 0
    low, middle = ordered[:, count // 10], ordered[:, count // 2]
    return np.asarray((peaks > np.minimum(middle + OUTLIER * (middle - low), CEILINGS)[:, None, None]).any(0))


def _spots(pixels: NDArray[np.uint8]) -> tuple[NDArray[Any], ...]:
    """For each block, its brightest sums of 4 x 4 and of 8 x 8, and its own sum. For each cell, its brightest pixel."""
    if pixels.shape[1] % CELL:
        pixels = np.pad(pixels, ((0, 0), (0, -pixels.shape[1] % CELL)), "symmetric")
    fours = _overlapping(_halved(pixels))
    eights = _overlapping(fours[::2, ::2])
    return _peaks(fours, 4), _peaks(eights, 2), eights[::2, ::2], _peaks(pixels, CELL)


def _sea_level(blocks: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """A morphological opening, which removes ships and keeps fronts, grown by the block that a front runs through."""
    level = blocks
    for _ in range(2):  # down, and then across
        level = level.take(np.arange(-WIDEST, len(level) + WIDEST), 0, mode="clip")
        level = np.ascontiguousarray(_running(np.minimum, level, WIDEST).T)
    for _ in range(2):
        level = np.ascontiguousarray(_running(np.maximum, level, WIDEST + 2).T)
    return level


def _running(extreme: np.ufunc, values: NDArray[Any], rows: int) -> NDArray[Any]:
    done = 1
    while step := min(done, rows - done):
        values, done = extreme(values[:-step], values[step:]), done + step
    return values


def _halved(pixels: NDArray[np.uint8]) -> NDArray[np.integer]:
    """Sums of 2 x 2. Two pixels side by side are one 16-bit number, which spares NumPy its slow strided sums."""
    upper, lower = (pixels[row::2].copy().view(np.uint16) for row in (0, 1))
    sums = upper & 255
    sums += np.right_shift(upper, 8, out=upper)
    sums += np.bitwise_and(lower, 255, out=upper)
    sums += np.right_shift(lower, 8, out=lower)
    return sums


def _overlapping(values: NDArray[Any]) -> NDArray[Any]:
    """Sums of 2 x 2 at every step, so that a target between two spots is not halved."""
    # As one long row, which NumPy adds in one step. The last column takes in the next row's first, and is mended.
    width, down = values.shape[1], values.flatten()
    down[:-width] += values.ravel()[width:]
    sums = np.empty_like(down)
    np.add(down[:-1], down[1:], out=sums[:-1])
    sums[width - 1 :: width] = down[width - 1 :: width]
    return sums.reshape(-1, width)


def _peaks(values: NDArray[Any], side: int) -> NDArray[Any]:
    """The largest of each square, whose side is a power of two. NumPy reduces quickly only across whole rows."""
    peaks = values.reshape(-1, side, values.shape[1]).max(1)
    while peaks.shape[1] * side > values.shape[1]:
        peaks = np.maximum(peaks[:, ::2], peaks[:, 1::2])
    return peaks
