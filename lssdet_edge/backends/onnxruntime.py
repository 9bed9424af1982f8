"""ONNX Runtime on the CPU."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import CpuBackend, Outputs, onnx_files


class OnnxRuntime(CpuBackend):
    name = "onnxruntime"
    files = onnx_files("fp32", "int8")  # it fuses only some of the INT8 graph's Q/DQ pairs
    settings: tuple[tuple[str, str], ...] = ()

    def _load(self, graph: bytes, threads: int | None) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 3
        options.add_free_dimension_override_by_name("batch", 1)
        for key, value in self.settings:
            options.add_session_config_entry(key, value)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def _run(self, tile: NDArray[np.uint8]) -> Outputs:
        return tuple(self._session.run(None, {"tiles": tile}))
