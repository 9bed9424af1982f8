"""The waterfalls of many lines on one map, as a Cloud Optimized GeoTIFF.

Every pixel of a waterfall is put where it belongs, which follows any turn. The map stays on disk meanwhile.
"""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from lssdet_edge.errors import InputError, OutputError
from lssdet_edge.files import replacing
from lssdet_edge.imaging.rasters import open_raster
from lssdet_edge.imaging.strips import Strip, join
from lssdet_edge.sonar.recordings import SearchedLine
from lssdet_edge.sonar.swaths import Points, Swath, utm_zone

PIXELS = (0.05, 0.1, 0.2, 0.25, 0.5, 1.0)  # m. Pings are seldom closer than the first.
WIDEST_SWATH = 4096  # px
MOST_PIXELS = 2**31
STEP = 0.7  # px between the points that are put on the map. Under 1 / sqrt(2), they miss no pixel at any angle.
ROWS_AT_ONCE = 256  # of a waterfall
POINTS_AT_ONCE = 2**18
BEST_RANGE = 0.4  # as a share of the reach. Nearer, shadows are short; further, the beam is wide and faint.
CACHE_MB = 64
MARK = {"TIFFTAG_SOFTWARE": "lssdet-edge mosaic"}
SCRATCH = {"driver": "GTiff", "count": 1, "dtype": "uint8", "tiled": True, "sparse_ok": True, "bigtiff": "yes"}


class _Grid(NamedTuple):
    corner: Points  # the easting and northing of the top left
    pixel: float
    width: int
    height: int

    def columns_and_rows(self, steps: Points) -> Points:
        """Metres east and north as pixels right and down."""
        return steps * np.array([1, -1]) / self.pixel


def write_mosaic(lines: Sequence[SearchedLine], path: Path, finest: float = 0) -> None:
    """Each line must have a placed stretch. Where lines overlap, the better range stands. 0 is no data.

    The pixels are about as small as the samples, or as `finest` metres if that is more.
    """
    crs = utm_zone([knots for line in lines for knots in line.stretches()])
    swaths = [[Swath.on_map(knots, crs) for knots in line.stretches()] for line in lines]
    resolution = max(float(np.median([line.resolution for line in lines])), finest)
    grid = _grid([swath for each in swaths for swath in each], resolution)
    west, north = grid.corner
    transform = rasterio.Affine(grid.pixel, 0, west, 0, -grid.pixel, north)
    layout = {"width": grid.width, "height": grid.height, "crs": crs, "transform": transform, "nodata": 0, **SCRATCH}
    # The scratch files lie beside the output, as the system's folder for them may be in memory.
    with (
        replacing(path) as partial,
        tempfile.TemporaryDirectory(prefix=".mosaic", dir=partial.parent.absolute()) as scratch,
        rasterio.Env(GDAL_CACHEMAX=CACHE_MB * 2**20, GDAL_PAM_ENABLED=False),
    ):
        try:
            with (
                rasterio.open(Path(scratch, "levels.tif"), "w+", **layout) as levels,
                rasterio.open(Path(scratch, "merits.tif"), "w+", **layout) as merits,
            ):
                levels.update_tags(**MARK)
                for line, stretches in zip(lines, swaths, strict=True):
                    for block in _blocks(line, grid.pixel):
                        for swath in stretches:
                            _lay(block, swath, line.pixel / grid.pixel, grid, levels, merits)
            options = {
                "compress": "deflate",
                "level": 1,
                "resampling": "average",
                "sparse_ok": True,
                "bigtiff": "if_safer",
            }
            rasterio.shutil.copy(Path(scratch, "levels.tif"), partial.absolute(), "COG", **options)
        except CPLE_BaseError as error:
            raise OutputError(f"{path}: cannot be written: {error}") from error


def is_mosaic(path: Path) -> bool:
    """Whether `write_mosaic` made the file."""
    with open_raster(path) as raster:
        return bool(MARK.items() <= raster.tags().items())


