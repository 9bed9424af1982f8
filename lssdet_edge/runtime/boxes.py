"""Scored boxes, and the suppression that turns a tile's candidates into one box a target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

SAME_TARGET_IOU = 0.5
VOTER_IOU = 0.6
# Boxes are compared with this many pixels added all round. One pixel of error halves a tiny ship's plain IoU.
SLACK = 1.5
OUTWARD = np.array([[-1], [-1], [1], [1]], np.float32)
VOTER_SCORE = 0.5  # as a share of the leader's
STARTS, ENDS = np.array([0, 1, 0, 1]), np.array([2, 3, 2, 3])
BLOCK = 128  # candidates whose overlaps are computed at a time


@dataclass(frozen=True)
class Boxes:
    xyxy: Floats  # (N, 4)
    scores: Floats  # (N,)
    classes: NDArray[np.integer]  # (N,)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, index: NDArray[np.integer] | NDArray[np.bool_]) -> Boxes:
        return Boxes(self.xyxy[index], self.scores[index], self.classes[index])


def concatenate(parts: Sequence[Boxes]) -> Boxes:
    return Boxes(
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.classes for part in parts]),
    )


def intersection(a: Floats, b: Floats) -> Floats:
    """The shared area of boxes (..., 4) that broadcast against each other."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)


def clip(xyxy: Floats, window: NDArray[np.integer]) -> Floats:
    return np.minimum(np.maximum(xyxy, window.take(STARTS, -1)), window.take(ENDS, -1))


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def suppress(boxes: Floats, scores: Floats, conf: float) -> Boxes:
    """One tile's network output, (4, N) and (classes, N), as targets that score `conf` or more.

    Each leader takes the score-weighted mean of the candidates that agree with it. Voters are chosen relative
    to the leader, so a target's box does not depend on `conf`.
    """
    several = len(scores) > 1
    best = scores.max(0) if several else scores[0]
    (cells,) = (best >= conf * VOTER_SCORE).nonzero()
    if not len(cells):  # as most tiles of a scene are
        return Boxes(np.empty((0, 4)), best[cells], cells)
    cells = cells[(-best[cells]).argsort(kind="stable")]
    corners, score = boxes.take(cells, 1), best[cells]
    classes = scores[:, cells].argmax(0) if several else np.zeros(len(cells), int)
    # With the starts negated, one minimum gives all four edges of an overlap. `iou` takes three times the calls.
    reach = corners * OUTWARD + SLACK
    areas = (reach[0] + reach[2]) * (reach[1] + reach[3])
    free, eligible = np.ones(len(cells), bool), score >= conf
    kept, means = np.zeros(len(cells), bool), np.empty((len(cells), 4))
    while len(block := (free & eligible).nonzero()[0][:BLOCK]):
        edges = np.minimum(reach[:, block, None], reach[:, None])
        width, height = np.maximum(edges[:2] + edges[2:], 0)
        shared = width * height
        overlaps = shared / (areas[block, None] + areas - shared)
        if several:
            overlaps *= classes[block, None] == classes
        overlaps[np.arange(len(block)), block] = 1
        owned, rows = overlaps >= SAME_TARGET_IOU, []
        for row, leader in enumerate(block.tolist()):
            if free[leader]:
                free ^= np.logical_and(owned[row], free, out=owned[row])
                rows.append(row)
        leaders = block[chosen := np.array(rows)]
        votes = score * (
            owned[chosen] & (overlaps[chosen] >= VOTER_IOU) & (score >= score[leaders, None] * VOTER_SCORE)
        )
        kept[leaders] = True
        means[leaders] = np.einsum("ln,cn->lc", votes, corners, dtype=float) / votes.sum(1, float, keepdims=True)
    return Boxes(means[kept], score[kept], classes[kept])
