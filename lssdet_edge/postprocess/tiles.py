"""From tiles to their ships, on the GPU where the back end can do that, and else on the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network, Prediction, Tile
from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.device_arrays import to_host
from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.imaging.boxes import Boxes, area
from lssdet_edge.postprocess.refine import refine, within
from lssdet_edge.postprocess.suppression import suppress

PROOF_CELLS = 64  # the best of the golden tile, from which the kernels and the host must make the same boxes
PROOF_PIXELS = 0.5


@dataclass(frozen=True)
class TileDetector:
    """A network with all that follows it in the exported graph. Boxes are in the pixels of their tile, best first."""

    network: Network
    refiner: RunRefiner | None = None

    @property
    def on_device(self) -> bool:
        """Whether the back end selects boxes itself, so that only those come to the host."""
        return isinstance(self.network, Cuda)

    def __call__(self, tiles: Sequence[Tile], conf: float) -> Iterator[Boxes]:
        """For each tile, what scores `conf` or more. Each is finished while the network runs on the next."""
        network = self.network
        if not isinstance(network, Cuda):
            for tile, prediction in zip(tiles, network.predict(tiles), strict=True):
                yield self.of_prediction(prediction, tile, conf)
            return
        refines_there = self.refiner is not None and network.has_refiner
        for tile, rows in zip(tiles, network.detect(tiles, conf, refines_there), strict=True):
            if rows is None:  # more than the kernel has room for
                yield self.of_prediction(next(network.predict([tile])), tile, conf)
                continue
            boxes = from_rows(rows)
            yield self.finished(boxes, tile) if self.refiner and not refines_there else boxes

    def of_prediction(self, prediction: Prediction, tile: Tile, conf: float) -> Boxes:
        """The host's way from a tile's cells to its ships."""
        return self.finished(suppress(prediction, conf), tile)

    def finished(self, boxes: Boxes, tile: Tile) -> Boxes:
        """The boxes, cut to the image and refined. They depend on that tile alone."""
        if not len(boxes):
            return boxes
        pixels = unpadded(tile)
        xyxy = within(boxes.xyxy, np.array(pixels.shape[::-1]))
        inside = area(xyxy) > 0
        xyxy = xyxy[inside]
        if self.refiner and len(xyxy):
            xyxy = refine(self.refiner, to_host(pixels), xyxy)
        return Boxes(xyxy, boxes.scores[inside], boxes.classes[inside])

    def fault(self, tile: NDArray[np.uint8]) -> str | None:
        """How the boxes that come from the device differ from the host's, or None."""
        prediction = next(self.network.predict([tile]))
        conf = float(np.sort(prediction.scores.max(0))[-PROOF_CELLS:][0])
        (theirs,) = self([tile], conf)
        return disagreement(theirs, self.of_prediction(prediction, tile, conf))


def from_rows(rows: NDArray[np.float32]) -> Boxes:
    """The boxes of some rows of `detections`."""
    return Boxes(rows[:, :4].astype(float), rows[:, 4], rows[:, 5].astype(int))


def disagreement(actual: Boxes, expected: Boxes) -> str | None:
    """How two answers for one tile differ, in whatever order they are, or None if they are the same."""
    if len(actual) != len(expected):
        return f"it finds {len(actual)} boxes, and not {len(expected)}"
    distances = np.abs(actual.xyxy[:, None] - expected.xyxy).max(2, initial=0)
    is_alike = (actual.classes[:, None] == expected.classes) & (np.abs(actual.scores[:, None] - expected.scores) < 1e-3)
    error = np.where(is_alike, distances, np.inf).min(0, initial=np.inf).max(initial=0)
    return None if error <= PROOF_PIXELS else f"its final boxes are off by {error:.1f} px"


def unpadded(tile: Tile) -> Tile:
    """Less the black rows at the bottom and columns at the right, which is how a graph knows where an image ends."""
    if to_host(tile[-1:]).any() and to_host(tile[:, -1:]).any():
        return tile
    pixels = to_host(tile)
    height, width = (np.flatnonzero(pixels.max(axis)).max(initial=-1) + 1 for axis in (1, 0))
    return pixels[:height, :width]
