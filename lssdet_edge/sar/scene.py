"""One way to open any radar image: a file, a product or an array becomes 8-bit grey pixels, read window by window."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader

from lssdet_edge.backends.device_arrays import as_cupy, on_device, to_host
from lssdet_edge.errors import InputError
from lssdet_edge.imaging import bands, units
from lssdet_edge.imaging.geolocation import control_points, from_grid, georeference, locator
from lssdet_edge.imaging.jpegs import plain_jpeg
from lssdet_edge.imaging.rasters import open_raster
from lssdet_edge.imaging.scene import Scene, Source, Times, naming
from lssdet_edge.projections import reproject
from lssdet_edge.sar import grids, pictures, stretch
from lssdet_edge.sar.polarisations import Backscatter, backscatter_of
from lssdet_edge.sar.products import Product, RasterFile, open_product, unit_in_name
from lssdet_edge.sar.radiometry import Levelled
from lssdet_edge.sar.safe import Annotation
from lssdet_edge.sar.viewing import Viewing

TIME_TAGS = ("ACQUISITION_START_TIME", "ACQUISITION_DATETIME", "ACQUISITION_TIME", "ACQUISITIONDATETIME", "START_TIME")
TIME = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[Tt ](\d\d):?(\d\d):?(\d\d)(?:\.\d+)?([+-]\d\d:\d\d)?")
SENTINEL_1_NAME = re.compile("(?<![a-z0-9])s1[a-d]?[-_]", re.IGNORECASE)


@dataclass(frozen=True)
class RadarScene(Scene):
    """A scene, with how the radar saw it."""

    viewing: Viewing = field(default_factory=Viewing)


@contextmanager
def open_scene(source: Source, unit: str | None = None, threads: int = 1) -> Iterator[RadarScene]:
    """Opens a radar image, with any stretch undone and its sea levelled. An ordinary 8-bit picture is left as it is.

    Args:
        source: A JPEG, PNG or TIFF, a Sentinel-1 GRD or HyP3 RTC product, or an array.
        unit: "amplitude", "power" or "db", or None to tell from the file.
        threads: How many may decode a large TIFF.

    Raises:
        InputError: If it cannot be read, or if its values cannot be made into SAR amplitudes.
    """
    units.check_name(unit)
    if not isinstance(source, str | os.PathLike):
        with naming(source):
            scene = _of_array(source, unit)
        yield scene
        return
    path = Path(source)
    pixels = plain_jpeg(path)
    if pixels is not None:
        with naming(path):
            scene = _levelled(Backscatter(bands.of_array(pixels)), unit, path.stem)
        times = _time({}, [path.name])
        yield replace(scene, times=times) if times else scene
        return
    with naming(path):
        product = open_product(path)
    with ExitStack() as stack:
        files = product.rasters.values() if product else [RasterFile(path)]
        rasters = [stack.enter_context(open_raster(file.path, file.member, threads)) for file in files]
        with naming(path):
            scene = _of_rasters(rasters, product, unit, path)
        yield scene


def _of_array(source: Any, unit: str | None) -> RadarScene:
    """One on a GPU stays there, and its windows come to the host as they are read."""
    array = as_cupy(source) if on_device(source) else None
    if array is None or array.ndim != 2 or not array.size:
        return _levelled(Backscatter(bands.of_array(np.asanyarray(to_host(source)))), unit, "")
    image = bands.Bands(array.shape, array.dtype.name, lambda slices: to_host(array[slices])[None])
    scene = _levelled(Backscatter(image), unit, "")
    is_used_as_it_is = scene.amplitudes is None
    return replace(scene, device_array=array) if is_used_as_it_is else scene


def _of_rasters(rasters: Sequence[DatasetReader], product: Product | None, unit: str | None, path: Path) -> RadarScene:
    if product:
        image = bands.stacked([bands.of_raster(raster) for raster in rasters])
        backscatter = Backscatter(replace(image, names=tuple(product.rasters)))
        raster_name = Path(rasters[0].name).name
    else:
        backscatter = backscatter_of(rasters[0])
        raster_name = path.name
    image = backscatter.image
    named_unit = unit_in_name(raster_name)
    if named_unit and not image.described:
        backscatter = replace(backscatter, image=replace(image, described=named_unit))

    tags = rasters[0].tags()
    is_from_sentinel_1 = bool(product and product.is_safe) or "Sentinel-1 IPF" in tags.get("TIFFTAG_SOFTWARE", "")
    # What a product holds as it was delivered needs no sample, which in a zip would inflate it twice.
    known_unit = named_unit if path.suffix.lower() == ".zip" and image.dtype == "float32" else None
    if is_from_sentinel_1 and image.dtype == "uint16":
        known_unit = units.named_in(image.described) or "amplitude"
    if known_unit and unit in (None, known_unit):
        scene = _of_reading(stretch.Interpretation(image, known_unit, known_unit))
    else:
        scene = _levelled(backscatter, unit, path.stem)

    annotation = product.annotation if product else None
    place = _place(rasters[0], annotation, is_from_sentinel_1)
    return replace(
        scene,
        locate=locator(place) if place else None,
        georeference=place,
        times=(annotation.times if annotation else None) or _time(tags, [path.name, raster_name]),
        viewing=_viewing(annotation, image.shape),
    )


def _levelled(backscatter: Backscatter, unit: str | None, file_name: str) -> RadarScene:
    image = backscatter.image
    if image.dtype != "uint8" or unit:
        return _of_reading(stretch.reading_of(image, unit, file_name, backscatter.patches))
    picture = pictures.with_top_in_memory(image if len(image.names) == 1 else image.first())
    reading = pictures.reading_of(picture)
    if reading is None:
        return RadarScene(picture.shape, lambda slices: picture.read(slices)[0])
    return _of_reading(reading)


def _of_reading(reading: stretch.Interpretation) -> RadarScene:
    image, unit = reading.image, reading.unit
    levelled = Levelled(image.read, image.shape, len(image.names), unit, image.block_rows)
    amplitudes = replace(image, read=lambda slices: units.amplitude(image.read(slices), unit))
    return RadarScene(
        image.shape,
        levelled.__getitem__,
        reading.stored_as,
        image.names,
        amplitudes=amplitudes,
        highlights=levelled.highlights,
    )


def _place(raster: DatasetReader, annotation: Annotation | None, is_from_sentinel_1: bool) -> dict[str, Any]:
    """The georeferencing of the water's surface: from the annotation if that fits the raster, or else its own."""
    fits = annotation is not None and annotation.shape in (None, raster.shape)
    if annotation and annotation.grid and fits:
        return _on_the_water(annotation.grid)
    place = georeference(raster)
    if annotation and not fits and not place:
        raise InputError("its raster is not the size that its annotation gives, so it cannot be placed")
    if "gcps" not in place:
        return place
    points = control_points(place)
    # Other programs write 0 for a height that they do not know. Sentinel-1's is the ellipsoid's, and means the sea.
    if not np.isfinite(points.heights).all() or not (points.heights.any() or is_from_sentinel_1):
        return place
    return _on_the_water(grids.Grid(points.pixels, reproject(points.positions, place["crs"]), points.heights))


def _on_the_water(grid: grids.Grid) -> dict[str, Any]:
    moved = grids.on_the_water(grid)
    return from_grid(np.hstack([moved.pixels, moved.lonlat]))


def _viewing(annotation: Annotation | None, shape: tuple[int, int]) -> Viewing:
    if annotation is None:
        return Viewing()
    if annotation.shape in (None, shape):
        return annotation.viewing
    swaths = tuple(replace(swath, columns=None) for swath in annotation.viewing.swaths)
    return replace(annotation.viewing, incidence=None, slant_range=None, swaths=swaths)


def _time(tags: dict[str, str], file_names: list[str]) -> Times | None:
    """From an acquisition tag, or from a Sentinel-1 file's name. TIFF's own date is when the file was written."""
    tagged = [value for key, value in tags.items() if key.upper() in TIME_TAGS]
    named = [name for name in file_names if SENTINEL_1_NAME.search(name)]
    for match in filter(None, map(TIME.search, tagged + named)):
        with suppress(ValueError):
            stamp = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*match.groups("+00:00")))
            time = np.datetime64(stamp.astimezone(timezone.utc).replace(tzinfo=None), "us")
            return time, time
    return None
