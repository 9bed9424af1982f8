"""The Python entry to ship detection."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.device_arrays import as_cupy, on_device, to_host
from lssdet_edge.backends.gpu import GpuBackend
from lssdet_edge.geodesy import distance
from lssdet_edge.runtime import tiling
from lssdet_edge.runtime.boxes import Boxes, Floats
from lssdet_edge.runtime.loaded import LoadedModel
from lssdet_edge.runtime.writers import Record
from lssdet_edge.sar.geolocation import Locator
from lssdet_edge.sar.scene import Source, open_scene

COLUMNS = ("image", "class", "score", "x1", "y1", "x2", "y2", "longitude", "latitude", "size_m")


@dataclass(frozen=True)
class Detections(Boxes):
    """The targets of one image, best first. `xyxy` is in its pixels, and `classes` indexes `names`."""

    names: list[str]
    shape: tuple[int, int]  # the image's height and width
    unit: str | None  # how its values were read; None for an 8-bit picture
    lonlat: NDArray[np.float64] | None  # (N, 2), WGS 84, of each box's centre
    size_m: NDArray[np.float64] | None  # (N,), each box's longer side on the ground

    def records(self, source: str) -> Iterator[Record]:
        nothing = [None] * len(self)
        positions = nothing if self.lonlat is None else self.lonlat.round(7).tolist()
        sizes = nothing if self.size_m is None else self.size_m.round(1).tolist()
        columns = (positions, self.classes.tolist(), self.scores.tolist(), self.xyxy.round(2).tolist(), sizes)
        for position, label, score, box, size in zip(*columns, strict=True):
            yield (
                position,
                {"image": source, "class": self.names[label], "score": round(score, 4), "box": box, "size_m": size},
            )


class Detector(LoadedModel):
    """Finds ships in images of any size.

    `model` is a shipped name or the path of a bundle. `conf` is the lowest score to report, or None for the model's
    own. `backend` and `precision` keep what was chosen. `threads` is None for every core.
    """

    task = "detect"

    def __init__(
        self,
        model: str | os.PathLike[str] = "lssdet-edge",
        backend: str = "auto",
        conf: float | None = None,
        *,
        precision: str = "auto",
        threads: int | None = None,
    ):
        super().__init__(model, backend, conf, precision, threads)

    def __call__(self, source: Source, unit: str | None = None) -> Detections:
        """`source` is a JPEG, PNG or TIFF, or an array. `unit` is for data that is not 8-bit and does not show it."""
        if on_device(source) and isinstance(self.network, GpuBackend):
            image = as_cupy(source)
            if image.dtype == np.uint8 and image.ndim == 2 and image.size:  # its tiles are read where they lie
                found = tiling.detect(image, self.network, self.tile, self.conf)
                return Detections(found.xyxy, found.scores, found.classes, self.names, image.shape, None, None, None)
        with open_scene(to_host(source), unit) as scene:
            found = tiling.detect(scene, self.network, self.tile, self.conf)
            place = _place(found.xyxy, scene.locate) if scene.locate else (None, None)
        return Detections(found.xyxy, found.scores, found.classes, self.names, scene.shape, scene.unit, *place)


def _place(xyxy: Floats, locate: Locator) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    points = [(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, :2], xyxy[:, [2, 1]], xyxy[:, [0, 3]]]
    centre, corner, across, down = np.split(locate(np.concatenate(points)), 4)
    return centre, np.maximum(distance(corner, across), distance(corner, down))
