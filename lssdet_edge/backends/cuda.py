"""The bundle's captured graph on this package's own kernels, in float16."""

from __future__ import annotations

import importlib
import importlib.util
import timeit
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import __version__
from lssdet_edge.backends.base import Tile
from lssdet_edge.backends.cache import Entry
from lssdet_edge.backends.engine import selection
from lssdet_edge.backends.engine.costs import Gpu
from lssdet_edge.backends.engine.fuse import FusedNetwork, fuse
from lssdet_edge.backends.engine.graph import CapturedGraph
from lssdet_edge.backends.engine.plan import Plan
from lssdet_edge.backends.engine.program import Program, output_shapes, upload_weights
from lssdet_edge.backends.engine.timing import fastest_plan
from lssdet_edge.backends.gpu import GpuBackend, Summary, Windows, tiles_that_fit
from lssdet_edge.bundle import CAPTURED

MAX_BATCH = 32
MAX_ARENA = 512 * 2**20  # bytes
SMALL_BATCH = 3  # up to this, the plan for one tile is used
TIMED_RUNS = 10  # of each plan


def import_kernels() -> ModuleType | None:
    """The extension `_C`, or None if the install did not build it."""
    return importlib.import_module("lssdet_edge._C") if importlib.util.find_spec("lssdet_edge._C") else None


class Cuda(GpuBackend):
    """It has one plan for a few tiles, and one for a full batch."""

    name = "cuda"
    files: ClassVar = {"fp16": CAPTURED}

    @classmethod
    def missing(cls) -> str | None:
        return super().missing() or (None if import_kernels() else "lssdet-edge was installed without nvcc")

    @property
    def has_refiner(self) -> bool:
        """Whether `detect` can refine."""
        return self._selection.refiner is not None

    def take_refiner(self, graph: bytes) -> None:
        """Puts a detector's refiner on the device, from its float32 ONNX."""
        with self._launching, self._device:
            self._selection.take_refiner(graph)
            self._cupy.cuda.get_current_stream().synchronize()

    def detect(self, tiles: Sequence[Tile], conf: float, refine: bool) -> Iterator[NDArray[np.float32] | None]:
        """For each tile, the rows of the exported graph's `detections` that score `conf`. Only those are copied back.

        A tile that may have more than the kernel's table holds gives None.
        """

        def enqueue(windows: Windows, dense: list[int], tables: int) -> None:
            self._selection.enqueue(self._kernels.Windows(*windows), dense, tables, conf, refine, self._stream.ptr)

        for (tables,) in self._batches(tiles, Summary((selection.ROWS, selection.COLUMNS), enqueue)):
            counts = np.count_nonzero(tables[:, :, 4], axis=1)
            for table, count in zip(tables, counts.tolist(), strict=True):
                yield table[:count] if count < len(table) else None

    def _prepare(self, graph: bytes) -> list[tuple[int, ...]]:
        kernels = import_kernels()
        assert kernels
        self._kernels = kernels
        self._memory: list[Any] = []  # which must outlive the programs, as they hold only addresses
        network = fuse(CapturedGraph.load(graph), self.tile)
        self._weights = upload_weights(network, self._upload)
        self._output_shapes = output_shapes(network)

        most = tiles_that_fit(MAX_BATCH, self.tile)
        self.plans = [self._fastest_plan(graph, network, batch) for batch in (1, most)]
        arena_bytes = max(plan.arena_bytes for plan in self.plans)
        self.capacity = _fitting(most, arena_bytes)
        self._arena = self._cupy.empty(arena_bytes * self.capacity, np.uint8)
        self._small_program, self._large_program = (
            Program(kernels, plan, self._weights, self._arena.data.ptr, self.capacity, self._upload)
            for plan in self.plans
        )
        if network.graph.boxes:
            classes, cells = self._output_shapes["scores"]
            self._selection = selection.Selection(kernels, classes, cells, self.capacity, self._upload)
        return list(self._output_shapes.values())

    def _fastest_plan(self, graph: bytes, network: FusedNetwork, batch: int) -> Plan:
        gpu = Gpu(*self._kernels.device())
        card = self._cupy.cuda.runtime.getDeviceProperties(self._device.id)["name"]
        kept = Entry.of(graph, (__version__, card, gpu, self.tile, batch), ".choice")
        return fastest_plan(network, batch, gpu, lambda plan: self._seconds_of(plan, batch), kept)

    def _seconds_of(self, plan: Plan, batch: int) -> float:
        """The best time of a plan on black tiles, for so many of them."""
        count = _fitting(batch, plan.arena_bytes)
        arena = self._cupy.empty(plan.arena_bytes * count, np.uint8)
        program = Program(self._kernels, plan, self._weights, arena.data.ptr, count, self._upload)
        tile = self._cupy.asarray(np.zeros((self.tile, self.tile), np.uint8))
        windows = self._kernels.Windows(*self._windows(tile, [(0, 0)] * count))
        self._cupy.cuda.get_current_stream().synchronize()

        def launch() -> None:
            program.first(windows, count, self._stream.ptr)
            program.middle(count, self._stream.ptr)

        def replay() -> None:
            graph.launch(self._stream)
            self._stream.synchronize()

        graph = self._captured(launch)
        return min(timeit.repeat(replay, number=1, repeat=TIMED_RUNS)) * batch / count

    def _upload(self, array: NDArray[Any]) -> int:
        self._memory.append(self._cupy.asarray(array))
        return self._memory[-1].data.ptr

    def _enqueue(self, windows: Windows, outputs: list[int]) -> None:
        batch = len(windows.corners)
        stream = self._stream.ptr
        program = self._small_program if batch <= SMALL_BATCH else self._large_program
        program.first(self._kernels.Windows(*windows), batch, stream)
        self._replay(batch, lambda: program.middle(batch, stream))
        program.last(dict(zip(self._output_shapes, outputs, strict=True)), batch, stream)


def _fitting(tiles: int, arena_bytes: int) -> int:
    """As many of the tiles as the largest arena holds."""
    return max(min(tiles, MAX_ARENA // arena_bytes), 1)
