"""From pixels to WGS 84."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import rasterio.warp
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader
from rasterio.transform import AffineTransformer, GCPTransformer

# (N, 2) x and y, with (0, 0) at the outer corner of the first pixel, to (N, 2) longitude and latitude.
Locator = Callable[[NDArray[np.floating]], NDArray[np.float64]]

EARTH_RADIUS = 6_371_009.0


def locator(raster: DatasetReader) -> Locator | None:
    """None if the raster does not say where on Earth it is."""
    points, crs = raster.gcps
    affine = raster.transform
    if raster.crs and not affine.is_identity:
        points, crs = [], raster.crs
    elif len(points) < 3:
        return None
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    if points and crs.is_geographic:
        # Longitudes must not jump at the antimeridian, or the spline runs the long way round.
        points = [GroundControlPoint(p.row, p.col, points[0].x + _wrap(p.x - points[0].x), p.y) for p in points]

    def locate(pixels: NDArray[np.floating]) -> NDArray[np.float64]:
        if not len(pixels):
            return np.empty((0, 2))
        # A thin-plate spline passes through the control points. One polynomial misses them by up to 400 m.
        with GCPTransformer(points, tps=True) if points else AffineTransformer(affine) as transformer:
            x, y = transformer.xy(pixels[:, 1], pixels[:, 0], offset="ul")
        lon, lat = rasterio.warp.transform(crs, "EPSG:4326", x, y)
        return np.column_stack([_wrap(np.array(lon)), lat])

    return locate


def _wrap(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    return (degrees + 180) % 360 - 180


def distance(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    """Metres between nearby points (N, 2), on a sphere: right to 0.6%."""
    east = _wrap(a[:, 0] - b[:, 0]) * np.cos(np.radians(a[:, 1]))
    return EARTH_RADIUS * np.radians(np.hypot(east, a[:, 1] - b[:, 1]))
