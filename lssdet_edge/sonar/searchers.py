"""The models that a `Segmenter` runs, and the scale at which each looks at a source."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network
from lssdet_edge.bundle import Manifest
from lssdet_edge.errors import ModelError
from lssdet_edge.imaging.blobs import Grouper
from lssdet_edge.imaging.tiling import Pixels
from lssdet_edge.model import BundledModel, Model, Runtime
from lssdet_edge.sonar.resolution import Resolution
from lssdet_edge.sonar.stitching import Stitcher
from lssdet_edge.sonar.tracer import Tracer
from lssdet_edge.sonar.zoom import Zoomed

OBJECT, WRECK = "object", "wreck"  # the classes of the default models, which those fine-tuned from them keep
BOTH = "sonar-all"


class BothModels(Model):
    """`sonar-object` and `sonar-wreck` as one model. Its network is the first one's."""

    name = BOTH

    def __init__(self) -> None:
        self.objects = BundledModel("sonar-object")
        self.wrecks = BundledModel("sonar-wreck")
        parts = (self.objects, self.wrecks)
        self.checksums = {f"{part.name}/{file}": digest for part in parts for file, digest in part.checksums.items()}
        terms = "; ".join(str(part.manifest.terms) for part in parts)
        self.manifest = replace(self.objects.manifest, classes=[OBJECT, WRECK], terms=terms)

    def load(self, runtime: Runtime) -> None:
        """The back end that is chosen for one serves the other, which has the same layers."""
        self.objects.load(runtime)
        self.network = self.objects.network
        self.backend = self.objects.backend
        self.precision = self.objects.precision
        self.wrecks.load(replace(runtime, backend=self.backend, precision=self.precision))


@dataclass(frozen=True)
class Searcher:
    """One network, with what its bundle says and the score from which a pixel is target."""

    network: Network
    manifest: Manifest
    conf: float

    def __deepcopy__(self, memo: object) -> Searcher:
        """A copy of a search shares its networks."""
        return self

    @property
    def kind(self) -> str:
        """The class of what it finds."""
        return self.manifest.classes[0]

    @property
    def pixel(self) -> float:
        """The side in metres of the pixels that it learnt from."""
        if self.manifest.pixel_size is None:
            raise ModelError("this model does not know its ground scale; repeat its training command with --pixel-size")
        return self.manifest.pixel_size

    @property
    def assumed_pixel(self) -> float:
        """The side in metres that the pixels of an image with no scale are taken to have."""
        return self.manifest.assumed_pixel_size or self.pixel

    def pixel_for(self, resolution: Resolution) -> float:
        """The pixel size to search at. Objects were learnt at coarser scales too, so speckle need not be enlarged."""
        return self.pixel * (resolution.pooling(self.pixel) if self.kind == OBJECT else 1)

    def tracer(self, pooling: int = 1) -> Tracer:
        """For rows whose pixels are `pooling` times finer than those to search."""
        grouper = Grouper(self.conf, self.manifest.min_area or 1, self.manifest.peak_odds)
        return Tracer(Stitcher(self.network), grouper, pooling)

    def zoomed(self, image: Pixels, given: NDArray[np.float64] | None) -> Zoomed:
        """An image at the scale to search. Its pixels are `given` metres wide and high, if that is known."""
        if self.manifest.pixel_size is None:
            return Zoomed(image, None, None)
        if given is None:
            return Zoomed(image, np.full(2, self.assumed_pixel), self.pixel)
        return Zoomed(image, given, self.pixel_for(Resolution(*given)))
