"""Dividing a network's layers into launches, and laying out their feature maps in one arena."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lssdet_edge.backends.engine.allocation import Buffer, allocate
from lssdet_edge.backends.engine.chain import Chain, best_chain
from lssdet_edge.backends.engine.costs import Gpu
from lssdet_edge.backends.engine.fuse import FusedNetwork
from lssdet_edge.backends.engine.layers import ALONE, HALF_BYTES, Layer, round_up
from lssdet_edge.errors import BackendError

ALIGNMENT = 256  # bytes


@dataclass(frozen=True)
class Launch:
    """Layers that one kernel runs."""

    layers: list[Layer]
    stored: list[Layer]  # those that it writes to the arena, for later launches
    chain: Chain | None  # None for a layer that has its own kernel

    @property
    def loaded(self) -> list[Layer]:
        """The layers of earlier launches that it reads."""
        sources = dict.fromkeys(source for layer in self.layers for source in layer.sources)
        return [source for source in sources if source not in self.layers]

    def bytes(self, batch: int) -> int:
        """The least that it must move: its weights once, and each feature map that it reads or writes."""
        # A gather reads only the channels that it picks, so its own size counts in place of its sources'.
        gathers = [layer for layer in self.layers if layer.kind == "gather"]
        gathered = {source for layer in gathers for source in layer.sources}
        read_whole = [layer for layer in self.loaded if layer not in gathered]
        map_bytes = HALF_BYTES * sum(layer.elements for layer in (*read_whole, *gathers, *self.stored))
        tile_bytes = sum((layer.height * layer.stride) ** 2 for layer in self.layers if layer.kind == "image")
        weight_bytes = sum(weight.nbytes for layer in self.layers for weight in layer.weights)
        return weight_bytes + batch * (tile_bytes + map_bytes)


@dataclass(frozen=True)
class Plan:
    """A network's launches. Sizes and offsets are for one image: in an arena for N, all are N times as large."""

    network: FusedNetwork
    launches: list[Launch]
    offsets: dict[Layer, int]
    arena_bytes: int

    @property
    def launch_count(self) -> int:
        """With the decoding, and the measuring of each tile's gain if the network needs that."""
        return len(self.launches) + (2 if self.network.graph.gain is None else 1)


class _Schedule(NamedTuple):
    """A way to run the first so many layers."""

    cycles: float
    launches: list[Launch]

    def then(self, launch: Launch, gpu: Gpu) -> _Schedule:
        cycles = launch.chain.cycles if launch.chain else gpu.launch_cycles
        return _Schedule(self.cycles + cycles, [*self.launches, launch])


def make_plan(network: FusedNetwork, batch: int, gpu: Gpu) -> Plan:
    """The plan that should be fastest for this batch. Every plan runs any batch, and gives the same bits.

    Raises:
        BackendError: If a layer does not fit the GPU's shared memory even alone.
    """
    launches = _cheapest_launches(network, batch, gpu)
    last_use = {layer: number for number, launch in enumerate(launches) for layer in launch.loaded}
    last_use |= dict.fromkeys(network.outputs, len(launches))
    buffers = {}
    for number, launch in enumerate(launches):
        for layer in launch.stored:
            buffers[layer] = Buffer(round_up(HALF_BYTES * layer.elements, ALIGNMENT), number, last_use[layer])
    offsets, arena_bytes = allocate(buffers)
    return Plan(network, launches, offsets, arena_bytes)


def _cheapest_launches(network: FusedNetwork, batch: int, gpu: Gpu) -> list[Launch]:
    """Dynamic programming over the places at which to cut the list of layers."""
    layers = network.layers
    last_read = {source: number for number, layer in enumerate(layers) for source in layer.sources}
    last_read |= dict.fromkeys(network.outputs, len(layers))
    cheapest = [_Schedule(0.0, [])]  # item N runs the first N layers
    for stop, last in enumerate(layers, 1):
        options = []
        if last.kind in ALONE:
            options.append(cheapest[stop - 1].then(Launch([last], [last], chain=None), gpu))
        for start in reversed(range(stop)):
            group = layers[start:stop]
            stored = [layer for layer in group if last_read[layer] >= stop]
            chain = best_chain(group, stored, batch, gpu)
            if chain is None:
                break
            options.append(cheapest[start].then(Launch(group, stored, chain), gpu))
        if not options:
            raise BackendError(f"a layer of {last.channels} channels does not fit this GPU's shared memory")
        cheapest.append(min(options, key=lambda option: option.cycles))
    return cheapest[-1].launches
