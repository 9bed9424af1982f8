"""A model: a name or a path becomes something that runs."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from lssdet_edge import backends
from lssdet_edge.backends.base import Backend, Network
from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.refiner import OnnxRefiner, RunRefiner
from lssdet_edge.bundle import CHIP, FLOAT_REFINER, REFINER_GOLDEN, REFINER_GRAPH, Bundle, Manifest
from lssdet_edge.errors import BackendError
from lssdet_edge.postprocess.tiles import TileDetector


@dataclass(frozen=True)
class Runtime:
    """Where and how a model is asked to run. See `backends.load`."""

    backend: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    throughput: bool = False


class Model:
    """What a `Detector` or a `Segmenter` runs. Opening one reads only its manifest, and `load` makes it ready.

    Attributes:
        name: What opens it on another machine that sees the same files.
        checksums: Those of its files, which change with its weights.
        backend: The back end that `load` chose.
        precision: The precision that `load` chose.
        refiner: A detector's second network, if it has one.
    """

    name: str | Path
    manifest: Manifest
    checksums: dict[str, str]
    backend: str
    precision: str
    network: Network
    refiner: RunRefiner | None = None

    def load(self, runtime: Runtime) -> None:
        """Puts it on a back end, or raises a BackendError."""
        raise NotImplementedError

    def network_for(self, shape: tuple[int, ...]) -> Network:
        """The quickest network for an image of that height and width."""
        return self.network


class BundledModel(Model):
    """Every graph of a bundle: the network, its copy for small images, and the refiner. Each has a golden check."""

    network: Backend

    def __init__(self, name: str | os.PathLike[str]):
        self.bundle = Bundle.open(name)
        self.name = self.bundle.portable_name
        self.manifest = self.bundle.manifest
        self.checksums = self.bundle.checksums
        self._chip_network: Backend | None = None
        self._loading_chips = threading.Lock()

    def load(self, runtime: Runtime) -> None:
        """All files are read now, so that the folder may go. The lesser graphs are compiled when first needed."""
        self._runtime = runtime
        self.network = backends.load(
            self.bundle, runtime.backend, runtime.precision, runtime.threads, runtime.throughput, self._finish_on_device
        )
        self.backend = self.network.name
        self.precision = self.network.precision
        self.refiner = self._read_refiner(self.precision)
        self._chips = self.bundle.for_chips()

    def network_for(self, shape: tuple[int, ...]) -> Network:
        if max(shape) > CHIP or not self.network.runs_chips or self.precision not in self._chips.precisions:
            return self.network
        with self._loading_chips:
            if self._chip_network is None:
                runtime = self._runtime
                self._chip_network = backends.load(
                    self._chips, self.backend, self.precision, runtime.threads, runtime.throughput
                )
            return self._chip_network

    def examine(self, kinds: list[type[Backend]]) -> Iterator[tuple[str, str | None]]:
        """Tries every graph on each of those back ends that can run it. Yields what was tried, and its fault or None.

        Raises:
            ModelError: One of its files is damaged.
        """
        for file in self.checksums:
            self.bundle.read(file)
        trials = [(self.bundle, kind, "") for kind in kinds]
        trials += [(self.bundle.for_chips(), kind, " chips") for kind in kinds if kind.runs_chips]
        for bundle, kind, suffix in trials:
            for precision, file in kind.files.items():
                if file in bundle.checksums:
                    fault = _fault(backends.proved, bundle, kind, precision, finish=self._finish_on_device)
                    yield f"{kind.name} {precision}{suffix}", fault
        if REFINER_GOLDEN in self.checksums:
            faults = (_fault(attrgetter("session"), self._read_refiner(precision)) for precision in ("int8", "fp32"))
            yield "onnxruntime refiner", next(filter(None, faults), None)

    def automatic_choice(self, faults: Mapping[str, str | None]) -> str | None:
        """What `auto` runs on, given the faults that `examine` found. It finishes any timing that a start left out."""
        ranked = map(str, backends.ranked(self.bundle, thorough=True))
        return next((candidate for candidate in ranked if not faults[candidate]), None)

    def _read_refiner(self, precision: str) -> OnnxRefiner | None:
        """The refiner that goes with a network in that precision."""
        if REFINER_GRAPH not in self.checksums:
            return None
        in_floats = precision != "int8" and FLOAT_REFINER in self.checksums
        golden = self.bundle.read(REFINER_GOLDEN) if REFINER_GOLDEN in self.checksums else None
        return OnnxRefiner(self.bundle.read(FLOAT_REFINER if in_floats else REFINER_GRAPH), golden)

    def _finish_on_device(self, backend: Backend) -> str | None:
        """Gives the CUDA engine the refiner, and holds the boxes that it selects and refines to the host's."""
        if not isinstance(backend, Cuda) or self.manifest.task != "detect":
            return None
        if FLOAT_REFINER in self.checksums:
            backend.take_refiner(self.bundle.read(FLOAT_REFINER))
        detector = TileDetector(backend, self._read_refiner(backend.precision))
        return detector.fault(backends.golden.tile_of(self.bundle)[0, 0])


def _fault(check: Callable[..., object], *arguments: object, **options: object) -> str | None:
    try:
        check(*arguments, **options)
    except BackendError as error:
        return str(error)
    return None
