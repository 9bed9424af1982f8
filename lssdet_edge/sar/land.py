"""Which detections, and which whole tiles, lie on land."""

from __future__ import annotations

import functools
import math

import numpy as np
import shapely
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.sar.coastline import Bounds, shorelines

# Metres inland, within which a ship may be at a quay. GSHHG is often that far out, and older than many harbours.
COASTLINE_MARGIN, OWN_MARGIN = 300.0, 30.0
ISLET = 1000.0  # m across: the coastline's smaller islands have no quays to allow for
AROUND = geodesy.toward(np.arange(0, 360, 30))


class Land:
    """The built-in coastline, or the given polygons. Positions are (..., 2) longitude and latitude."""

    def __init__(self, polygons: NDArray[np.object_] | None = None, margin: float | None = None):
        self.margin = (COASTLINE_MARGIN if polygons is None else OWN_MARGIN) if margin is None else margin
        self._own = None if polygons is None else shapely.STRtree(polygons)
        self._area = functools.lru_cache(8)(self._load)

    def holds(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each point is farther inland than the margin, or on an islet."""
        held = np.zeros(len(points), bool)
        if (known := np.isfinite(points).all(1)).any():
            area, centres = self._around(points[known])
            found = area.holds(shapely.polygons(_unwrapped(centres, max(self.margin, 0.01) * AROUND)))
            held[known] = found | _within(area.islets, shapely.points(centres))
        return held

    def covers(self, corners: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether all of each quadrilateral (N, 4, 2) is farther inland than the margin."""
        covered = np.zeros(len(corners), bool)
        if (known := np.isfinite(corners).all((1, 2))).any():
            area, points = self._around(corners[known].reshape(-1, 2))
            # A little more than the margin, as a tile's edges are not quite straight in degrees.
            outlines = _unwrapped(points, (self.margin + 50) * AROUND).reshape(-1, 4 * len(AROUND), 2)
            covered[known] = area.holds(shapely.convex_hull(shapely.linestrings(outlines)))
        return covered

    def _around(self, points: NDArray[np.float64]) -> tuple[_Area, NDArray[np.float64]]:
        """The land near some points, and the points with longitudes that do not jump at the antimeridian."""
        points = np.column_stack([points[0, 0] + geodesy.wrap(points[:, 0] - points[0, 0]), points[:, 1]])
        extremes = _unwrapped(np.array([points.min(0), points.max(0)]), 2 * (self.margin + 100) * AROUND)
        # Whole degrees, so that neighbouring scenes share what is loaded.
        (west, south), (east, north) = np.floor(extremes.min((0, 1))), np.ceil(extremes.max((0, 1)))
        return self._area((max(west, -540), south, min(east, 540), north)), points

    def _load(self, bounds: Bounds) -> _Area:
        west, south, east, north = bounds
        layers: list[list[shapely.Geometry]] = [[], [], []]
        for turn in (-360, 0, 360):
            for layer, found in zip(layers, self._polygons((west - turn, south, east - turn, north)), strict=False):
                layer.extend(shapely.transform(np.array(found, object), functools.partial(np.add, (turn, 0))))
        if self._own is not None:  # polygons that abut are one land
            layers[0] = shapely.get_parts(shapely.union_all(shapely.make_valid(layers[0])))
        return _Area(layers, self._own is None)

    def _polygons(self, bounds: Bounds) -> list[list[shapely.Geometry]]:
        if self._own is None:
            return shorelines(bounds) if bounds[0] < 180 and bounds[2] > -180 else []
        near = shapely.make_valid(self._own.geometries[self._own.query(box := shapely.box(*bounds))])
        return [list(shapely.intersection(near, box))]


class _Area:
    def __init__(self, layers: list[list[shapely.Geometry]], with_islets: bool):
        self.land, self.lakes, self.islands = (np.array(layer, object) for layer in layers)
        solid = np.concatenate([self.land, self.islands])
        corners = shapely.bounds(solid)
        self.islets = solid[(geodesy.distance(corners[:, :2], corners[:, 2:]) < ISLET) & with_islets]

    def holds(self, shapes: NDArray[np.object_]) -> NDArray[np.bool_]:
        dry = ~_within(self.lakes, shapes, "intersects")
        return (_within(self.land, shapes) & dry) | _within(self.islands, shapes)


def _within(
    polygons: NDArray[np.object_], shapes: NDArray[np.object_], test: str = "contains_properly"
) -> NDArray[np.bool_]:
    """The tree is of the shapes, so that each polygon is prepared once."""
    found = np.zeros(len(shapes), bool)
    found[shapely.STRtree(shapes).query(polygons, test)[1]] = True
    return found


def _unwrapped(points: NDArray[np.float64], metres: NDArray[np.float64]) -> NDArray[np.float64]:
    """(N, M, 2): each point moved by each of the metres east and north, even past 180 degrees."""
    points = points[:, None].clip((-math.inf, -89.9), (math.inf, 89.9))
    return points + geodesy.wrap(geodesy.moved(points, metres) - points)
