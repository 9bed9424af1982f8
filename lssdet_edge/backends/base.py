"""What a back end is: a loaded graph that maps one tile to its outputs."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError

Outputs = tuple[NDArray[np.float32], ...]


class Backend(ABC):
    """Constructed from the bytes of an ONNX graph. `threads` is None for every core."""

    name: str
    precisions: tuple[str, ...]  # fastest first

    def __init__(self, graph: bytes, tile: int, threads: int | None = None):
        self.shape = (1, 1, tile, tile)
        self._lock = threading.Lock()
        self._load(graph, threads)

    def __call__(self, tile: NDArray[np.uint8]) -> Outputs:
        """The graph's outputs, in its order. Later calls leave them alone."""
        if tile.shape != self.shape or tile.dtype != np.uint8:
            raise InputError(f"the graph takes uint8 of shape {self.shape}, not {tile.dtype} of shape {tile.shape}")
        with self._lock:
            return self._run(np.ascontiguousarray(tile))

    @abstractmethod
    def _load(self, graph: bytes, threads: int | None) -> None: ...

    @abstractmethod
    def _run(self, tile: NDArray[np.uint8]) -> Outputs: ...
