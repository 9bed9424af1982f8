"""From tiles to their ships, on the GPU where the back end can do that, and else on the host."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network, Prediction, Tile
from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.device_arrays import to_host
from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.imaging.boxes import Boxes, area, concatenate
from lssdet_edge.postprocess.refine import as_image, moved, views_in, within
from lssdet_edge.postprocess.suppression import Candidates, candidates_of, select

CELLS_AT_ONCE = 192  # from which the tiles so far are finished, as suppression goes with the square of their number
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
        """For each tile, what scores `conf` or more."""
        if isinstance(self.network, Cuda):
            return self._on_device(self.network, tiles, conf)
        return self.of_predictions(self.network.predict(tiles), tiles, conf)

    def _on_device(self, network: Cuda, tiles: Sequence[Tile], conf: float) -> Iterator[Boxes]:
        refines_there = self.refiner is not None and network.has_refiner
        for tile, rows in zip(tiles, network.detect(tiles, conf, refines_there), strict=True):
            if rows is None:  # more than the kernel has room for
                yield self.of_prediction(next(network.predict([tile])), tile, conf)
            elif self.refiner and not refines_there:
                yield from self.finished([from_rows(rows)], [tile])
            else:
                yield from_rows(rows)

    def of_prediction(self, prediction: Prediction, tile: Tile, conf: float) -> Boxes:
        """The host's way from a tile's cells to its ships."""
        return next(self.of_predictions([prediction], [tile], conf))

    def of_predictions(self, predictions: Iterable[Prediction], tiles: Sequence[Tile], conf: float) -> Iterator[Boxes]:
        """The same for several tiles. They share each step, which then takes little longer than for one."""
        group: list[Candidates] = []
        cells = 0
        for end, prediction in enumerate(predictions, 1):
            group.append(candidates_of(prediction, conf))
            cells += len(group[-1].scores)
            if cells >= CELLS_AT_ONCE or end == len(tiles):
                yield from self._together(group, len(prediction.scores), tiles[end - len(group) : end], conf)
                group = []
                cells = 0

    def _together(self, group: list[Candidates], classes: int, tiles: Sequence[Tile], conf: float) -> list[Boxes]:
        """Suppression keeps classes apart, so each tile's are given numbers of their own."""
        homes = np.repeat(np.arange(len(group)), [len(each.scores) for each in group])
        joined = Candidates(*map(np.concatenate, zip(*group, strict=True)))
        found = select(joined._replace(classes=homes * classes + joined.classes), conf)
        homes, labels = np.divmod(found.classes, classes)
        return self._finished(Boxes(found.xyxy, found.scores, labels), homes, tiles)

    def finished(self, boxes: Sequence[Boxes], tiles: Sequence[Tile]) -> list[Boxes]:
        """Each tile's boxes, cut to its image and refined. They depend on that tile alone."""
        homes = np.repeat(np.arange(len(boxes)), [len(each) for each in boxes])
        return self._finished(concatenate(boxes), homes, tiles) if boxes else []

    def _finished(self, boxes: Boxes, homes: NDArray[np.integer], tiles: Sequence[Tile]) -> list[Boxes]:
        """`homes` has the number of each box's tile."""
        if not len(boxes):
            return [boxes] * len(tiles)
        pixels = {home: unpadded(tiles[home]) for home in set(homes.tolist())}
        sizes = np.array([pixels[home].shape[::-1] for home in homes.tolist()])
        xyxy = within(boxes.xyxy, sizes)
        (kept,) = (area(xyxy) > 0).nonzero()  # and not in the padding
        kept = kept[np.argsort(homes[kept], kind="stable")]
        xyxy = xyxy[kept]
        owners = homes[kept].tolist()
        if self.refiner and owners:
            images = {home: as_image(to_host(pixels[home])) for home in set(owners)}
            (shifts,) = self.refiner(*views_in([images[home] for home in owners], xyxy))
            xyxy = moved(xyxy, shifts, sizes[kept])
        scores = boxes.scores[kept]
        classes = boxes.classes[kept]
        bounds = np.searchsorted(owners, np.arange(len(tiles) + 1)).tolist()
        parts = itertools.starmap(slice, itertools.pairwise(bounds))
        return [Boxes(xyxy[part], scores[part], classes[part]) for part in parts]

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
