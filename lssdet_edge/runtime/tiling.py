"""Covering an image of any size with square tiles, and joining what the tiles found."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import cut_tile
from lssdet_edge.backends.gpu import GpuBackend
from lssdet_edge.runtime.boxes import Boxes, Floats, area, concatenate, iou, suppress
from lssdet_edge.sets import DisjointSets

Network = Callable[[NDArray[np.uint8]], tuple[Floats, ...]]
Result = TypeVar("Result")


class Pixels(Protocol):
    """A 2-D uint8 array, or anything that slices like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, slices: tuple[slice, slice], /) -> NDArray[np.uint8]: ...


OVERLAP = 1 / 6  # of a tile, at least
CUT_MARGIN = 6.0  # px: a box that ends this near an inner tile edge is taken as cut by it
SAME_PART_IOU = 0.4


def origins(length: int, tile: int) -> list[int]:
    """Where the tiles start along one axis: evenly spread, with the last one ending at the image's edge."""
    if length <= tile:
        return [0]
    gaps = math.ceil((length - tile) / (tile - round(tile * OVERLAP)))
    return [index * (length - tile) // gaps for index in range(gaps + 1)]


def run_windows(
    network: Network,
    image: Pixels,
    corners: Sequence[tuple[int, int]],
    tile: int,
    use: Callable[[int, tuple[Floats, ...]], Result],
) -> list[Result]:
    """Calls `use` with the number and outputs of the tile at each x and y, padded with black. It must not keep them."""
    if isinstance(network, GpuBackend):
        return network.each_window(image, corners, use)
    results = []
    for number, (x, y) in enumerate(corners):
        padded = np.empty((1, 1, tile, tile), np.uint8)
        cut_tile(image, x, y, padded[0, 0])
        results.append(use(number, network(padded)))
    return results


def detect(image: Pixels, network: Network, tile: int, conf: float) -> Boxes:
    """Every target in a 2-D image, best first."""
    height, width = image.shape
    tops, lefts = origins(height, tile), origins(width, tile)
    corners = [(x, y) for y in tops for x in lefts]
    windows = np.array([(x, y, min(x + tile, width), min(y + tile, height)) for x, y in corners])
    found = run_windows(network, image, corners, tile, lambda number, outputs: _targets(outputs, windows[number], conf))
    boxes = found[0] if len(found) == 1 else join(found, windows, len(lefts))
    return boxes.take(np.argsort(-boxes.scores, kind="stable"))


def _targets(outputs: tuple[Floats, ...], window: NDArray[np.integer], conf: float) -> Boxes:
    boxes, scores = outputs
    found = suppress(boxes[0], scores[0], conf)
    inside = _clip(found.xyxy + window[[0, 1, 0, 1]], window)
    return Boxes(inside, found.scores, found.classes).take(area(inside) > 0)


def _clip(xyxy: Floats, window: NDArray[np.integer]) -> Floats:
    return np.clip(xyxy, window[[0, 1, 0, 1]], window[[2, 3, 2, 3]])


def join(found: list[Boxes], windows: NDArray[np.integer], columns: int) -> Boxes:
    """One box a target, from the boxes of each window of a grid, all in image coordinates.

    Boxes of two windows are one target if they agree inside the strip that both windows see. The target takes
    the box that lies farthest from its window's inner edges or, if every window cut it, the hull of the pieces.
    """
    boxes = concatenate(found)
    starts = np.cumsum([0, *map(len, found)])
    homes = np.repeat(np.arange(len(windows)), np.diff(starts))
    inner = windows != (0, 0, *windows[-1, 2:])  # the edges that are not the image's own
    clearance = np.where(inner[homes], np.abs(boxes.xyxy - windows[homes]), np.inf).min(1)
    cut = clearance < CUT_MARGIN

    same = DisjointSets(len(boxes))
    # A cut piece that a neighbour sees whole is for that neighbour to judge.
    overruled = np.zeros(len(boxes), bool)
    for first, second in _neighbours(windows, columns):
        a, b = np.arange(*starts[first : first + 2]), np.arange(*starts[second : second + 2])
        for mine, theirs in ((a, second), (b, first)):
            room = (boxes.xyxy[mine] - windows[theirs]) * (1, 1, -1, -1)
            overruled[mine] |= cut[mine] & (room >= inner[theirs] * CUT_MARGIN).all(1)
        if len(a) and len(b):
            in_a, in_b = _clip(boxes.xyxy[a], windows[second]), _clip(boxes.xyxy[b], windows[first])
            agreement = iou(in_a[:, None], in_b) * (boxes.classes[a, None] == boxes.classes[b])
            partner = agreement.argmax(1)
            mutual = agreement.argmax(0)[partner] == np.arange(len(a))
            for index in np.flatnonzero(mutual & (agreement.max(1) >= SAME_PART_IOU)):
                same.join(a[index], b[partner[index]])

    targets = same.groups(np.flatnonzero(~overruled).tolist())
    leaders = np.array([max(group, key=clearance.__getitem__) for group in targets], int)
    joined = boxes.take(leaders)
    for row, group in enumerate(targets):
        joined.scores[row] = boxes.scores[group].max()
        if cut[leaders[row]]:
            joined.xyxy[row] = (*boxes.xyxy[group, :2].min(0), *boxes.xyxy[group, 2:].max(0))
    return joined


def _neighbours(windows: NDArray[np.integer], columns: int) -> Iterator[tuple[int, int]]:
    """Each pair of windows that touch in the grid, once."""
    rows = len(windows) // columns
    for row, column in itertools.product(range(rows), range(columns)):
        for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
            if row + down < rows and 0 <= column + across < columns:
                yield row * columns + column, (row + down) * columns + column + across
