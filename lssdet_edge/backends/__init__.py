"""Inference back ends. Each proves itself on the bundle's golden tile before it is used."""

from __future__ import annotations

import logging

from lssdet_edge.backends import golden
from lssdet_edge.backends.base import Backend
from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.onnxruntime import OnnxRuntime
from lssdet_edge.backends.openvino import OpenVino
from lssdet_edge.backends.tensorrt import TensorRt
from lssdet_edge.bundle import CAPTURED, GOLDEN, Bundle
from lssdet_edge.errors import BackendError

__all__ = ["BACKENDS", "Backend", "OnnxRuntime", "OpenVino", "golden", "load"]

log = logging.getLogger(__name__)

BACKENDS: dict[str, type[Backend]] = {
    kind.name: kind for kind in (Cuda, TensorRt, OpenVino, OnnxRuntime)
}  # fastest first


def named(name: str) -> list[type[Backend]]:
    """That back end or, for "auto", all of them."""
    if name != "auto" and name not in BACKENDS:
        raise BackendError(f"no back end is called {name!r}: choose auto, {', '.join(BACKENDS)}")
    return list(BACKENDS.values()) if name == "auto" else [BACKENDS[name]]


def load(
    bundle: Bundle, name: str = "auto", precision: str = "auto", threads: int | None = None, throughput: bool = False
) -> Backend:
    """The first back end and precision that pass, of those allowed. Either may be "auto"."""
    kinds = named(name)
    expected = bundle.read(GOLDEN)
    lacks: list[str] = []  # ordinary, and so passed over in silence
    failures: list[str] = []
    for kind in kinds:
        files = {each: file for each, file in kind.files.items() if precision in ("auto", each)}
        if lack := _lack(kind, bundle, files, precision):
            lacks.append(f"{kind.name} {lack}")
            continue
        for each in [each for each, file in files.items() if file in bundle.checksums]:
            graph = bundle.read(files[each])
            try:
                backend = kind(graph, bundle.manifest.tile, threads, each, throughput)
                fault = golden.fault(backend, expected)
            except Exception as error:  # each vendor has its own classes
                failures.append(f"{kind.name} {each} cannot run ({' '.join(str(error).split())})")
                continue
            if fault:
                failures.append(f"{kind.name} {each} fails the golden tile ({fault})")
                continue
            for failure in failures:
                log.warning("%s", failure)
            log.info("%s runs on %s in %s", bundle.folder, kind.name, each)
            return backend
    raise BackendError(f"{bundle.folder}: {'; '.join(failures or lacks)}")


def _lack(kind: type[Backend], bundle: Bundle, files: dict[str, str], precision: str) -> str | None:
    if not files:
        return f"does not run {precision}"
    if missing := kind.missing():
        return f"is not available: {missing}"
    if bundle.checksums.keys().isdisjoint(files.values()):
        remedy = ": `lssdet export MODEL --format bundle` adds it" if CAPTURED in files.values() else ""
        return f"needs {' or '.join(files.values())}, which the bundle lacks{remedy}"
    return None
