"""One way to open any image: a file, a product or an array becomes 8-bit grey pixels, read window by window."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.sar import bands, units
from lssdet_edge.sar.bands import Bands
from lssdet_edge.sar.geolocation import Locator, from_grid, georeference, locator
from lssdet_edge.sar.radiometry import SEA_QUANTILE, Levelled, Slices
from lssdet_edge.sar.rasters import open_raster
from lssdet_edge.sar.safe import open_product

Source = str | os.PathLike[str] | NDArray[Any]
Times = tuple[np.datetime64, np.datetime64]

SAMPLE_GRID, SAMPLE_SIDE = 6, 96
TIME_TAGS = ("ACQUISITION_START_TIME", "ACQUISITION_DATETIME", "ACQUISITION_TIME", "ACQUISITIONDATETIME", "START_TIME")


@dataclass(frozen=True)
class Scene:
    """Slice it like a 2-D uint8 array, from one thread at a time. `unit` is None for an 8-bit picture."""

    shape: tuple[int, int]
    read: Callable[[Slices], NDArray[np.uint8]]
    unit: str | None = None
    polarisations: tuple[str, ...] = ("",)  # of each band in use, or empty where the file does not say
    locate: Locator | None = None
    georeference: dict[str, Any] = field(default_factory=dict)
    times: Times | None = None  # UTC, of the first and the last row

    def __getitem__(self, slices: Slices) -> NDArray[np.uint8]:
        return self.read(slices)


@contextmanager
def open_scene(source: Source, unit: str | None = None, radar: bool = True, threads: int = 1) -> Iterator[Scene]:
    """What is not from a `radar` has one band, one gain throughout, and amplitudes unless it says otherwise."""
    if unit is not None and unit not in units.UNITS:
        raise InputError(f"the unit must be one of {', '.join(units.UNITS)}, not {unit!r}")
    if not isinstance(source, str | os.PathLike):
        with naming(source):
            scene = _levelled(bands.of_array(np.asanyarray(source)), unit, "", radar)
        yield scene
        return
    path = Path(source)
    with naming(path):
        product = open_product(path) if radar else None
    with ExitStack() as stack:
        files = product.rasters.values() if product else [(path, None)]
        rasters = [stack.enter_context(open_raster(file, member, threads)) for file, member in files]
        with naming(path):
            image = bands.of_files(rasters, list(product.rasters)) if product else bands.of_raster(rasters[0])
            place, annotation = georeference(rasters[0]), product and product.annotation
            if annotation and annotation.shape not in (None, image.shape):
                if not place:
                    raise InputError("its raster is not the size that its annotation gives, so it cannot be placed")
            elif annotation and len(annotation.grid) >= 3:
                place = from_grid(annotation.grid)
            scene = replace(
                _levelled(image, unit, path.stem, radar),
                locate=locator(place) if place else None,
                georeference=place,
                times=(annotation.times if annotation else None) or _time(rasters[0].tags(), path.name),
            )
        yield scene


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts the source's name before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source if isinstance(source, str | os.PathLike) else 'the array'}: {error}") from None


def _levelled(image: Bands, unit: str | None, file_name: str, radar: bool) -> Scene:
    if "complex" in image.dtype:
        raise InputError("holds complex (SLC) samples: give a detected product such as GRD")
    if image.dtype == "uint8":
        return Scene(image.shape, lambda slices: image.read(slices)[0])
    unnamed_pair, sea = len(image.names) == 2 and not image.names[1], None
    if radar and image.dtype == "uint16" and not unnamed_pair:  # digital numbers, which need no sample
        unit = unit or units.named_in(image.described) or "amplitude"
    else:
        sample = _sample(image)
        unit = units.decide(sample[0], unit, image.described, file_name, radar)
        if not radar:
            values = units.amplitude(sample[0], unit)
            sea = float(np.quantile(values[values > 0], SEA_QUANTILE)) if values.any() else 0.0
        if not radar or (unnamed_pair and not _is_polarisation(sample, unit)):
            image = image.first()
    levelled = Levelled(image.read, image.shape, len(image.names), unit, image.block_rows, sea)
    return Scene(image.shape, levelled.__getitem__, unit, image.names)


def _is_polarisation(sample: NDArray[np.float32], unit: str) -> bool:
    """Whether the second band has speckle like the first's, which an incidence angle, a mask or a height lacks."""
    first, second = (units.speckle(units.amplitude(band, unit))[0] for band in sample)
    return 0.4 * first < second < 2.5 * first


def _sample(image: Bands) -> NDArray[np.float32]:
    """Patches by band, from a grid of windows or, if those fall mostly on nodata, from a scan of the whole scene."""

    def patches(rows: slice, columns: slice) -> NDArray[np.float32]:
        return np.stack([units.patches(band) for band in image.read((rows, columns))])

    def useful(sample: NDArray[np.float32]) -> NDArray[np.float32]:
        return sample[:, units.measured(sample[0]).any(1)]

    height, width = image.shape
    rows, columns = map(_sample_slices, image.shape)
    sample = np.concatenate([patches(r, c) for r in rows for c in columns], 1)
    units.check_range(sample[0])
    if (found := useful(sample)).size >= sample.size / 8 or len(rows) * len(columns) == 1:
        return found
    step = max(1, height * width // 10**7)
    strips = (patches(slice(y, min(y + SAMPLE_SIDE, height)), slice(0, width)) for y in range(0, height, SAMPLE_SIDE))
    return np.concatenate([useful(strip)[:, ::step].copy() for strip in strips], 1)


def _sample_slices(length: int) -> list[slice]:
    if length <= 2 * SAMPLE_GRID * SAMPLE_SIDE:
        return [slice(0, length)]
    starts = ((np.arange(SAMPLE_GRID) + 0.5) * length / SAMPLE_GRID).astype(int) - SAMPLE_SIDE // 2
    return [slice(start, start + SAMPLE_SIDE) for start in starts.tolist()]


def _time(tags: dict[str, str], file_name: str) -> Times | None:
    """From an acquisition tag, or from a Sentinel-1 file's name. TIFF's own date is when the file was written."""
    tagged = [value for key, value in tags.items() if key.upper() in TIME_TAGS]
    named = [file_name] if re.search("(?<![a-z0-9])s1[a-d]?[-_]", file_name.lower()) else []
    for text in tagged + named:
        if match := re.search(r"(\d{4})-?(\d\d)-?(\d\d)[Tt ](\d\d):?(\d\d):?(\d\d)(?:\.\d+)?([+-]\d\d:\d\d)?", text):
            with suppress(ValueError):
                stamp = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*match.groups("+00:00")))
                time = np.datetime64(stamp.astimezone(timezone.utc).replace(tzinfo=None), "us")
                return time, time
    return None
