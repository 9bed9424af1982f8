"""From a product's measurements to the 8-bit amplitude picture that the networks were trained on."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lssdet_edge.imaging.bands import Read, Slices
from lssdet_edge.imaging.highlights import WHITE, Clipped, Highlights
from lssdet_edge.imaging.units import amplitude

# Sea is the darkest wide surface, so the lower quartile is sea even beside much land. This level puts its median near
# 25, as in a typical training image.
SEA_QUANTILE, SEA_LEVEL = 0.25, 21.5
CELL, REACH = 128, 2  # the sea's level is measured at each corner of these cells, over this many cells each way
BORDER_NOISE = 1 / 12  # of a window's median: what is darker is the noise along a product's edge, and not sea
BRIGHTEST = np.float32(1e9)  # that a highlight is taken to be, so that its power stays finite
ROWS = 8  # that share one gain
IN_CACHE = 2**17  # values
MAX_READ_ROWS = 1024


class _Strip(NamedTuple):
    """One row of cells, from the pixel column `left` up to `right`."""

    row: int
    left: int
    right: int


class _Picture(NamedTuple):
    """A strip in 8 bits, and those of its flattened pixels that were over white."""

    pixels: NDArray[np.uint8]
    clipped: NDArray[np.int32]
    clipped_values: NDArray[np.float32]


class Levelled:
    """Slices like a uint8 image in which the sea is equally bright everywhere, and no measurement is 0.

    A pixel does not depend on the window that it is asked for in. Windows that move down the image read each row once.
    Two polarisations are each levelled, and their powers averaged. What is clipped at white is kept in `highlights`.

    Args:
        read: Gives a window of the measurements, as (bands, rows, columns).
        shape: The image's height and width.
        bands: 1 or 2.
        unit: That of the measurements: "amplitude", "power" or "db".
        block_rows: The height of the file's blocks, which are read whole so that none is decoded twice.
    """

    def __init__(self, read: Read, shape: tuple[int, int], bands: int, unit: str, block_rows: int = 1):
        self.highlights = Highlights(CELL)
        self._read = read
        self._shape = shape
        self._unit = unit
        self._cells_a_read = min(_cells(block_rows), MAX_READ_ROWS // CELL)
        height, width = shape
        self._levels = np.full((bands, _cells(height) + 1, _cells(width) + 1), np.nan, np.float32)  # at the corners
        window_side = math.sqrt(min(height, 2 * REACH * CELL) * min(width, 2 * REACH * CELL))
        self._step = 2 ** max(int(math.log2(window_side / 32)), 0)  # for about a thousand samples a window
        self._kept_cells = range(0)  # the cell columns that `_raw` and `_samples` hold
        self._raw: dict[int, NDArray[Any]] = {}  # by cell row
        self._samples: dict[int, NDArray[np.float32]] = {}  # by cell row
        self._last_strip: _Strip | None = None
        self._last_picture = np.empty(0, np.uint8)

    def __getitem__(self, slices: Slices) -> NDArray[np.uint8]:
        top, bottom, _ = slices[0].indices(self._shape[0])
        left, right, _ = slices[1].indices(self._shape[1])
        picture = np.empty((max(bottom - top, 0), max(right - left, 0)), np.uint8)
        if not picture.size:
            return picture
        for row in range(top // CELL, _cells(bottom)):
            strip = _Strip(row, left, right)
            if strip != self._last_strip:
                made = _levelled(*self._values_and_levels(strip), self._unit)
                self.highlights.add(Clipped(row, left, right, made.clipped, made.clipped_values))
                self._last_picture = made.pixels
                self._last_strip = strip
            first = max(top, row * CELL)
            last = min(bottom, (row + 1) * CELL)
            picture[first - top : last - top] = self._last_picture[first - row * CELL : last - row * CELL]
        return picture

    def _values_and_levels(self, strip: _Strip) -> tuple[NDArray[Any], NDArray[np.float32]]:
        """A strip's measurements, and the sea's level along its top and bottom edges, as (bands, 2, columns)."""
        row, left, right = strip
        first, last = left // CELL, _cells(right)
        corners = self._levels[:, row : row + 2, first : last + 1]
        for edge in np.flatnonzero(np.isnan(corners).any((0, 2))).tolist():
            corners[:, edge] = self._measure(row + edge, first, last)

        kept_left, kept_right = self._kept_cells.start * CELL, self._kept_cells.stop * CELL
        if row in self._raw and kept_left <= left and right <= kept_right:
            values = self._raw[row][..., left - kept_left : right - kept_left]
        else:
            values = self._read((slice(row * CELL, min((row + 1) * CELL, self._shape[0])), slice(left, right)))
        self._raw = {key: rows for key, rows in self._raw.items() if row < key <= row + REACH + self._cells_a_read}
        self._samples = {key: rows for key, rows in self._samples.items() if abs(key - row) <= REACH}

        ramp = (np.arange(CELL, dtype=np.float32) + 0.5) / CELL
        levels = (corners[..., :-1, None] + np.diff(corners)[..., None] * ramp).reshape(len(corners), 2, -1)
        return values, levels[..., left - first * CELL : right - first * CELL]

    def _measure(self, row: int, first: int, last: int) -> NDArray[np.float32]:
        """The sea's level, by band, at the corners `first` to `last` of one row. 0 where nothing was measured."""
        height, width = self._shape
        columns = range(max(first - REACH, 0), min(last + REACH, _cells(width)))
        if columns != self._kept_cells:
            self._kept_cells = columns
            self._raw.clear()
            self._samples.clear()
        rows = range(max(row - REACH, 0), min(row + REACH, _cells(height)))
        samples = np.concatenate([self._sample(index) for index in rows], 1)

        # Beyond the image's sides there is no measurement.
        samples_a_cell = CELL // self._step
        before = (columns.start - (first - REACH)) * samples_a_cell
        after = (last - first + 2 * REACH) * samples_a_cell - before - samples.shape[2]
        samples = np.pad(samples, ((0, 0), (0, 0), (before, after)))
        windows = sliding_window_view(samples, 2 * REACH * samples_a_cell, 2)[:, :, ::samples_a_cell].swapaxes(1, 2)
        ordered = np.sort(windows.reshape(*windows.shape[:2], -1))
        median = _quantile_above(ordered, 0.5, 0)
        return _quantile_above(ordered, SEA_QUANTILE, BORDER_NOISE * median)[..., 0]

    def _sample(self, row: int) -> NDArray[np.float32]:
        if row not in self._samples:
            if row not in self._raw:
                self._read_cell_rows(row - row % self._cells_a_read)
            sparse = self._raw[row][:, :: self._step, :: self._step]
            self._samples[row] = amplitude(sparse, self._unit).astype(np.float32)
        return self._samples[row]

    def _read_cell_rows(self, first: int) -> None:
        height, width = self._shape
        rows = slice(first * CELL, min((first + self._cells_a_read) * CELL, height))
        columns = slice(self._kept_cells.start * CELL, min(self._kept_cells.stop * CELL, width))
        values = self._read((rows, columns))
        self._raw |= {first + y // CELL: values[:, y : y + CELL] for y in range(0, values.shape[1], CELL)}


def _cells(pixels: int) -> int:
    """How many cover that length."""
    return -(-pixels // CELL)


def _quantile_above(
    ordered: NDArray[np.float32], share: float, floor: NDArray[np.float32] | float
) -> NDArray[np.float32]:
    """Along the last axis, which is sorted, of the values above a floor."""
    count = ordered.shape[2]
    skipped = (ordered <= floor).sum(2, keepdims=True)
    index = (skipped + share * (count - skipped)).astype(int).clip(0, count - 1)
    return np.take_along_axis(ordered, index, 2)


def _levelled(values: NDArray[Any], levels: NDArray[np.float32], unit: str) -> _Picture:
    """One strip's picture, from what `_values_and_levels` gives."""
    bands, height, width = values.shape
    top_edge, bottom_edge = levels[:, 0, None, None], levels[:, 1, None, None]
    at_top = np.maximum(top_edge / SEA_LEVEL, 1e-30)
    rise = (bottom_edge - top_edge) / SEA_LEVEL
    depths = (np.arange(0, CELL, ROWS, dtype=np.float32)[:, None, None] + ROWS / 2) / CELL  # of each group of rows

    # Each pass fits the processor's cache, so a narrow strip is done in one.
    rows = CELL if height == CELL and values.size <= IN_CACHE else ROWS
    scratch = np.empty((bands, rows // ROWS, ROWS, width), np.float32)
    picture = np.empty((height, width), np.uint8)
    clipped, clipped_values = [], []
    with np.errstate(over="ignore"):
        for y in range(0, height, rows):
            groups = amplitude(values[:, y : y + rows], unit).reshape(bands, rows // ROWS, -1, width)
            gain = 1 / (at_top + rise * depths[y // ROWS : (y + rows) // ROWS])
            scaled = np.multiply(groups, gain, out=scratch[:, :, : groups.shape[2]])
            grey = scaled[0] if bands == 1 else _mean_power(scaled)
            over = np.flatnonzero(grey > WHITE)
            clipped.append(over + y * width)
            clipped_values.append(grey.take(over))
            grey.put(over, WHITE)
            picture[y : y + rows] = grey.reshape(-1, width)
    values_kept = np.minimum(np.concatenate(clipped_values), BRIGHTEST)
    return _Picture(picture, np.concatenate(clipped, dtype=np.int32), values_kept)


def _mean_power(bands: NDArray[np.float32]) -> NDArray[np.float32]:
    """As amplitude. Where one polarisation has no measurement, the other stands alone."""
    both = (bands[0] > 0) & (bands[1] > 0)
    np.square(bands, out=bands)
    power = np.add(bands[0], bands[1], out=bands[0])
    return np.sqrt(np.multiply(power, 0.5, out=power, where=both), out=power)
