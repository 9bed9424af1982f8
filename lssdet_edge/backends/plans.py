"""Builds a TensorRT plan from ONNX. It needs no torch.

The network is strongly typed, so its precision and Q/DQ come from the ONNX alone: TensorRT 11 has no flags for them.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from lssdet_edge.errors import ExportError

OLDEST = (10, 3)


def find_tensorrt(architectures: Sequence[str] = ()) -> ModuleType:
    """The library that can build here for `architectures`, such as "sm_86". None of them means its default.

    `tensorrt` builds for the GPU in this machine. `tensorrt_rtx` builds for a list of RTX GPUs, and needs none.
    """
    full, rtx = (importlib.util.find_spec(name) for name in ("tensorrt", "tensorrt_rtx"))
    local = local_architecture() if full else None
    if local and set(architectures) <= {local}:
        trt = importlib.import_module("tensorrt")
        if tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
            raise ExportError(f"TensorRT {trt.__version__} is too old: 10.3 or later is needed")
        return trt
    if rtx:
        trt = importlib.import_module("tensorrt_rtx")
        known = [f"sm_{name[2:]}" for name in trt.ComputeCapability.__members__ if name.startswith("SM")]
        if unknown := [name for name in architectures if name not in known]:
            raise ExportError(
                f"tensorrt-rtx builds for {', '.join(known)}, not {', '.join(unknown)}: "
                "build on that GPU, with tensorrt installed"
            )
        return trt
    if full:
        raise ExportError(f"tensorrt builds only for the GPU in this machine, which has {local or 'none'}")
    raise ExportError("no TensorRT is installed: run pip install '.[tensorrt]' in the source folder, or use JetPack's")


def local_architecture() -> str | None:
    """The first GPU's, asked of the driver, because TensorRT can crash where there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    major, minor = ctypes.c_int(), ctypes.c_int()
    attributes = ((major, 75), (minor, 76))  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
    if driver.cuInit(0) or any(driver.cuDeviceGetAttribute(ctypes.byref(v), key, 0) for v, key in attributes):
        return None
    return f"sm_{major.value}{minor.value}"


def build_engine(trt: ModuleType, graph: bytes, tile: int, max_batch: int, architectures: Sequence[str] = ()) -> bytes:
    """A plan for batches of 1 to `max_batch`, tuned for the largest."""
    logger = _logger(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise ExportError(f"TensorRT cannot read the graph: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    profile = builder.create_optimization_profile()
    profile.set_shape("tiles", *((batch, 1, tile, tile) for batch in (1, max_batch, max_batch)))
    config.add_optimization_profile(profile)
    if architectures and trt.__name__ == "tensorrt_rtx":
        config.num_compute_capabilities = len(architectures)
        for index, name in enumerate(architectures):
            config.set_compute_capability(getattr(trt.ComputeCapability, f"SM{name[3:]}"), index)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ExportError("TensorRT could not build the engine, for the reason that it printed above")
    return bytes(plan)


@functools.cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so that one must outlive every build."""
    return trt.Logger(trt.Logger.ERROR)
