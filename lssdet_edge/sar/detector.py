"""The Python entry to ship detection."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lssdet_edge.backends.base import Network
from lssdet_edge.bundle import LOST_AT_SEA
from lssdet_edge.errors import InputError, LssDetError, ModelError
from lssdet_edge.finder import LEAST_MB, Finder
from lssdet_edge.imaging.scene import Origin, Scene, Source, naming
from lssdet_edge.imaging.tiling import BLOCK_TILES
from lssdet_edge.model import BundledModel, Model
from lssdet_edge.outputs.overview import Overview
from lssdet_edge.sar import scales
from lssdet_edge.sar.areas import Area, AreaSource, windows_in
from lssdet_edge.sar.cfar import CfarModel
from lssdet_edge.sar.detections import PICTURES, Detections
from lssdet_edge.sar.extents import Extent
from lssdet_edge.sar.hulls import Gauge
from lssdet_edge.sar.placing import place, with_angles
from lssdet_edge.sar.planner import Planner
from lssdet_edge.sar.scene import RadarScene, open_scene
from lssdet_edge.sar.search import Progress, Search
from lssdet_edge.sar.sifting import Sifter

SKIPS = ("sea", "land")
BYTES_A_PIXEL = 24  # of a block, at most: two float64 bands as they were read, and the blocks on their way


class Detector(Finder[Detections]):
    """Finds ships in SAR images of any size. It is a context manager, and threads may share it.

    Args:
        model: A shipped name, "cfar", or the path of a bundle or a training run.
        backend: "auto" for the fastest that works, "cuda", "tensorrt", "openvino" or "onnxruntime".
        conf: The lowest score to report, or None for the model's own threshold.
        precision: "auto" for the back end's fastest, "int8", "fp16" or "fp32".
        threads: CPU threads, or None for every core.
        memory_mb: A limit on the working memory of a call, beyond the loaded model.
        land: "coastline", a GeoJSON file or shapefile of polygons, or None to keep what lies on land.
        land_margin: How many metres inland a ship may lie.
        structures: A file of platforms, turbines and the like. What lies at one is dropped.
        aoi: The only area to search: a file of polygons, or the bounds (west, south, east, north) in degrees.
        skip: The tiles that need no search: some of "sea" and "land".
        throughput: Whether each thread takes a tile of its own from the start, which suits scenes and concurrent calls.
        refine: Whether the model's refiner tightens the boxes.

    Raises:
        InputError: An argument is out of range, or a file of land, structures or an area cannot be read.
        ModelError: The model is missing, damaged, or not for ships.
        BackendError: The back end cannot run here.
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
        memory_mb: int | None = None,
        land: str | os.PathLike[str] | None = "coastline",
        land_margin: float | None = None,
        structures: str | os.PathLike[str] | None = None,
        aoi: AreaSource | None = None,
        skip: Collection[str] = SKIPS,
        throughput: bool = False,
        refine: bool = True,
    ):
        if not set(skip) <= set(SKIPS):
            raise InputError(f"skip must be a list of some of {', '.join(SKIPS)}, not {skip!r}")
        self._skip = skip
        self._refines = refine
        self._sifter = Sifter(land, land_margin, structures)
        self._area = None if aoi is None else Area(aoi)
        super().__init__(model, backend, conf, precision, threads, memory_mb, throughput)

    @staticmethod
    def open_model(name: str | os.PathLike[str]) -> Model:
        """The model that a shipped name, "cfar" or a path stands for, not loaded yet."""
        return CfarModel() if name == CfarModel.name else BundledModel(name)

    def __call__(
        self,
        source: Source,
        unit: str | None = None,
        *,
        pixel_size: float | None = None,
        pictures: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Detections:
        """Finds the ships in one image.

        Args:
            source: A JPEG, PNG or TIFF, a Sentinel-1 SAFE folder or zip, or an array on the host or a GPU.
            unit: "amplitude", "power" or "db", for values that do not show what they are.
            pixel_size: The side of a pixel on the ground, in metres, for an image with no georeferencing.
            pictures: Some of "overview" and "chips", to be made while the image is read anyway.
            progress: Is called with the number of tiles that are done, and of all of them.

        Returns:
            The ships, best first, with boxes in the source's own pixels.

        Raises:
            InputError: The source cannot be read, or an argument is out of range.
        """
        self._check(pixel_size, pictures)
        with open_scene(source, unit, threads=self.threads) as scene:
            return self._in_scene(scene, source, unit, pixel_size, pictures, progress)

    def _in_scene(
        self,
        scene: RadarScene,
        source: Source,
        unit: str | None,
        pixel_size: float | None,
        pictures: Collection[str],
        progress: Progress | None,
    ) -> Detections:
        overview = Overview(scene.shape) if "overview" in pictures else None
        watched = overview.watching(scene) if overview else scene
        with naming(source):
            extent = self._extent(scene)
        confined = extent if self._area else None
        ships = self._at_each_scale(self.model, watched, confined, pixel_size, progress)
        if confined and ships.lonlat is not None:
            ships = ships.take(confined.holds(ships.lonlat))
        ships = replace(with_angles(ships, scene.viewing), extent=extent, origin=Origin.of(source, unit))
        if scene.locate:
            ships = self._sifter.sift(ships, scene)
        return ships.pictured(scene, pictures, overview)

    def attempts(self, sources: Sequence[Source], **options: Any) -> list[Detections | LssDetError]:
        """Plain pictures that fit a tile are searched together, which takes a fraction of the time."""
        has_options = any(value not in (None, (), []) for value in options.values())
        if self._area or len(sources) < 2 or has_options:
            return super().attempts(sources, **options)
        results: dict[int, Detections | LssDetError] = {}
        waiting: dict[Network, dict[int, Scene]] = defaultdict(dict)
        for number, source in enumerate(sources):
            try:
                with open_scene(source, threads=self.threads) as scene:
                    if (
                        scene.locate
                        or scene.amplitudes
                        or scene.device_array is not None
                        or max(scene.shape) > self.tile
                    ):
                        results[number] = self._in_scene(scene, source, None, None, (), None)
                    else:
                        in_memory = Scene(scene.shape, scene[:, :].__getitem__, times=scene.times)
                        waiting[self.model.network_for(scene.shape)][number] = in_memory
            except LssDetError as error:
                results[number] = error
        for scenes in waiting.values():
            search = self._search(self.model, next(iter(scenes.values())), None, None)
            found = search.each_tile([scene[:, :] for scene in scenes.values()])
            for (number, picture), (sightings, tiles) in zip(scenes.items(), found, strict=True):
                ships = place(sightings, tiles, picture, picture, self.names, None)
                results[number] = replace(ships, origin=Origin.of(sources[number], None))
        return [results[number] for number in range(len(sources))]

    def _check(self, pixel_size: float | None, pictures: Collection[str]) -> None:
        if not set(pictures) <= set(PICTURES):
            raise InputError(f"pictures must be a list of some of {', '.join(PICTURES)}, not {pictures!r}")
        if pixel_size is not None and not 0 < pixel_size < math.inf:
            raise InputError(f"pixel_size must be above 0, not {pixel_size}")
        if pixel_size is not None and self.manifest.pixel_size is None:
            raise ModelError("this model does not know its pixel size; repeat its training command with --pixel-size")

    def _extent(self, scene: Scene) -> Extent | None:
        """What is to be searched of a scene."""
        whole = Extent.of_scene(scene)
        if self._area is None:
            return whole
        if whole is None:
            raise InputError("is not georeferenced, so the area of interest cannot be found in it")
        return self._area.part_of(whole)

    def _at_each_scale(
        self, model: Model, scene: Scene, confined: Extent | None, pixel_size: float | None, progress: Progress | None
    ) -> Detections:
        given = scene.pixel_metres()
        if given is None and pixel_size is not None:
            given = np.full(2, float(pixel_size))
        found = []
        steps = []
        for searched in scales.scales_of(scene, given, self.manifest.pixel_size):
            gauge = Gauge.of(searched, scene)
            search = self._search(model, searched, gauge, progress)
            if confined and searched.locate:
                search = replace(search, touches_area=windows_in(confined, searched.locate))
            sightings, tiles = search(searched.in_place())
            found.append(place(sightings, tiles, searched, scene, self.names, gauge))
            steps.append(max(scene.shape) / max(searched.shape))
        if len(found) == 1:
            return found[0]
        coarse, fine = found
        if self.manifest.score_slope != 1:  # only a calibrated score has odds
            fine = scales.with_fewer_odds(fine, steps[0] / steps[1])
        ships = scales.merge(coarse, fine, steps[1])
        return replace(ships.take(ships.scores >= self.conf), tiles=coarse.tiles + fine.tiles)

    def _search(self, model: Model, scene: Scene, gauge: Gauge | None, progress: Progress | None) -> Search:
        network = model.network_for(scene.shape)
        block_tiles = BLOCK_TILES
        if self.memory_mb:
            tiles_that_fit = (self.memory_mb - LEAST_MB / 2) * 2**20 / (BYTES_A_PIXEL * network.tile**2)
            block_tiles = max(min(int(tiles_that_fit), block_tiles), 1)
        planner = Planner(
            # A model whose targets are not all bright spots, or that has not been checked, sees every tile.
            skip_sea="sea" in self._skip and self.manifest.validation.get(LOST_AT_SEA) == 0,
            inland=self._sifter.inland(scene) if "land" in self._skip else None,
            block_tiles=block_tiles,
            read_ahead=self.threads > 1,
        )
        refiner = model.refiner if self._refines else None
        return Search(network, self.conf, refiner, planner, gauge, progress, score_slope=self.manifest.score_slope)
