"""ONNX Runtime on the CPU."""

from __future__ import annotations

from lssdet_edge.backends.base import CpuBackend, Runner, onnx_files


class OnnxRuntime(CpuBackend):
    name = "onnxruntime"
    files = onnx_files("fp32", "int8")  # it fuses only some of the INT8 graph's Q/DQ pairs
    settings: tuple[tuple[str, str], ...] = ()

    def _runners(self, graph: bytes, count: int, threads: int) -> list[Runner]:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_free_dimension_override_by_name("batch", 1)
        for key, value in self.settings:
            options.add_session_config_entry(key, value)
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        return [lambda tile: tuple(session.run(None, {"tiles": tile}))] * count
