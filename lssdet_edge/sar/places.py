"""The user's own geography: land polygons, and lists of fixed structures."""

from __future__ import annotations

import csv
import itertools
import json
import math
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapefile
import shapely
from numpy.typing import NDArray
from shapely.errors import ShapelyError
from shapely.geometry import shape

from lssdet_edge import geodesy
from lssdet_edge.errors import InputError
from lssdet_edge.files import check_readable, read_text
from lssdet_edge.projections import parse_crs, reproject

RADIUS, MAX_RADIUS = 100.0, 100_000.0  # m
TITLE_LINES = 30  # that may come before the headings
HEADINGS = {
    "longitude": ("longitude", "lon", "long", "lng", "x"),
    "latitude": ("latitude", "lat", "y"),
    "radius": ("radius_m", "radius"),
}


class Structures:
    """Platforms, turbines and the like, from a CSV file, or the points of a GeoJSON file or a shapefile."""

    def __init__(self, file: Path):
        rows = _table(file) if file.suffix.lower() in (".csv", ".tsv", ".txt") else _points(file)
        table = np.array(list(rows), float).reshape(-1, 3)
        self._table = table[np.argsort(table[:, 1])]

    def hold(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each position is within the radius of one."""
        reach = self._table[:, 2].max(initial=0) / 110_000
        firsts, lasts = (np.searchsorted(self._table[:, 1], points[:, 1] + side) for side in (-reach, reach))
        held = np.zeros(len(points), bool)
        for index in np.flatnonzero(lasts > firsts):
            near = self._table[firsts[index] : lasts[index]]
            held[index] = (geodesy.distance(points[index], near[:, :2]) <= near[:, 2]).any()
        return held


def read_polygons(file: Path) -> NDArray[np.object_]:
    parts = shapely.get_parts(shapely.get_parts(read_features(file)[0]))
    if not len(polygons := parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON]):
        raise InputError(f"{file}: holds no polygon; a coastline drawn as lines does not say which side is land")
    # A ring across the antimeridian whose longitudes jump would go round the world.
    for index in np.flatnonzero(np.ptp(shapely.bounds(polygons)[:, ::2], axis=1) > 180):
        longitudes = shapely.get_coordinates(polygons[index].exterior)[:, 0]
        if 180 < np.abs(np.diff(longitudes)).max() < 360 - 1e-6:
            polygons[index] = shapely.transform(polygons[index], lambda xy: xy + (xy[:, :1] < 0) * (360, 0))
    return polygons


def read_features(file: Path) -> tuple[NDArray[np.object_], list[Mapping[str, Any]]]:
    """The geometries of a GeoJSON file or a shapefile, in WGS 84, and their properties."""
    check_readable(file)
    if file.suffix.lower() not in (".shp", ".geojson", ".json"):
        raise InputError(f"{file}: give a .geojson or a .shp file")
    with _reading(file):
        if file.suffix.lower() == ".shp":
            with shapefile.Reader(file.absolute(), encodingErrors="replace") as reader:
                features = [
                    {"geometry": each.shape, "properties": each.record.as_dict()}
                    for each in reader.iterShapeRecords()
                    if each.shape and each.record is not None and each.shape.points
                ]
            projection = next(filter(Path.is_file, map(file.with_suffix, (".prj", ".PRJ"))), None)
            crs = read_text(projection) if projection else None
        else:
            record = json.loads(file.read_bytes())
            features = record.get("features", [record if record["type"] == "Feature" else {"geometry": record}])
            # Older GeoJSON, which QGIS still writes for a projected layer, names its CRS.
            code = re.search(r"EPSG\W+(\d+)", json.dumps(record.get("crs")))
            crs = code[1] if code else None
        features = [feature for feature in features if feature["geometry"]]
        shapes = np.array([shape(feature["geometry"]) for feature in features], object)
        if crs and len(shapes):
            system = parse_crs(crs)
            shapes = shapely.transform(shapes, lambda points: reproject(points, system))
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise InputError(f"{file}: its coordinates are not longitude and latitude, in that order, and it names no CRS")
    return shapes, [feature.get("properties") or {} for feature in features]


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error, csv.Error) as error:
        raise InputError(f"{file}: cannot be read ({error!r})") from error
    except (ShapelyError, shapefile.ShapefileException) as error:
        raise InputError(f"{file}: cannot be read ({' '.join(str(error).split())})") from error


def _points(file: Path) -> Iterator[tuple[float, ...]]:
    for number, (geometry, properties) in enumerate(zip(*read_features(file), strict=True), 1):
        if geometry.geom_type not in ("Point", "MultiPoint"):
            raise InputError(f"{file}: feature {number} is a {geometry.geom_type}; a structure is a point")
        radius = _field({_heading(key): value for key, value in properties.items()}, "radius")
        for lon, lat in shapely.get_coordinates(geometry).tolist():
            yield _structure(lon, lat, radius, f"{file}: feature {number}")


def _table(file: Path) -> Iterator[tuple[float, ...]]:
    check_readable(file)
    lines = file.read_text("utf-8-sig", errors="replace").split("\n")  # only names can hold what is not ASCII
    with _reading(file):
        for start, delimiter in itertools.product(range(min(len(lines), TITLE_LINES)), ",;\t"):
            rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
            headings = [_heading(cell) for cell in next(rows)]
            if all(set(HEADINGS[name]) & set(headings) for name in ("longitude", "latitude")):
                table = [(start + rows.line_num, row) for row in rows]
                break
        else:
            table = None
    if table is None:
        raise InputError(f"{file}: must be UTF-8, with a line that names a longitude and a latitude column")
    for number, row in table:
        if any(cell.strip() for cell in row[len(headings) :]):
            raise InputError(f"{file}: line {number} has more fields than the headings")
        if any(cell.strip() for cell in row):
            cells = dict(zip(headings, row, strict=False))
            lon, lat, radius = (_field(cells, name) for name in HEADINGS)
            yield _structure(lon, lat, radius, f"{file}: line {number}")


def _heading(text: str) -> str:
    return re.sub("[^a-z]+", "_", text.lower()).strip("_").removesuffix("_deg")


def _field(cells: Mapping[str, Any], name: str) -> Any:
    return next((cells[key] for key in HEADINGS[name] if key in cells), None)


def _structure(lon: Any, lat: Any, radius: Any, where: str) -> tuple[float, ...]:
    if re.fullmatch(r"\s*\d{1,3},\d{3}\s*", str(radius)):
        raise InputError(f"{where}: the comma of the radius {radius} could mark decimals or thousands")
    given = (lon, lat, RADIUS if radius is None or not str(radius).strip() else radius)
    try:
        values = tuple(float(str(value).replace(",", ".").replace("\N{MINUS SIGN}", "-")) for value in given)
    except ValueError:
        values = (math.nan,) * 3
    if not (abs(values[0]) <= 360 and abs(values[1]) <= 90 and 0 < values[2] <= MAX_RADIUS):
        wanted = f"a longitude and a latitude in decimal degrees, and a radius of up to {MAX_RADIUS:.0f} m"
        raise InputError(f"{where}: {', '.join(map(str, given))} are not {wanted}")
    return values
