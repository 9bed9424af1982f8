"""Runs a whole planned program on the CPU twin of the kernels, with its real packing and arena."""

import numpy as np

from lssdet_edge.backends.engine.fuse import fuse
from lssdet_edge.backends.engine.plan import make_plan
from lssdet_edge.backends.engine.program import Program, output_shapes, upload_weights
from lssdet_edge.backends.engine.selection import COLUMNS, ROWS, Selection


def uploader(memory):
    def upload(array):
        memory.append(array.copy())
        return memory[-1].ctypes.data

    return upload


def run(kernels, graph, tiles, gpu, planned_batch):
    count, _, tile, _ = tiles.shape
    network, upload = fuse(graph, tile), uploader([])
    plan = make_plan(network, planned_batch, gpu)
    arena = upload(np.full(plan.arena_bytes * count, 255, np.uint8))  # NaN
    program = Program(kernels, plan, upload_weights(network, upload), arena, count, upload)
    outputs = {name: np.full((count, *shape), np.nan, np.float32) for name, shape in output_shapes(network).items()}
    windows = kernels.Windows(upload(tiles), tile, count * tile, tile, tile, [(0, n * tile) for n in range(count)])
    program.first(windows, count, 0)
    program.middle(count, 0)
    program.last({name: each.ctypes.data for name, each in outputs.items()}, count, 0)
    return list(outputs.values())


def select(kernels, image, prediction, refiner=None):
    """The table that the kernels make of one tile's dense outputs."""
    upload = uploader([])
    selection = Selection(kernels, *prediction.scores.shape, 1, upload)
    if refiner:
        selection.take_refiner(refiner)
    table = np.full((ROWS, COLUMNS), np.nan, np.float32)
    windows = kernels.Windows(upload(image), image.shape[1], *image.shape, 608, [(0, 0)])
    dense = [upload(prediction.boxes), upload(prediction.scores)]
    selection.enqueue(windows, dense, table.ctypes.data, 0.5, bool(refiner), 0)
    return table