def _grid(swaths: Sequence[Swath], resolution: float) -> _Grid:
    """With the finest round pixel that the samples fill, and that keeps the map to a workable size."""
    points = np.vstack([edge for swath in swaths for edge in swath.edges])
    extent = np.ptp(points, axis=0)
    widest = max(swath.knots["reach"].sum(1).max() for swath in swaths)
    finest = max(min(0.9 * resolution, PIXELS[-1]), widest / WIDEST_SWATH, math.sqrt(extent.prod() / MOST_PIXELS))
    if not (np.isfinite(extent).all() and finest <= PIXELS[-1]):
        raise InputError("the lines are too far apart for one mosaic: give those of one site at a time")
    pixel = min(each for each in PIXELS if each >= finest)
    corner = np.array([math.floor(points[:, 0].min()) - 1.0, math.ceil(points[:, 1].max()) + 1.0])
    width, height = np.ceil((extent + 3) / pixel).astype(int).tolist()
    return _Grid(corner, pixel, width, height)


def _blocks(line: SearchedLine, pixel: float) -> Iterator[Strip]:
    strips: list[Strip] = []
    for rows in line.rows(pixel):
        strips.append(rows.pixels)
        if strips[-1].bottom - strips[0].top >= ROWS_AT_ONCE:
            yield join(strips)
            strips = []
    if strips:
        yield join(strips)


def _lay(block: Strip, swath: Swath, zoom: float, grid: _Grid, levels: DatasetWriter, merits: DatasetWriter) -> None:
    """Puts the part of a block that lies in a stretch on the map, wherever its range is better than what is there."""
    knot_rows = swath.knots["row"] * zoom
    first = max(block.top - 0.5, knot_rows[0])
    last = min(block.bottom - 0.5, knot_rows[-1])
    if first >= last:
        return
    across = np.arange(block.left + STEP / 2, block.right, STEP, dtype=np.float32)  # px

    def sweep(rows: NDArray[np.float64]) -> tuple[Points, Points]:
        """The track at some rows, and the step for one pixel to starboard, both in the map's pixels."""
        track, abeam = (
            np.column_stack([np.interp(rows, knot_rows, axis) for axis in points.T])
            for points in (swath.track, swath.abeam)
        )
        return grid.columns_and_rows(track - grid.corner), grid.columns_and_rows(abeam * grid.pixel)

    # The outside of a turn sweeps more ground than the track does, so its rows are repeated.
    rows = np.linspace(first, last, math.ceil(last - first) + 1)
    track, abeam = sweep(rows)
    edges = track + np.array([block.left, block.right])[:, None, None] * abeam
    swept = np.append(0, np.cumsum(np.linalg.norm(np.diff(edges, axis=1), axis=2).max(0)))
    rows = np.interp(np.linspace(0, swept[-1], math.ceil(swept[-1] / STEP) + 1), swept, rows)

    origin = np.floor(edges.min((0, 1))).astype(int) - 1
    width, height = np.ceil(edges.max((0, 1))).astype(int) + 2 - origin
    inside = Window(*origin, width, height).crop(grid.height, grid.width)
    sources = _with_merits(block).take(np.floor(across).astype(int) - block.left, 1, mode="clip")
    canvas = np.zeros((height, width), np.uint16)
    for some in np.array_split(rows, math.ceil(len(rows) * len(across) / POINTS_AT_ONCE)):
        track, abeam = (points.astype(np.float32) for points in np.subtract(sweep(some), [[origin], [(0, 0)]]))
        x, y = ((track[:, axis, None] + abeam[:, axis, None] * across).astype(np.intp) for axis in range(2))
        places = y * width + x
        values = sources.take(some.round().astype(int) - block.top, 0, mode="clip")
        is_better = values >> 8 > canvas.take(places, mode="clip") >> 8
        canvas.put(places[is_better], values[is_better], mode="clip")

    x, y = int(inside.col_off - origin[0]), int(inside.row_off - origin[1])
    merit, level = np.divmod(canvas[y : y + int(inside.height), x : x + int(inside.width)], 256)
    old_merit = merits.read(1, window=inside)
    is_better = merit > old_merit
    merits.write(np.where(is_better, merit, old_merit).astype(np.uint8), 1, window=inside)
    levels.write(np.where(is_better, level, levels.read(1, window=inside)).astype(np.uint8), 1, window=inside)


def _with_merits(block: Strip) -> NDArray[np.uint16]:
    """Each pixel, with the merit of its range in the upper byte: 1 at the track and the edge, and 255 at the best."""
    reach = max(-block.left, block.right)
    share = np.abs(np.arange(block.left, block.right) + 0.5) / reach
    merit = np.interp(share, (0, BEST_RANGE, 1), (1, 255, 1)).astype(np.uint16)
    return np.asarray((merit << 8 | block.values) * (block.values > 0), np.uint16)
