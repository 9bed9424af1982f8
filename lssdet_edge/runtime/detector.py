"""The Python entry to ship detection."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import backends
from lssdet_edge.bundle import Bundle
from lssdet_edge.errors import BackendError, InputError
from lssdet_edge.runtime import tiling
from lssdet_edge.runtime.boxes import Boxes, Floats
from lssdet_edge.sar.geolocation import Locator, distance
from lssdet_edge.sar.scene import Source, open_scene


@dataclass(frozen=True)
class Detections(Boxes):
    """The targets of one image, best first. `xyxy` is in its pixels, and `classes` indexes `names`."""

    names: list[str]
    shape: tuple[int, int]  # the image's height and width
    unit: str | None  # how its values were read; None for an 8-bit picture
    lonlat: NDArray[np.float64] | None  # (N, 2), WGS 84, of each box's centre
    size_m: NDArray[np.float64] | None  # (N,), each box's longer side on the ground


class Detector:
    """Finds ships in images of any size.

    `model` is a shipped name or the path of a bundle. `conf` is the lowest score to report, or None for the model's
    own. `backend` and `precision` keep what was chosen. `threads` is None for every core.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "lssdet-edge",
        backend: str = "auto",
        conf: float | None = None,
        *,
        precision: str = "auto",
        threads: int | None = None,
    ):
        if conf is not None and not 0 < conf <= 1:
            raise InputError(f"conf must be above 0 and at most 1, not {conf}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        bundle = Bundle.open(model)
        self.names, self.tile = bundle.manifest.classes, bundle.manifest.tile
        self.conf = bundle.manifest.threshold if conf is None else conf
        network, self.precision = backends.load(bundle, backend, precision, threads)
        self.backend = network.name
        self._network: tiling.Network | None = network

    def __call__(self, source: Source, unit: str | None = None) -> Detections:
        """`source` is a JPEG, PNG or TIFF, or an array. `unit` is for data that is not 8-bit and does not show it."""
        if (network := self._network) is None:
            raise BackendError("this Detector is closed")
        with open_scene(source, unit) as scene:
            found = tiling.detect(scene, network, self.tile, self.conf)
            place = _place(found.xyxy, scene.locate) if scene.locate else (None, None)
        return Detections(found.xyxy, found.scores, found.classes, self.names, scene.shape, scene.unit, *place)

    def close(self) -> None:
        self._network = None

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _place(xyxy: Floats, locate: Locator) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    points = [(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, :2], xyxy[:, [2, 1]], xyxy[:, [0, 3]]]
    centre, corner, across, down = np.split(locate(np.concatenate(points)), 4)
    return centre, np.maximum(distance(corner, across), distance(corner, down))
