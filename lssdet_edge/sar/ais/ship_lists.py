"""Detections from a GeoJSON or CSV file, which another program may have written."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from lssdet_edge.errors import InputError
from lssdet_edge.files import check_readable, read_text
from lssdet_edge.outputs.listing import Listing
from lssdet_edge.outputs.writers import BOX, POSITION, Record
from lssdet_edge.projections import reproject
from lssdet_edge.sar import clock
from lssdet_edge.sar.ais.matching import Observed, Verdict
from lssdet_edge.sar.delimited import LATITUDE, LONGITUDE, columns_of, find_header, number_of
from lssdet_edge.sar.detections import account_of_matching
from lssdet_edge.sar.extents import Extent
from lssdet_edge.sar.places import geojson_crs, geojson_features, reading

SPELLINGS = {
    "lon": LONGITUDE,
    "lat": LATITUDE,
    "image": ("image", "sceneid", "scene"),
    "time": ("time", "timestamp", "datetime", "detecttimestamp", "acquisitiontime"),
    "incidence": ("incidence", "incidenceangle"),
    "platform_heading": ("platformheading",),
    "length": ("lengthm", "vessellengthm", "length"),
}
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(?P<fraction>[.,]\d+)?")
NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
OTHER_PASS = 120  # s between one ship and the next


@dataclass(frozen=True)
class MatchedShips(Listing):
    """A file's ships, in its order and with all that it said of them, and now with what AIS says.

    Attributes:
        unseen: The vessels inside the scene that were not detected.
    """

    unseen: Listing = field(default_factory=Listing)

    @classmethod
    def of(cls, ships: Listing, verdicts: Sequence[Verdict], unseen: Listing) -> MatchedShips:
        """The verdicts replace those of any earlier match."""
        pairs = zip(ships.rows, verdicts, strict=True)
        rows = [(point, properties | verdict._asdict()) for (point, properties), verdict in pairs]
        headings = tuple(dict.fromkeys([*ships.headings, *Verdict._fields]))
        return cls(rows, headings, ships.footprints, unseen)

    def account(self) -> str:
        """How the matching came out, in a line."""
        darks = [properties["dark"] for _, properties in self.rows]
        return f"{len(self)} ships; {account_of_matching(darks, len(self.unseen))}"


class ListedScene(NamedTuple):
    """Those of a list's ships that one image showed. `rows` are their places in the list."""

    image: str | None
    rows: list[int]
    ships: Observed
    extent: Extent


def read_ships(source: str | os.PathLike[str] | Mapping[str, Any]) -> Listing:
    """From a file, or from GeoJSON that is already parsed.

    Raises:
        InputError: It cannot be read, or one of its positions is no longitude and latitude.
    """
    if not isinstance(source, str | os.PathLike):
        with reading(Path("the ships")):
            return _of_geojson(getattr(source, "__geo_interface__", source))
    file = Path(source)
    check_readable(file)
    if file.suffix.lower() in (".csv", ".tsv", ".txt"):
        return _of_table(file)
    if file.suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"{file}: give the ships as a .geojson or a .csv file")
    with reading(file):
        return _of_geojson(json.loads(file.read_bytes()))


def _of_geojson(document: Any) -> Listing:
    crs = geojson_crs(document)
    rows: list[Record] = []
    for feature in geojson_features(document):
        geometry = shape(feature["geometry"]) if feature["geometry"] else None
        middle = shapely.get_coordinates(shapely.centroid(geometry))
        if crs and len(middle):
            middle = reproject(middle, crs)
        rows.append((middle[0].tolist() if len(middle) else None, dict(feature.get("properties") or {})))
    names = dict.fromkeys(name for _, properties in rows for name in properties)
    headings = [heading for name in names for heading in ((*BOX, *POSITION) if name == "box" else [name])]
    areas = {image: shapely.from_wkt(text) for image, text in document.get("footprints", {}).items()}
    footprints = {image: area.wkt for image, area in areas.items() if not area.is_empty}
    return Listing(rows, tuple(dict.fromkeys([*headings, *POSITION])), footprints)


