"""Estimates, in clock cycles, by which the planner chooses chains, patch sizes and warp shapes.

Instruction counts are from the sm_87 machine code, and latencies are those usually quoted for Ampere and Hopper. They
have not been fitted to a GPU, so `timing` tries several plans. No result depends on them.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from lssdet_edge.backends.engine.layers import Layer

L2_LATENCY = 400
STEP_LATENCY = 250
BYTES_A_CYCLE = 13  # of DRAM, for each multiprocessor: much the same on an H100 and an Orin
INSTRUCTIONS_A_CYCLE = 128  # of a multiprocessor's threads together
BLOCK_THREADS = (256, 512)
RESIDENT_THREADS = 512  # on a multiprocessor, at 128 registers each
RESERVED_SHARED_BYTES = 1024  # which CUDA keeps for each thread block
WARP = 32
CHUNK = 32  # terms of a convolution's sum that a warp takes at a time


class Gpu(NamedTuple):
    """What the planner needs to know of a device."""

    multiprocessors: int
    shared_bytes: int  # the most for one thread block
    launch_cycles: int = 4000


H100 = Gpu(132, 227 * 1024)
ORIN_NX = Gpu(8, 163 * 1024)


class WarpShape(NamedTuple):
    """The part of a convolution's result that one warp makes at a time."""

    pixels: int
    channels: int


WARP_SHAPES = (WarpShape(32, 32), WarpShape(32, 16), WarpShape(16, 16))


class Elementwise(NamedTuple):
    """How a thread goes through a step that is no dense convolution."""

    channels: int  # that it takes at a time
    instructions: int  # for those channels
    reads_in_flight: int


ELEMENTWISE = {
    "load": Elementwise(8, 45, 4),
    "nearest": Elementwise(8, 45, 4),
    "bilinear": Elementwise(8, 180, 2),
    "gather": Elementwise(1, 40, 8),
    "image": Elementwise(4, 150, 4),
    "depthwise": Elementwise(4, 150, 3),
    "max_pool": Elementwise(8, 300, 2),
}


class Work(NamedTuple):
    """All that the cost of a step depends on, but for the size of its patch."""

    kind: str
    channels: int
    chunks: tuple[int, ...]  # for each source of a convolution


class LaunchCost(NamedTuple):
    """The cycles of a launch, and the threads in a block that give them."""

    cycles: float
    threads: int


class _StepCycles(NamedTuple):
    waiting: float  # which other thread blocks can use
    busy: float  # in which the block keeps its multiprocessor


def work_of(layer: Layer, kind: str) -> Work:
    """The work of a step that makes the layer's feature map or, if `kind` is "load", only loads it."""
    sources = layer.sources if kind == "conv" else []
    return Work(kind, layer.channels, tuple(ceil(layer.kernel**2 * source.channels / CHUNK) for source in sources))


def estimate_launch(
    works: Sequence[Work], sides: Sequence[int], blocks: int, shared_bytes: int, moved_bytes: int, gpu: Gpu
) -> list[LaunchCost]:
    """The cost of a chain, whose steps do these `works` on patches of these `sides`, at each block size."""
    blocks_each = ceil(blocks / gpu.multiprocessors)
    memory_cycles = moved_bytes / BYTES_A_CYCLE / gpu.multiprocessors
    blocks_that_fit = gpu.shared_bytes // (shared_bytes + RESERVED_SHARED_BYTES)
    estimates = []
    for threads in BLOCK_THREADS:
        steps = [_step_cycles(work, side, threads) for work, side in zip(works, sides, strict=True)]
        resident_blocks = max(min(RESIDENT_THREADS // threads, blocks_that_fit), 1)
        waiting = ceil(blocks_each / resident_blocks) * sum(step.waiting for step in steps)
        # With one or two blocks on a multiprocessor, its loads and its arithmetic seldom overlap.
        busy = blocks_each * sum(step.busy for step in steps) + memory_cycles
        estimates.append(LaunchCost(gpu.launch_cycles + waiting + busy, threads))
    return estimates


def best_warp_shape(work: Work, side: int, threads: int) -> WarpShape:
    """The fastest shape for a convolution on a patch of this side."""
    return min(WARP_SHAPES, key=lambda shape: sum(_conv_cycles(work, side, threads, shape)))


@functools.lru_cache(2**15)
def _step_cycles(work: Work, side: int, threads: int) -> _StepCycles:
    if work.kind == "conv":
        return _conv_cycles(work, side, threads, best_warp_shape(work, side, threads))
    step = ELEMENTWISE[work.kind]
    items = side**2 * ceil(work.channels / step.channels)
    round_trips = ceil(items / threads / step.reads_in_flight)
    return _StepCycles(STEP_LATENCY + round_trips * L2_LATENCY, items * step.instructions / INSTRUCTIONS_A_CYCLE)


def _conv_cycles(work: Work, side: int, threads: int, shape: WarpShape) -> _StepCycles:
    tasks = ceil(side**2 / shape.pixels) * ceil(work.channels / shape.channels)
    tasks_a_warp = ceil(tasks * WARP / threads)
    round_trips = 1 + sum(ceil(chunks * shape.channels / 64) for chunks in work.chunks)
    # A chunk costs its reads of weights from L1 and of pixels from shared memory, and working out their addresses.
    chunk_cycles = shape.channels * 0.75 + shape.pixels * 0.5 + 8
    task_cycles = sum(work.chunks) * chunk_cycles + shape.pixels * shape.channels / 16 + 35
    return _StepCycles(STEP_LATENCY + tasks_a_warp * round_trips * L2_LATENCY, tasks * task_cycles)
