"""A detector's dense graph with all that `Detector` does after it, as one graph from `tiles` to `detections`.

The decisions are those of `postprocess`, traced in torch. What is here gives them the fixed shapes that TensorRT needs.
"""

from __future__ import annotations

import math

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from lssdet_edge.box_rules import LATTICE, VIEW
from lssdet_edge.export.capture import module_to_onnx
from lssdet_edge.imaging.boxes import area
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.postprocess.refine import Frames, frames, moved, within
from lssdet_edge.postprocess.suppression import Candidates, leading, vote

CELLS_A_ROW = 8  # candidates that are kept for each row of the output. A ship usually has 6 with a say in its box.
FEWEST_CELLS = 256
ROUNDS = 6  # of suppression


def candidate_count(rows: int, cells: int) -> int:
    """How many of a tile's best cells the graph looks at."""
    return min(max(CELLS_A_ROW * rows, FEWEST_CELLS), cells)


class Postprocessing(TileNetwork):
    """Maps tiles and their dense outputs to `detections` (B, rows, 6), best first. Unused rows are all zero."""

    outputs = ("detections",)

    def __init__(self, rows: int, refiner: TileNetwork | None):
        super().__init__()
        self.rows = rows
        self.refiner = refiner

    def forward(self, tiles: Tensor, boxes: Tensor, scores: Tensor) -> tuple[Tensor]:
        pixels = tiles.float()
        size = _unpadded_size(pixels)
        found = self._selected(boxes, scores)
        xyxy = within(found.xyxy, size, torch)
        found_scores = found.scores * (area(xyxy) > 0)
        if self.refiner:
            around = frames(xyxy, torch)
            (shifts,) = self.refiner(_views(pixels, around).flatten(0, 1)[:, None], around.sides.flatten(0, 1))
            xyxy = moved(xyxy, shifts.reshape(xyxy.shape), size, torch)
        ships = _best(Candidates(xyxy, found_scores, found.classes), xyxy.shape[1])
        table = torch.cat([ships.xyxy, ships.scores[..., None], ships.classes[..., None]], 2)
        table = table * (ships.scores[..., None] > 0)
        return (F.pad(table, (0, 0, 0, self.rows - table.shape[1])),)

    def _selected(self, boxes: Tensor, scores: Tensor) -> Candidates:
        """The best leaders with their voted boxes. If there are too few, the rest have a score of 0."""
        cells = Candidates(boxes.transpose(1, 2), scores.amax(1), scores.argmax(1).float())
        count = candidate_count(self.rows, boxes.shape[2])
        candidates = _best(cells, count)
        leads = leading(candidates, ROUNDS, torch)
        leaders = _best(candidates._replace(scores=candidates.scores * leads), min(self.rows, count))
        return leaders._replace(xyxy=vote(leaders, candidates, torch).xyxy)


def end_to_end(dense: onnx.ModelProto, tile: int, rows: int, refiner: TileNetwork | None) -> onnx.ModelProto:
    """The dense graph, in any precision, followed by `Postprocessing` in float32."""
    examples = {"tiles": torch.zeros(1, tile, tile, dtype=torch.uint8)}
    for output in dense.graph.output:
        examples[output.name] = torch.zeros([axis.dim_value for axis in output.type.tensor_type.shape.dim[1:]])
    ending = module_to_onnx(Postprocessing(rows, refiner).eval(), examples, "batch")
    second = onnx.compose.add_prefix_graph(ending.graph, "post.", rename_inputs=False, rename_outputs=False)
    first = dense.graph
    nodes = [*first.node, *second.node]
    constants = [*first.initializer, *second.initializer]
    model = onnx.ModelProto()
    model.CopyFrom(dense)
    model.graph.CopyFrom(onnx.helper.make_graph(nodes, first.name, first.input, second.output, constants))
    return model


def _best(candidates: Candidates, count: int) -> Candidates:
    scores, order = candidates.scores.topk(count, 1)
    xyxy = candidates.xyxy.gather(1, order[..., None].expand(-1, -1, 4))
    return Candidates(xyxy, scores, candidates.classes.gather(1, order))


def _unpadded_size(pixels: Tensor) -> Tensor:
    """The width and height of `postprocess.tiles.unpadded`, as (B, 1, 2)."""
    brightest = torch.stack([pixels.amax(2), pixels.amax(3)], 2)
    ends = torch.arange(1, pixels.shape[3] + 1, dtype=torch.float32)
    return ((brightest > 0) * ends).amax(3)


def _views(pixels: Tensor, around: Frames) -> Tensor:
    """What Pillow makes in `postprocess.refine.views`, as (B, rows, VIEW, VIEW).

    Each view gathers a square of LATTICE blocks from an atlas of the tile's reductions, and filters that by two
    matrix products.
    """
    atlas, side = _atlas(pixels)
    blocks = around.blocks[..., None]
    steps = around.sides[..., None] / blocks / VIEW  # (B, rows, 2, 1), for x and for y
    middles = around.starts[..., None] / blocks + (torch.arange(VIEW, dtype=torch.float32) + 0.5) * steps
    reach = steps.clip(min=1)
    lattice = (middles[..., :1] - reach + 0.5).floor() + torch.arange(LATTICE, dtype=torch.float32)

    weights = (reach[..., None] - (lattice[..., None, :] + 0.5 - middles[..., None]).abs()).clip(min=0)
    is_inside = (lattice >= 0) & (lattice < side / blocks)
    weights = weights / weights.sum(-1, keepdim=True) * is_inside[..., None, :]

    reduction_starts = 2 * side - 2 * side / blocks
    columns, rows = (lattice * is_inside + reduction_starts).long().unbind(2)
    places = (rows * atlas.shape[3])[..., None] + columns[..., None, :]
    patches = _rounded(atlas.flatten(1).gather(1, places.flatten(1))).reshape(places.shape)
    across, down = weights.unbind(2)
    return _rounded(down @ _rounded(patches @ across.transpose(2, 3)))


def _atlas(pixels: Tensor) -> tuple[Tensor, int]:
    """Each tile with its width halved again and again to its right, and all of those halved in height below.

    The tile is first padded to a side that the largest block divides, and that side is given too.
    """
    tile = pixels.shape[3]
    largest_block = int(frames(np.array([0, 0, tile, tile])).blocks.max())
    side = math.ceil(tile / largest_block) * largest_block
    atlas = F.pad(pixels, (0, side - tile, 0, side - tile))
    for axis, pair in ((3, (1, 2)), (2, (2, 1))):
        reductions = [atlas]
        while reductions[-1].shape[axis] > side // largest_block:
            reductions.append(F.avg_pool2d(reductions[-1], pair))
        atlas = torch.cat(reductions, axis)
    return atlas, side


def _rounded(values: Tensor) -> Tensor:
    return (values + 0.5).floor()
