"""What the GPU back ends share: batches, pinned copies that overlap the computing, and CUDA graphs."""

from __future__ import annotations

import importlib
import math
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lssdet_edge.backends.base import Backend, GraphOutputs, Prediction, Tile, joined, pad_into
from lssdet_edge.backends.device_arrays import as_cupy, import_cupy, on_device
from lssdet_edge.errors import BackendError, InputError

IN_FLIGHT = 2  # batches of one call: the GPU has the next while the caller has this one


class Windows(NamedTuple):
    """Tiles of a uint8 image on the device, by their x and y. What lies beyond the image is 0."""

    address: int
    row_pitch: int
    height: int
    width: int
    tile: int
    corners: Sequence[tuple[int, int]]


class Summary(NamedTuple):
    """A last step on the device, whose small result is copied back in place of the network's outputs."""

    shape: tuple[int, ...]  # of one tile's result, in float32
    enqueue: Callable[[Windows, list[int], int], None]  # takes the tiles, the outputs' addresses and its own


class _Result(NamedTuple):
    """An array with a row for each tile of a batch, and its pinned copy."""

    on_device: Any
    fetched: Any


@dataclass
class _Slot:
    """The buffers of one batch, and the stream that copies them."""

    stream: Any
    staged: Any  # pinned tiles
    tiles: Any
    outputs: list[_Result]
    summary: _Result | None = None
    wanted: list[_Result] = field(default_factory=list)  # by the caller of the batch that it holds
    count: int = 0  # of the tiles in it
    sources: list[Any] = field(default_factory=list)  # device arrays, which must live until they have been copied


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
        self._cupy = import_cupy()
        self._device = self._cupy.cuda.Device()
        self._stream = self._cupy.cuda.Stream(non_blocking=True)
        self._launching = threading.Lock()  # held to put work on `_stream`, which runs all batches in turn
        self._graphs: dict[Hashable, Any] = {}
        self._shapes = self._prepare(graph)
        self.trial_batches = (1, 1, self.capacity)  # direct launches, and a replay of each size
        self._free_slots = [self._new_slot() for _ in range(IN_FLIGHT)]
        self._cupy.cuda.get_current_stream().synchronize()  # which is where the weights went up

    def __call__(self, tiles: Any) -> GraphOutputs:
        tiles = as_cupy(tiles) if on_device(tiles) else tiles
        self._check(tiles)
        return joined(list(self._batches([tiles[index, 0] for index in range(len(tiles))])))

    def predict(self, tiles: Sequence[Tile]) -> Iterator[Prediction]:
        for outputs in self._batches(tiles):
            for index in range(len(outputs[0])):
                yield Prediction.of(outputs, index)

    def run_on_device(self, tiles: Any) -> tuple[Any, ...]:
        """From tiles on the device to new CuPy arrays, which are complete when it returns. Nothing is copied."""
        with self._launching, self._device:
            tiles = as_cupy(tiles)
            self._check(tiles)
            outputs = self._new_outputs(len(tiles))
            pile = self._dense(tiles.reshape(-1, self.tile))
            self._wait_for_maker(self._stream)
            try:
                for start in range(0, len(tiles), self.capacity):
                    addresses = [each.data.ptr + start * each.strides[0] for each in outputs]
                    self._enqueue(self._piled(pile, range(start, min(start + self.capacity, len(tiles)))), addresses)
            finally:
                self._stream.synchronize()
        return tuple(outputs)

    def _batches(self, tiles: Sequence[Tile], summary: Summary | None = None) -> Iterator[GraphOutputs]:
        running: deque[_Slot] = deque()
        try:
            for start in range(0, len(tiles), self.capacity):
                with self._launching, self._device:
                    running.append(self._free_slots.pop() if self._free_slots else self._new_slot())
                    self._submit(running[-1], tiles[start : start + self.capacity], summary)
                if len(running) == IN_FLIGHT:
                    yield self._collect(running.popleft())
            while running:
                yield self._collect(running.popleft())
        finally:  # after an error too, nothing may still read a tile or write a slot
            if running:
                with self._launching:
                    self._stream.synchronize()
            for slot in running:
                self._collect(slot)

    def _submit(self, slot: _Slot, tiles: Sequence[Tile], summary: Summary | None) -> None:
        """The tiles are all on the host, or all on the device."""
        slot.count = len(tiles)
        if on_device(tiles[0]):
            slot.sources = [self._dense(tile) for tile in tiles]
            self._wait_for_maker(slot.stream)
            for index, tile in enumerate(slot.sources):
                self._copy_window(slot.tiles.data.ptr + index * self.tile**2, self._windows(tile), (0, 0), slot.stream)
        else:
            for staged, tile in zip(slot.staged, tiles, strict=False):
                pad_into(staged, tile)
            self._copy(slot.tiles.data.ptr, slot.staged.ctypes.data, slot.count * self.tile**2, slot.stream)
        self._stream.wait_event(slot.stream.record())
        pile = self._piled(slot.tiles.reshape(-1, self.tile), range(slot.count))
        outputs = [each.on_device.data.ptr for each in slot.outputs]
        self._enqueue(pile, outputs)
        slot.wanted = slot.outputs
        if summary:
            slot.summary = slot.summary or self._new_result(summary.shape)
            summary.enqueue(pile, outputs, slot.summary.on_device.data.ptr)
            slot.wanted = [slot.summary]
        slot.stream.wait_event(self._stream.record())
        for result, fetched in slot.wanted:
            self._copy(fetched.ctypes.data, result.data.ptr, fetched[: slot.count].nbytes, slot.stream)

    def _collect(self, slot: _Slot) -> GraphOutputs:
        """Waits for the slot's batch, and frees the slot."""
        slot.stream.synchronize()
        outputs = tuple(each.fetched[: slot.count].copy() for each in slot.wanted)
        slot.sources = []
        self._free_slots.append(slot)
        return outputs

    def _dense(self, image: Any) -> Any:
        """The 2-D device array with the pixels of each row side by side."""
        if image.device.id != self._device.id:
            raise InputError(f"the array is on GPU {image.device.id}, and the model on GPU {self._device.id}")
        if image.strides[1] != 1 or image.strides[0] < image.shape[1]:
            return self._cupy.ascontiguousarray(image)
        return image

    def _wait_for_maker(self, stream: Any) -> None:
        """Orders a stream after whatever is still filling the caller's arrays."""
        stream.wait_event(self._cupy.cuda.get_current_stream().record())

    def _windows(self, image: Any, corners: Sequence[tuple[int, int]] = ()) -> Windows:
        height, width = image.shape
        return Windows(image.data.ptr, max(image.strides[0], width), height, width, self.tile, corners)

    def _piled(self, pile: Any, numbers: range) -> Windows:
        """Some of the tiles that lie one below another in an image."""
        return self._windows(pile, [(0, number * self.tile) for number in numbers])

    def _new_slot(self) -> _Slot:
        shape = (self.capacity, self.tile, self.tile)
        return _Slot(
            stream=self._cupy.cuda.Stream(non_blocking=True),
            staged=_pinned(shape, np.uint8),
            tiles=self._cupy.empty(shape, np.uint8),
            outputs=[self._new_result(each) for each in self._shapes],
        )

    def _new_result(self, shape: tuple[int, ...]) -> _Result:
        batch_shape = (self.capacity, *shape)
        return _Result(self._cupy.empty(batch_shape, np.float32), _pinned(batch_shape, np.float32))

    def _new_outputs(self, count: int) -> list[Any]:
        return [self._cupy.empty((count, *shape), np.float32) for shape in self._shapes]

    def _copy(self, to: int, source: int, size: int, stream: Any) -> None:
        runtime = self._cupy.cuda.runtime
        runtime.memcpyAsync(to, source, size, runtime.memcpyDefault, stream.ptr)

    def _copy_window(self, to: int, image: Windows, corner: tuple[int, int], stream: Any) -> None:
        """Fills the dense tile at the address `to`, with black beyond the image."""
        runtime = self._cupy.cuda.runtime
        x, y = corner
        width = min(self.tile, image.width - x)
        height = min(self.tile, image.height - y)
        if width * height < self.tile**2:
            runtime.memsetAsync(to, 0, self.tile**2, stream.ptr)
        source = image.address + y * image.row_pitch + x
        runtime.memcpy2DAsync(to, self.tile, source, image.row_pitch, width, height, runtime.memcpyDefault, stream.ptr)

    def _replay(self, key: Hashable, launch: Callable[[], None]) -> None:
        """Launches from a CUDA graph, which the first call with that key makes."""
        if key in self._graphs:
            self._graphs[key].launch(self._stream)
            return
        self._graphs[key] = self._captured(launch)

    def _captured(self, launch: Callable[[], None]) -> Any:
        """Launches directly, which also does the set-up that a capture forbids, and then captures a CUDA graph."""
        launch()
        self._stream.begin_capture()
        try:
            launch()
        finally:
            graph = self._stream.end_capture()
        return graph


def _pinned(shape: tuple[int, ...], dtype: type[np.generic]) -> Any:
    return importlib.import_module("cupyx").empty_pinned(shape, dtype)


def tiles_that_fit(most: int, tile: int) -> int:
    """`most` at 608 px, and as many pixels of larger tiles."""
    return max(min(most, math.floor(most * (608 / tile) ** 2)), 1)
