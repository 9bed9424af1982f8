"""Inference back ends. Each proves itself on the bundle's golden tile before it is used."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from lssdet_edge.backends import golden, machine, tuning
from lssdet_edge.backends.base import Backend
from lssdet_edge.backends.candidates import Candidate, Finish, proved
from lssdet_edge.backends.cpu import ON_ARM
from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.gpu import GpuBackend
from lssdet_edge.backends.onnxruntime import OnnxRuntime
from lssdet_edge.backends.openvino import OpenVino
from lssdet_edge.backends.tensorrt import TensorRt
from lssdet_edge.bundle import CAPTURED, Bundle
from lssdet_edge.errors import BackendError

__all__ = ["BACKENDS", "Backend", "OnnxRuntime", "OpenVino", "golden", "load", "named", "proved", "ranked"]

log = logging.getLogger(__name__)

GPU_KINDS = (Cuda, TensorRt)
CPU_KINDS = (OnnxRuntime, OpenVino) if ON_ARM else (OpenVino, OnnxRuntime)  # the one for INT8 comes first
BACKENDS: dict[str, type[Backend]] = {kind.name: kind for kind in (*GPU_KINDS, *CPU_KINDS)}


def named(name: str) -> list[type[Backend]]:
    """That back end or, for "auto", all of them."""
    if name != "auto" and name not in BACKENDS:
        raise BackendError(f"no back end is called {name!r}: choose auto, {', '.join(BACKENDS)}")
    return list(BACKENDS.values()) if name == "auto" else [BACKENDS[name]]


def ranked(bundle: Bundle, name: str = "auto", precision: str = "auto", thorough: bool = False) -> Iterator[Candidate]:
    """The back ends and precisions that are allowed and available, in the order to try them.

    For "auto", those on the GPU come first, and each device's are ordered by `tuning.fastest_first` when their turn
    comes. A back end that is named keeps its own order of precisions.
    """
    allowed = [candidate for kind in named(name) for candidate in _candidates(kind, precision)]
    for on_gpu in (True, False):
        group = [each for each in allowed if each.on_gpu == on_gpu and each.file in bundle.checksums]
        if name == "auto":
            group = tuning.fastest_first(bundle, group, thorough)
        yield from (candidate for candidate in group if not candidate.kind.missing())


def load(
    bundle: Bundle,
    name: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    throughput: bool = False,
    finish: Finish | None = None,
) -> Backend:
    """The first of the `ranked` back ends and precisions that passes the golden tile.

    Args:
        bundle: The model.
        name: A back end, or "auto" for any.
        precision: "int8", "fp16", "fp32", or "auto" for any.
        threads: CPU threads, or None for every core.
        throughput: Whether each thread takes a tile of its own from the start.
        finish: Readies and checks what follows the graph.

    Raises:
        BackendError: None of them can run here.
        ModelError: A file of the bundle is damaged.
    """
    failures: dict[Candidate, str] = {}
    for candidate in ranked(bundle, name, precision):
        try:
            backend = proved(bundle, candidate.kind, candidate.precision, threads, throughput, finish)
        except BackendError as error:
            failures[candidate] = f"{candidate} {error}"
            continue
        for failure in failures.values():
            log.warning("%s", failure)
        gpu_was_tried = any(each.on_gpu for each in (candidate, *failures))
        if name == "auto" and not gpu_was_tried:
            _warn_of_idle_gpu(bundle, precision)
        log.info("%s runs on %s in %s", bundle.folder, backend.name, backend.precision)
        return backend
    causes = failures.values() or [f"{kind.name} {_lack(kind, bundle, precision)}" for kind in named(name)]
    raise BackendError(f"{bundle.folder}: {'; '.join(causes)}")


def _warn_of_idle_gpu(bundle: Bundle, precision: str) -> None:
    kinds = [kind for kind in GPU_KINDS if _candidates(kind, precision)]
    if not kinds or not machine.has_nvidia_gpu():
        return
    if GpuBackend.missing():
        cause = machine.gpu_obstacle() or GpuBackend.missing()
    else:
        cause = "; ".join(f"{kind.name} {_lack(kind, bundle, precision)}" for kind in kinds)
    log.warning("the NVIDIA GPU is not used: %s. Name a CPU back end to go without this warning.", cause)


def _candidates(kind: type[Backend], precision: str) -> list[Candidate]:
    return [Candidate(kind, each) for each in kind.files if precision in ("auto", each)]


def _lack(kind: type[Backend], bundle: Bundle, precision: str) -> str:
    """Why a back end is not among the `ranked`."""
    files = sorted({candidate.file for candidate in _candidates(kind, precision)})
    if not files:
        return f"does not run {precision} here, only {' and '.join(kind.files)}"
    missing = kind.missing()
    if missing:
        return f"is not available: {missing}"
    remedy = ": `lssdet export MODEL --format bundle` adds it" if CAPTURED in files else ""
    return f"needs {' or '.join(files)}, which the bundle lacks{remedy}"
