"""What the GPU back ends share: batches, pinned copies that overlap the computing, and CUDA graphs."""

from __future__ import annotations

import importlib
import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lssdet_edge.backends.base import Backend, Corner, Outputs, Result, cut_tile, joined
from lssdet_edge.backends.device_arrays import as_cupy, import_cupy, on_device
from lssdet_edge.errors import BackendError, InputError


class Windows(NamedTuple):
    """Tiles of a uint8 image on the device. What lies beyond the image is 0."""

    address: int
    row_pitch: int
    height: int
    width: int
    tile: int
    corners: Sequence[Corner]


@dataclass(frozen=True)
class _Slot:
    """The buffers of one batch, and the stream that copies them."""

    stream: Any
    staged: Any  # pinned tiles
    tiles: Any
    outputs: list[Any]
    fetched: list[Any]  # pinned outputs


class GpuBackend(Backend):
    """Runs on the device that is CuPy's current one when it loads."""

    capacity: int  # the tiles of one batch; more are run as several

    @classmethod
    def missing(cls) -> str | None:
        try:
            return None if import_cupy().cuda.runtime.getDeviceCount() else "CUDA finds no GPU"
        except BackendError as error:
            return str(error)
        except Exception as error:  # a broken CuPy or driver must not stop the CPU back ends
            return f"CuPy finds no GPU ({' '.join(str(error).split())})"

    @abstractmethod
    def _prepare(self, graph: bytes) -> list[tuple[int, ...]]:
        """Sets `capacity`, and gives the shapes of one tile's outputs."""

    @abstractmethod
    def _enqueue(self, windows: Windows, outputs: list[int]) -> None:
        """Puts one batch on `_stream`. `outputs` are the addresses to write to."""

    def _load(self, graph: bytes, threads: int | None) -> None:
        self._cupy = cupy = import_cupy()
        self._device, self._stream = cupy.cuda.Device(), cupy.cuda.Stream(non_blocking=True)
        self._graphs: dict[Hashable, Any] = {}
        self._shapes = self._prepare(graph)
        self.trial_batches = (1, 1, self.capacity)  # direct launches, and a replay of each size
        pinned, side = importlib.import_module("cupyx").empty_pinned, (self.capacity, self.tile, self.tile)
        self._slots = [
            _Slot(
                cupy.cuda.Stream(non_blocking=True),
                pinned(side, np.uint8),
                cupy.empty(side, np.uint8),
                self._new_outputs(self.capacity),
                [pinned((self.capacity, *shape), np.float32) for shape in self._shapes],
            )
            for _ in range(2)
        ]
        cupy.cuda.get_current_stream().synchronize()  # which is where the weights went up

    def __call__(self, tiles: Any) -> Outputs:
        image, corners = self._stacked(as_cupy(tiles) if on_device(tiles) else tiles)
        return joined(self.each_window(image, corners, lambda _, outputs: tuple(each.copy() for each in outputs)))

    def run_on_device(self, tiles: Any) -> tuple[Any, ...]:
        """From tiles on the device to new CuPy arrays, which are complete when it returns. Nothing is copied."""
        with self._lock, self._device:
            image, corners = self._stacked(as_cupy(tiles))
            outputs = self._new_outputs(len(corners))
            image = self._adopt(image)
            try:
                for start in range(0, len(corners), self.capacity):
                    addresses = [each.data.ptr + start * each.strides[0] for each in outputs]
                    self._enqueue(self._windows(image, corners[start : start + self.capacity]), addresses)
            finally:
                self._stream.synchronize()
        return tuple(outputs)

    def each_window(self, image: Any, corners: Sequence[Corner], use: Callable[[int, Outputs], Result]) -> list[Result]:
        """The image may be a CuPy array. While `use` has one batch, the GPU has the next."""
        results: list[Result] = []

        def collect(slot: _Slot, count: int) -> None:
            slot.stream.synchronize()
            for index in range(count):
                results.append(use(len(results), tuple(each[index : index + 1] for each in slot.fetched)))

        with self._lock, self._device:
            image, running = self._adopt(image) if on_device(image) else image, None
            try:
                for number, start in enumerate(range(0, len(corners), self.capacity)):
                    slot, batch = self._slots[number % 2], corners[start : start + self.capacity]
                    self._submit(slot, image, batch)
                    if running:
                        collect(*running)
                    running = slot, len(batch)
                if running:
                    collect(*running)
            finally:  # after an error too, nothing may still read the image or write a slot
                for stream in (self._stream, *(slot.stream for slot in self._slots)):
                    stream.synchronize()
        return results

    def _submit(self, slot: _Slot, image: Any, corners: Sequence[Corner]) -> None:
        count, tile = len(corners), self.tile
        if not on_device(image):
            for staged, (x, y) in zip(slot.staged, corners, strict=False):
                cut_tile(image, x, y, staged)
            self._copy(slot.tiles.data.ptr, slot.staged.ctypes.data, count * tile**2, slot.stream)
            self._stream.wait_event(slot.stream.record())
            image, corners = slot.tiles.reshape(-1, tile), [(0, index * tile) for index in range(count)]
        self._enqueue(self._windows(image, corners), [each.data.ptr for each in slot.outputs])
        slot.stream.wait_event(self._stream.record())
        for fetched, output in zip(slot.fetched, slot.outputs, strict=True):
            self._copy(fetched.ctypes.data, output.data.ptr, fetched[:count].nbytes, slot.stream)

    def _stacked(self, tiles: Any) -> tuple[Any, list[Corner]]:
        self._check(tiles)
        return tiles.reshape(-1, self.tile), [(0, index * self.tile) for index in range(len(tiles))]

    def _adopt(self, image: Any) -> Any:
        """The image with dense rows, and `_stream` ordered after whatever is making it."""
        if image.device.id != self._device.id:
            raise InputError(f"the array is on GPU {image.device.id}, and the model on GPU {self._device.id}")
        if image.strides[1] != 1 or image.strides[0] < image.shape[1]:
            image = self._cupy.ascontiguousarray(image)
        self._stream.wait_event(self._cupy.cuda.get_current_stream().record())
        return image

    def _windows(self, image: Any, corners: Sequence[Corner]) -> Windows:
        height, width = image.shape
        return Windows(image.data.ptr, max(image.strides[0], width), height, width, self.tile, corners)

    def _new_outputs(self, count: int) -> list[Any]:
        return [self._cupy.empty((count, *shape), np.float32) for shape in self._shapes]

    def _copy(self, to: int, source: int, size: int, stream: Any) -> None:
        runtime = self._cupy.cuda.runtime
        runtime.memcpyAsync(to, source, size, runtime.memcpyDefault, stream.ptr)

    def _replay(self, key: Hashable, launch: Callable[[], None]) -> None:
        """The first time, launches directly, which also does the set-up that a capture forbids, and then captures."""
        if key in self._graphs:
            self._graphs[key].launch(self._stream)
            return
        launch()
        self._stream.begin_capture()
        try:
            launch()
        finally:
            graph = self._stream.end_capture()
        self._graphs[key] = graph


def tiles_that_fit(most: int, tile: int) -> int:
    """`most` at 608 px, and as many pixels of larger tiles."""
    return max(min(most, math.floor(most * (608 / tile) ** 2)), 1)
