"""ONNX Runtime on the CPU."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import CpuBackend, Outputs, Runner, onnx_files


class OnnxRuntime(CpuBackend):
    name = "onnxruntime"
    files = onnx_files("fp32", "int8")  # it fuses only some of the INT8 graph's Q/DQ pairs
    settings: tuple[tuple[str, str], ...] = ()

    def _runners(self, graph: bytes, count: int, threads: int) -> list[Runner]:
        session = open_session(graph, threads, self.settings)
        return [lambda tile: tuple(session.run(None, {"tiles": tile}))] * count


class OnnxRefiner:
    """A bundle's refiner, which runs here whatever the back end: it is small, and its batches vary."""

    def __init__(self, graph: bytes):
        self._graph = graph

    @functools.cached_property
    def _session(self) -> Any:
        return open_session(self._graph, 1)

    def __call__(self, views: NDArray[np.uint8], sides: NDArray[np.float32]) -> Outputs:
        return tuple(self._session.run(None, {"views": views, "sides": sides}))


def open_session(graph: bytes, threads: int, settings: Iterable[tuple[str, str]] = ()) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_free_dimension_override_by_name("batch", 1)
    for key, value in settings:
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
