"""Inference back ends. Each proves itself on the bundle's golden tile before it is used."""

from __future__ import annotations

import logging

from lssdet_edge.backends import golden
from lssdet_edge.backends.base import Backend
from lssdet_edge.backends.onnxruntime import OnnxRuntime
from lssdet_edge.backends.openvino import OpenVino
from lssdet_edge.bundle import GOLDEN, GRAPH, Bundle
from lssdet_edge.errors import BackendError

__all__ = ["BACKENDS", "Backend", "OnnxRuntime", "OpenVino", "golden", "load"]

log = logging.getLogger(__name__)

BACKENDS: dict[str, type[Backend]] = {"openvino": OpenVino, "onnxruntime": OnnxRuntime}  # fastest first


def load(bundle: Bundle, name: str, precision: str, threads: int | None) -> tuple[Backend, str]:
    """The first back end and precision that pass, of those allowed. Either may be "auto"."""
    if name != "auto" and name not in BACKENDS:
        raise BackendError(f"no back end is called {name!r}: choose auto, {', '.join(BACKENDS)}")
    if precision != "auto" and precision not in bundle.precisions:
        raise BackendError(f"{bundle.folder} has no {precision} graph, only {' and '.join(bundle.precisions)}")
    expected = bundle.read(GOLDEN)
    failures: list[str] = []
    for kind in BACKENDS.values() if name == "auto" else [BACKENDS[name]]:
        for graph_precision in [p for p in kind.precisions if p in bundle.precisions and precision in ("auto", p)]:
            graph = bundle.read(GRAPH.format(graph_precision))
            try:
                backend = kind(graph, bundle.manifest.tile, threads)
                fault = golden.fault(backend, expected, graph_precision)
            except Exception as error:  # each vendor has its own classes
                failures.append(f"{kind.name} {graph_precision} cannot run ({' '.join(str(error).split())})")
                continue
            if fault:
                failures.append(f"{kind.name} {graph_precision} fails the golden tile ({fault})")
                continue
            for failure in failures:
                log.warning("%s", failure)
            log.info("%s runs on %s in %s", bundle.folder, kind.name, graph_precision)
            return backend, graph_precision
    raise BackendError(f"{bundle.folder}: {'; '.join(failures)}")
