"""One way to run a bundle, and the proof that it gives the right results."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lssdet_edge.backends import golden
from lssdet_edge.backends.base import Backend
from lssdet_edge.backends.gpu import GpuBackend
from lssdet_edge.bundle import GOLDEN, Bundle
from lssdet_edge.errors import BackendError, ModelError

Finish = Callable[[Backend], str | None]  # readies what follows the graph on a back end, and gives any fault in that


class Candidate(NamedTuple):
    """A back end in one precision."""

    kind: type[Backend]
    precision: str

    def __str__(self) -> str:
        return f"{self.kind.name} {self.precision}"

    @property
    def file(self) -> str:
        """The file of a bundle that it runs."""
        return self.kind.files[self.precision]

    @property
    def on_gpu(self) -> bool:
        """Whether it needs a GPU."""
        return issubclass(self.kind, GpuBackend)


def proved(
    bundle: Bundle,
    kind: type[Backend],
    precision: str,
    threads: int | None = None,
    throughput: bool = False,
    finish: Finish | None = None,
) -> Backend:
    """One graph on one back end, once it has passed the golden tile. Otherwise a BackendError says why not."""
    expected = bundle.read(GOLDEN)
    graph = bundle.read(kind.files[precision])
    try:
        backend = kind(graph, bundle.manifest.tile, threads, precision, throughput)
        fault = golden.fault(backend, expected, bundle.manifest)
        if finish and not fault:
            fault = finish(backend)
    except ModelError:
        raise
    except Exception as error:  # each vendor has its own classes
        raise BackendError(f"cannot run ({' '.join(str(error).split())})") from error
    if fault:
        raise BackendError(f"fails the golden tile ({fault})")
    return backend
