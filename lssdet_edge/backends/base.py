"""What a back end is: a loaded graph that maps tiles to the network's outputs."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.bundle import GRAPH
from lssdet_edge.errors import InputError

Outputs = tuple[NDArray[np.float32], ...]
Runner = Callable[[NDArray[np.uint8]], Outputs]  # of one tile, (1, 1, T, T), with any strides
Corner = tuple[int, int]  # x and y
Result = TypeVar("Result")

MAX_LANES = 16
LANES_AFTER = 24  # tiles that came several at a time, by when loading the graph again pays


class Backend(ABC):
    """Constructed from the bytes of the bundle's file for `precision`. `threads` is None for every core."""

    name: ClassVar[str]
    files: ClassVar[dict[str, str]]  # by precision, fastest first
    trial_batches: tuple[int, ...] = (1,)  # which between them take every path that a batch can

    def __init__(
        self, graph: bytes, tile: int, threads: int | None = None, precision: str = "fp32", throughput: bool = False
    ):
        self.tile, self.precision, self._throughput = tile, precision, throughput
        self._lock = threading.Lock()
        self._load(graph, threads)

    @classmethod
    def missing(cls) -> str | None:
        """What this machine lacks to run it."""
        return None

    @abstractmethod
    def _load(self, graph: bytes, threads: int | None) -> None: ...

    @abstractmethod
    def __call__(self, tiles: Any) -> Outputs:
        """The graph's outputs, in its order, for uint8 (B, 1, T, T). Later calls leave them alone."""

    @abstractmethod
    def each_window(self, image: Any, corners: Sequence[Corner], use: Callable[[int, Outputs], Result]) -> list[Result]:
        """Runs the tile at each corner of a uint8 image, padded with black.

        `use` gets each tile's number and outputs, in order and in this thread. The outputs last until it returns.
        """

    def _check(self, tiles: Any) -> None:
        if tiles.shape[1:] != (1, self.tile, self.tile) or not len(tiles) or tiles.dtype != np.uint8:
            wanted = f"(B, 1, {self.tile}, {self.tile})"
            raise InputError(f"the graph takes uint8 of shape {wanted}, not {tiles.dtype} of shape {tiles.shape}")


class CpuBackend(Backend):
    """All threads share a single tile, for the least delay. Many tiles get a lane each, for the most throughput."""

    @abstractmethod
    def _runners(self, graph: bytes, count: int, threads: int) -> list[Runner]:
        """`count` of them, which can run at the same time, with `threads` each."""

    def _load(self, graph: bytes, threads: int | None) -> None:
        self._graph, self._threads, self._tiles_seen = graph, threads or cores(), 0
        self._lane_count = min(self._threads, MAX_LANES)
        self._single = self._open(self._lane_count if self._throughput else 1)
        self._lanes = self._single if self._throughput else None
        self._pool = ThreadPoolExecutor(self._lane_count, "lssdet-lane")  # whose threads start at first use

    def _open(self, count: int) -> Runner:
        """A runner that so many threads can be inside at once. Any more wait."""
        free: SimpleQueue[Runner] = SimpleQueue()
        for each in self._runners(self._graph, count, self._threads // count):
            free.put(each)

        def run(tile: NDArray[np.uint8]) -> Outputs:
            runner = free.get()
            try:
                return runner(tile)
            finally:
                free.put(runner)

        return run

    def __call__(self, tiles: Any) -> Outputs:
        self._check(tiles)
        results = [self._single(tile[None]) for tile in tiles]
        return results[0] if len(results) == 1 else joined(results)

    def each_window(self, image: Any, corners: Sequence[Corner], use: Callable[[int, Outputs], Result]) -> list[Result]:
        if several := min(len(corners), self._lane_count) > 1:
            with self._lock:
                self._tiles_seen += len(corners)
                if self._lanes is None and self._tiles_seen >= LANES_AFTER:
                    self._lanes = self._open(self._lane_count)
        if not several or (lanes := self._lanes) is None:
            return each_window(self._single, image, corners, self.tile, use)
        results = self._pool.map(lambda corner: lanes(_padded(image, corner, self.tile)), corners)
        return [use(number, outputs) for number, outputs in enumerate(results)]


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_window(
    run: Callable[[NDArray[np.uint8]], Any],
    image: Any,
    corners: Sequence[Corner],
    tile: int,
    use: Callable[[int, Any], Result],
) -> list[Result]:
    return [use(number, run(_padded(image, corner, tile))) for number, corner in enumerate(corners)]


def _padded(image: Any, corner: Corner, side: int) -> NDArray[np.uint8]:
    x, y = corner
    if x + side <= image.shape[1] and y + side <= image.shape[0]:
        return np.asarray(image[y : y + side, x : x + side])[None, None]
    tile = np.empty((1, 1, side, side), np.uint8)
    cut_tile(image, x, y, tile[0, 0])
    return tile


def cut_tile(image: Any, x: int, y: int, tile: NDArray[np.uint8]) -> None:
    """Fills a 2-D `tile` from the image at x and y, with black beyond the image."""
    part = image[y : min(y + len(tile), image.shape[0]), x : min(x + len(tile), image.shape[1])]
    if part.shape != tile.shape:
        tile.fill(0)
    tile[: part.shape[0], : part.shape[1]] = part


def onnx_files(*precisions: str) -> dict[str, str]:
    return {precision: GRAPH.format(precision) for precision in precisions}


def joined(results: list[Outputs]) -> Outputs:
    return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))
