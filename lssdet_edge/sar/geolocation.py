"""From pixels to WGS 84."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import rasterio.warp
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader
from rasterio.transform import AffineTransformer, GCPTransformer

from lssdet_edge.geodesy import wrap

# (N, 2) x and y, with (0, 0) at the outer corner of the first pixel, to (N, 2) longitude and latitude.
Locator = Callable[[NDArray[np.floating]], NDArray[np.float64]]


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
        points = [GroundControlPoint(p.row, p.col, points[0].x + wrap(p.x - points[0].x), p.y) for p in points]

    def locate(pixels: NDArray[np.floating]) -> NDArray[np.float64]:
        if not len(pixels):
            return np.empty((0, 2))
        # A thin-plate spline passes through the control points. One polynomial misses them by up to 400 m.
        with GCPTransformer(points, tps=True) if points else AffineTransformer(affine) as transformer:
            x, y = transformer.xy(pixels[:, 1], pixels[:, 0], offset="ul")
        lon, lat = rasterio.warp.transform(crs, "EPSG:4326", x, y)
        return np.column_stack([wrap(np.array(lon)), lat])

    return locate


def georeference(raster: DatasetReader) -> dict[str, Any]:
    """The arguments that put a new raster of the same size in the same place."""
    points, crs = raster.gcps
    return {"gcps": points, "crs": crs} if points else {"transform": raster.transform, "crs": raster.crs}
