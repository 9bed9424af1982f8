"""One way to open any image: a file or an array becomes 8-bit grey pixels, read window by window."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from lssdet_edge.errors import InputError
from lssdet_edge.files import files_in
from lssdet_edge.sar.geolocation import Locator, georeference, locator
from lssdet_edge.sar.radiometry import UNITS, check_range, fit_scaling, measured

Source = str | os.PathLike[str] | NDArray[Any]
Slices = tuple[slice, slice]

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
# GDAL's other drivers include some that follow a file's content onto the network.
DRIVERS = ["GTiff", "JPEG", "PNG"]
MAX_PIXELS = 20 * 10**9
SAMPLE_GRID, SAMPLE_SIDE = 8, 128
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Scene:
    """Slice it like a 2-D uint8 array. `unit` is None for an 8-bit picture, which is used as it is."""

    shape: tuple[int, int]
    read: Callable[[Slices], NDArray[np.uint8]]
    unit: str | None = None
    locate: Locator | None = None
    georeference: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, slices: Slices) -> NDArray[np.uint8]:
        return self.read(slices)


@contextmanager
def open_scene(source: Source, unit: str | None = None, usual_unit: str = "") -> Iterator[Scene]:
    """`usual_unit` settles what neither `unit` nor the source itself says."""
    if unit is not None and unit not in UNITS:
        raise InputError(f"the unit must be one of {', '.join(UNITS)}, not {unit!r}")
    if not isinstance(source, str | os.PathLike):
        with naming(source):
            scene = _from_array(np.asanyarray(source), unit, usual_unit)
        yield scene
        return
    with open_raster(Path(source)) as raster:
        with naming(source):
            scene = _from_raster(raster, unit, usual_unit)
        yield scene


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    """Whatever goes wrong in reading, now or inside the block, is an InputError that names the file."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    # By default GDAL fills the rest of a cut-off JPEG or PNG with no error, and lists the whole folder at each open.
    options = {
        "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
        "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
        "GDAL_DISABLE_READDIR_ON_OPEN": True,
    }
    try:
        with rasterio.Env(**options):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                raster = DatasetReader(path.absolute(), driver=DRIVERS)
            with raster:
                yield raster
    except (RasterioError, UnicodeError) as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"{path}: not a readable JPEG, PNG or TIFF ({cause})") from error


def images_in(folder: Path) -> list[Path]:
    return files_in(folder, SUFFIXES)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts the source's name before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source if isinstance(source, str | os.PathLike) else 'the array'}: {error}") from None


def _from_array(array: NDArray[Any], unit: str | None, usual_unit: str) -> Scene:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == np.uint8:
        array = _grey(array[..., :3])
    if array.ndim != 2 or not array.size or array.dtype.kind not in "uifc":
        raise InputError(f"must be 2-D numbers or (H, W, 3) uint8, not {array.dtype} of shape {array.shape}")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array, 0)
    return _scaled((len(array), array.shape[1]), array.dtype.name, array.__getitem__, unit, usual_unit)


def _from_raster(raster: DatasetReader, unit: str | None, usual_unit: str) -> Scene:
    height, width = raster.shape
    if height * width > MAX_PIXELS:
        raise InputError(f"{width} x {height} is more than the limit of {MAX_PIXELS // 10**9} gigapixels")
    dtype = raster.dtypes[0]
    colour = dtype == "uint8" and raster.colorinterp[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    masked = raster.mask_flag_enums[0] != [MaskFlags.all_valid]
    scale, offset = raster.scales[0], raster.offsets[0]
    palette = None
    if raster.colorinterp[0] == ColorInterp.palette:
        palette, dtype = _grey(np.array(list(raster.colormap(1).values()))[:, :3]), "uint8"
    elif (scale, offset) != (1, 0):
        dtype = f"scaled {dtype}"

    def read(slices: Slices) -> NDArray[Any]:
        window = Window.from_slices(*slices, height=height, width=width)
        if colour:
            values = _grey(raster.read((1, 2, 3), window=window).transpose(1, 2, 0))
        else:
            values = raster.read(1, window=window)
        if palette is not None:
            values = palette.take(values, mode="clip")
        elif (scale, offset) != (1, 0):
            values = values * np.float32(scale) + np.float32(offset)
        # In an 8-bit picture nodata is often 255, which saturated ships also reach, so only a mask band counts.
        if masked and not (dtype == "uint8" and MaskFlags.nodata in raster.mask_flag_enums[0]):
            values[raster.read_masks(1, window=window) == 0] = 0
        return values

    metadata = f"{raster.descriptions[0] or ''} {raster.units[0] or ''}"
    scene = _scaled((height, width), dtype, read, unit, usual_unit, metadata)
    return replace(scene, locate=locate, georeference=georeference(raster)) if (locate := locator(raster)) else scene


def _scaled(
    shape: tuple[int, int],
    dtype: str,
    read: Callable[[Slices], NDArray[Any]],
    unit: str | None,
    usual_unit: str,
    metadata: str = "",
) -> Scene:
    if "complex" in dtype:
        raise InputError("holds complex (SLC) samples: give a detected product such as GRD")
    if dtype == "uint8":
        return Scene(shape, read)

    def floats(slices: Slices) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):  # the lowest float64 is a common fill value
            return read(slices).astype(np.float32, copy=False)

    scaling = fit_scaling(_sample(floats, shape), unit, metadata, usual_unit)
    return Scene(shape, lambda slices: scaling(floats(slices)), scaling.unit)


def _sample(read: Callable[[Slices], NDArray[np.float32]], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Measured pixels from a grid of windows or, if those fall mostly on nodata, from a scan of the whole scene."""
    rows, columns = map(_sample_slices, shape)
    sample = np.concatenate([read((r, c)).ravel() for r in rows for c in columns])
    check_range(sample)
    valid = sample[measured(sample)]
    if len(valid) >= sample.size / 4:
        return valid
    step = max(1, shape[0] * shape[1] // 10**7)
    strips = (read((slice(y, min(y + SAMPLE_SIDE, shape[0])), slice(None))) for y in range(0, shape[0], SAMPLE_SIDE))
    return np.concatenate([strip[measured(strip)][::step].copy() for strip in strips])


def _sample_slices(length: int) -> list[slice]:
    if length <= SAMPLE_GRID * SAMPLE_SIDE:
        return [slice(0, length)]
    starts = ((np.arange(SAMPLE_GRID) + 0.5) * length / SAMPLE_GRID).astype(int) - SAMPLE_SIDE // 2
    return [slice(start, start + SAMPLE_SIDE) for start in starts.tolist()]


def _grey(rgb: NDArray[Any]) -> NDArray[np.uint8]:
    return (rgb[..., 0] * LUMA[0] + rgb[..., 1] * LUMA[1] + rgb[..., 2] * LUMA[2] + 0.5).astype(np.uint8)
