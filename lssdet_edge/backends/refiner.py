"""A bundle's box refiner. It runs through ONNX Runtime on the CPU, except where the CUDA engine runs it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from lssdet_edge.backends.base import GraphOutputs
from lssdet_edge.backends.onnxruntime import open_session
from lssdet_edge.errors import BackendError

RunRefiner = Callable[[NDArray[np.uint8], NDArray[np.float32]], GraphOutputs]  # from views and their sides to shifts

TOLERANCE = 0.02  # of a view's side: CPUs round INT8 differently


class OnnxRefiner:
    """Loads at its first call, so that an empty sea does not wait for it, and then checks itself on `golden`.

    Bundles before format 4 have no golden views for it.
    """

    def __init__(self, graph: bytes, golden: bytes | None = None):
        self._graph = graph
        self._golden = golden

    def __call__(self, views: NDArray[np.uint8], sides: NDArray[np.float32]) -> GraphOutputs:
        """The shifts (N, 4) of the boxes whose views these are."""
        # An odd row would take other instructions, and its last digits would then depend on its company.
        rows = np.arange(len(views) + len(views) % 2) % len(views)
        (shifts,) = self.session.run(None, {"views": views[rows], "sides": sides[rows]})
        return (shifts[: len(views)],)

    @functools.cached_property
    def session(self) -> Any:
        """ONNX Runtime's, once it has passed its check."""
        session = open_session(self._graph, 1)
        if self._golden:
            stored = safetensors.numpy.load(self._golden)
            (shifts,) = session.run(None, {"views": stored["views"], "sides": stored["sides"]})
            error = np.abs((shifts - stored["shifts"]) / np.tile(stored["sides"], 2)).max()
            if not error <= TOLERANCE:
                raise BackendError(f"the refiner fails its golden views (boxes are off by {error:.1%})")
        return session

    def record(self, views: NDArray[np.uint8], sides: NDArray[np.float32]) -> bytes:
        """The content of a golden file for those inputs."""
        (shifts,) = self(views, sides)
        return safetensors.numpy.save({"views": views, "sides": sides, "shifts": shifts})