def _of_table(file: Path) -> Listing:
    lines = io.StringIO(read_text(file)).readlines()
    header = find_header(lines, SPELLINGS, ("lon", "lat"))
    if header is None:
        raise InputError(f"{file}: has no line that names a longitude and a latitude column")
    headings = list(header.headings)
    headings[header.columns["lon"]], headings[header.columns["lat"]] = POSITION
    table = csv.reader(lines[header.line + 1 :], delimiter=header.delimiter, skipinitialspace=True)
    rows: list[Record] = []
    try:
        for cells in table:
            if any(cell.strip() for cell in cells[len(headings) :]):
                raise InputError("has more fields than the headings")
            if any(cell.strip() for cell in cells):
                rows.append(_record(dict.fromkeys(headings, "") | dict(zip(headings, cells, strict=False))))
    except (csv.Error, InputError) as error:
        raise InputError(f"{file}: line {header.line + 1 + table.line_num}: {error}") from None
    return Listing(rows, tuple(filter(None, headings)))


def _record(cells: dict[str, str]) -> Record:
    point = [_number(cells.pop(name), name) for name in POSITION]
    properties = {name: _value(cell.strip()) for name, cell in cells.items() if name}
    if all(isinstance(properties.get(name), int | float) for name in BOX):
        properties["box"] = [properties.pop(name) for name in BOX]
    return None if any(map(math.isnan, point)) else point, properties


def _value(cell: str) -> Any:
    number = PLAIN_NUMBER.fullmatch(cell)
    if not number:
        return cell or None
    return number_of(cell) if number["fraction"] else int(cell)


def _number(value: Any, name: str) -> float:
    """NaN where there is no value."""
    text = str(value).strip()
    if text.lower() in NO_VALUE:
        return math.nan
    number = number_of(text)
    if not math.isfinite(number):
        raise InputError(f"the {name} {text} is not a number")
    return number


def scenes_of(ships: Listing, seconds: float | None) -> list[ListedScene]:
    """The ships that have a position, by image and by pass. `seconds` serves those that have no time.

    Raises:
        InputError: A ship has no time, or one of its values cannot be what it is called.
    """
    names = {name: ships.headings[column] for name, column in columns_of(ships.headings, SPELLINGS).items()}
    by_image: dict[str | None, list[list[float]]] = defaultdict(list)
    for row, (point, properties) in enumerate(ships.rows):
        if point is not None:
            values = {name: properties.get(heading) for name, heading in names.items()}
            image = None if values.get("image") is None else str(values["image"])
            try:
                by_image[image].append([row, *_observation(point, values, seconds)])
            except InputError as error:
                raise InputError(f"ship {row + 1}: {error}") from None
    if len(ships) and not by_image:
        raise InputError("no ship has a position, so none can be matched with AIS")

    scenes = []
    for image, observations in by_image.items():
        table = np.array(observations)
        table = table[np.argsort(table[:, 3], kind="stable")]
        for part in np.split(table, np.flatnonzero(np.diff(table[:, 3]) > OTHER_PASS) + 1):
            observed = Observed(part[:, 1:3], *part[:, 3:].T)
            extent = Extent.around(observed.lonlat, observed.seconds)
            if image and image in ships.footprints:
                extent = Extent(ships.footprints[image], extent.seconds)
            scenes.append(ListedScene(image, part[:, 0].astype(int).tolist(), observed, extent))
    return scenes


def _observation(point: list[float], values: Mapping[str, Any], seconds: float | None) -> list[float]:
    """One ship's values, in the order of `Observed`."""
    if not (abs(point[0]) <= 360 and abs(point[1]) <= 90):
        raise InputError(f"{point[0]} and {point[1]} are not a longitude and a latitude in degrees")
    if str(values.get("time")).lower() not in NO_VALUE:
        seconds = clock.given_seconds(values["time"])
    if seconds is None:
        raise InputError("has no time; give that of the image with --time, or time= in Python")
    incidence, heading, length = (_number(values.get(key), key) for key in ("incidence", "platform_heading", "length"))
    if incidence < 2 or incidence >= 90:  # the lower limit catches radians
        raise InputError(f"the incidence {incidence} is not in degrees from the vertical")
    return [*point, seconds, incidence, heading, length if length > 0 else math.nan]
