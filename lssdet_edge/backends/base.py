"""What a back end is: a loaded graph that maps tiles to the network's outputs."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.bundle import GRAPH
from lssdet_edge.errors import InputError

Outputs = tuple[NDArray[np.float32], ...]


class Backend(ABC):
    """Constructed from the bytes of the bundle's file for `precision`. `threads` is None for every core."""

    name: ClassVar[str]
    files: ClassVar[dict[str, str]]  # by precision, fastest first
    trial_batches: tuple[int, ...] = (1,)  # which between them take every path that a batch can

    def __init__(self, graph: bytes, tile: int, threads: int | None = None, precision: str = "fp32"):
        self.tile, self.precision = tile, precision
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

    def _check(self, tiles: Any) -> None:
        if tiles.shape[1:] != (1, self.tile, self.tile) or not len(tiles) or tiles.dtype != np.uint8:
            wanted = f"(B, 1, {self.tile}, {self.tile})"
            raise InputError(f"the graph takes uint8 of shape {wanted}, not {tiles.dtype} of shape {tiles.shape}")


class CpuBackend(Backend):
    """Runs one tile at a time, which keeps the most in cache."""

    def __call__(self, tiles: Any) -> Outputs:
        self._check(tiles)
        with self._lock:
            results = [self._run(np.ascontiguousarray(tile[None])) for tile in tiles]
        return results[0] if len(results) == 1 else joined(results)

    @abstractmethod
    def _run(self, tile: NDArray[np.uint8]) -> Outputs: ...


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
