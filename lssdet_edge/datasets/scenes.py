"""Georeferenced scenes, each with its targets in a GeoJSON file of the same name. They are cut into crops."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from lssdet_edge.datasets.dataset import MIN_VISIBLE, Dataset, Label, Sample, assemble, box, numbers
from lssdet_edge.errors import InputError
from lssdet_edge.imaging.boxes import Floats, area, clip
from lssdet_edge.imaging.geolocation import pixels_of
from lssdet_edge.imaging.scene import Scene
from lssdet_edge.sar.places import read_features
from lssdet_edge.sar.products import scenes_in
from lssdet_edge.sar.scene import open_scene

SIDE = 800  # of a crop, at most
FEWEST_EMPTY = 8  # crops with no target that a scene gives; it gives as many as it has with one
CLASS_KEYS = ("class", "label", "category")


def read_scenes(files: list[Path], source: Path, unit: str | None) -> Dataset:
    """Crops of the scenes that GeoJSON `files` label: all that hold a target, and some that hold none."""
    by_folder = {folder: scenes_in(folder) for folder in {file.parent for file in files}}
    labels: dict[Path, list[Label]] = {}
    for file in files:
        matches = [scene for scene in by_folder[file.parent] if scene.with_suffix("") == file.with_suffix("")]
        if len(matches) != 1:
            raise InputError(f"{file}: needs one scene called {file.stem} beside it, and there are {len(matches)}")
        with open_scene(matches[0], unit) as scene:
            labels[matches[0]] = list(_labels(file, scene))
    whole = assemble(labels, source)
    return replace(whole, samples=[part for sample in whole.samples for part in _crops(sample, unit)])


def _labels(file: Path, scene: Scene) -> Iterator[Label]:
    if scene.locate is None:
        raise InputError(f"{file}: its scene is not georeferenced; label that as COCO, VOC or YOLO")
    height, width = scene.shape
    for number, (geometry, properties) in enumerate(zip(*read_features(file), strict=True), 1):
        where = f"{file}: feature {number}"
        facts = {key.lower(): value for key, value in properties.items()}
        points = pixels_of(scene.locate, scene.shape, shapely.get_coordinates(geometry))
        if geometry.geom_type == "Point":
            points = points + _extent(facts, where) * [[-0.5], [0.5]]
        x1, y1 = points.min(0)
        x2, y2 = points.max(0)
        if not (x2 > 0 and y2 > 0 and x1 < width and y1 < height):
            raise InputError(f"{where} lies outside its scene")
        name = next((str(facts[key]).strip() for key in CLASS_KEYS if facts.get(key) is not None), "ship")
        yield Label(name, box(x1, y1, x2, y2, where), outline=points.ravel().tolist())


def _extent(facts: Mapping[str, Any], where: str) -> Floats:
    """A point's size is that of its `box`, so that what `lssdet detect` wrote can be corrected and learnt from."""
    if not isinstance(facts.get("box"), list) or len(facts["box"]) != 4:
        raise InputError(f"{where} is a point with no box; draw a polygon around the target")
    x1, y1, x2, y2 = numbers(facts["box"], where)
    return np.array([x2 - x1, y2 - y1])


def _crops(whole: Sample, unit: str | None) -> Iterator[Sample]:
    assert isinstance(whole.image, Path)
    with open_scene(whole.image, unit) as scene:
        windows = even_windows(*scene.shape)
        # For each window, the share of each target that lies in it.
        shares = [area(clip(whole.xyxy, window)) / area(whole.xyxy) for window in windows]
        with_target = [index for index, share in enumerate(shares) if (share > MIN_VISIBLE).any()]
        empty = np.flatnonzero([not share.any() for share in shares])
        some_empty = np.random.default_rng(0).permutation(empty)[: max(len(with_target), FEWEST_EMPTY)]
        for index in sorted([*with_target, *some_empty]):
            yield crop(whole, scene, windows[index], shares[index])


def even_windows(height: int, width: int) -> NDArray[np.integer]:
    """The fewest windows of one size that cover a scene, as x1, y1, x2, y2."""
    rows, columns = (np.linspace(0, side, math.ceil(side / SIDE) + 1).astype(int) for side in (height, width))
    return np.array([(x1, y1, x2, y2) for y1, y2 in pairwise(rows) for x1, x2 in pairwise(columns)])


def crop(whole: Sample, scene: Scene, window: NDArray[np.integer], shares: Floats) -> Sample:
    """One window of a scene, with the targets that show in it. `shares` says how much of each one does."""
    x1, y1, x2, y2 = window
    kept = np.flatnonzero(shares > MIN_VISIBLE)
    outlines = None
    if whole.outlines and (shares[kept] == 1).all():  # the outline of a cut target would not fit its box
        outlines = [whole.outlines[each] - (x1, y1) for each in kept]
    xyxy = clip(whole.xyxy[kept], window) - (x1, y1, x1, y1)
    return Sample(
        scene[y1:y2, x1:x2], xyxy, whole.classes[kept], outlines=outlines, title=f"{whole.name} at {x1}, {y1}"
    )
