"""What `Detector` returns."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.imaging.boxes import Boxes, Index
from lssdet_edge.imaging.scene import Origin, Scene
from lssdet_edge.jobs.storing import NOT_STORED
from lssdet_edge.outputs.chips import cut_chips
from lssdet_edge.outputs.listing import Listing
from lssdet_edge.outputs.overview import LONGEST, Overview
from lssdet_edge.outputs.results import Results
from lssdet_edge.outputs.writers import Record, feature
from lssdet_edge.sar import clock
from lssdet_edge.sar.extents import Extent
from lssdet_edge.sar.scene import open_scene
from lssdet_edge.sar.search import TileCounts

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURES = ("overview", "chips")
MEASURES = ("size_m", "length_m", "width_m", "bearing")
HEADINGS = ("image", "class", "score", "x1", "y1", "x2", "y2", "longitude", "latitude", *MEASURES, "time")
RADAR_MEASURES = ("incidence", "platform_heading", "peak_db")
FROM_AIS = ("mmsi", "name", "ais_distance_m", "dark")
DIGITS = {"incidence": 2, "platform_heading": 2}  # other measures have one
# Each reason for dropping a detection, and how a count of them is told.
REASONS = {"land": "on land", "structure": "at structures", "ghost": "as azimuth ghosts"}


@dataclass(frozen=True)
class Ship:
    """One row of `Detections`, which describes the fields. What is not known is None."""

    class_name: str
    score: float
    box: tuple[float, float, float, float]  # x1, y1, x2 and y2 in the source's pixels
    lonlat: tuple[float, float] | None
    size_m: float | None
    length_m: float | None
    width_m: float | None
    bearing: float | None
    time: datetime | None
    incidence: float | None
    platform_heading: float | None
    peak_db: float | None
    mmsi: int | None
    name: str | None
    ais_distance_m: float | None
    dark: bool | None
    record: Record = field(repr=False, compare=False)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        return feature(self.record)


@dataclass(frozen=True)
class Detections(Boxes, Results[Ship]):
    """The ships of one image, best first. Iterate it or index it for `Ship`s, or use its arrays.

    Attributes:
        xyxy: (N, 4) boxes in the source's pixels.
        scores: (N,) the chance that each is a ship.
        classes: (N,) indexes into `names`.
        shape: The image's height and width.
        tiles: How many tiles there were, and how many were skipped.
        unit: How the image's values were read, or None for an 8-bit picture.
        polarisations: Those of each band that was used, or empty where the file does not say.
        lonlat: (N, 2) each box's centre in WGS 84. This and the next four are None without georeferencing.
        size_m: (N,) each box's longer side on the ground.
        length_m: (N,) each hull's length.
        width_m: (N,) each hull's width, or NaN where the image does not resolve it.
        bearing: (N,) each hull's long axis, from 0 to 180 degrees east of true north.
        time: (N,) in UTC, or None where the file does not say.
        incidence: (N,) the radar's angle from the vertical, in degrees. This and the next are None without a product.
        platform_heading: (N,) that of the satellite's ground track, from 0 to 360 degrees east of true north.
        peak_db: (N,) each ship's brightest pixel over the sea around it. None for a picture with no georeferencing.
        mmsi: (N,) each ship's identity on AIS, or None for one with no match. This and the next four are None until
            `match_ais` gives them.
        name: (N,) each ship's name on AIS, or None.
        ais_distance_m: (N,) from each ship to where the radar should have imaged its vessel, or NaN.
        dark: (N,) True, False, or None where the AIS does not cover that time and place.
        unseen: The vessels on AIS inside the scene that were not detected.
        dropped: What was found on land, at a known structure or as a ghost. It is None without georeferencing.
        reason: Of dropped ones, (N,) "land", "structure" or "ghost".
        extent: Where and when ships were looked for. It is None without georeferencing.
        overview: The whole image, reduced, if that was asked for.
        chips: (N,) a picture of each ship, if those were asked for.
    """

    names: list[str]
    shape: tuple[int, int]
    tiles: TileCounts
    unit: str | None = None
    polarisations: tuple[str, ...] = ("",)
    lonlat: NDArray[np.float64] | None = None
    size_m: NDArray[np.float64] | None = None
    length_m: NDArray[np.float64] | None = None
    width_m: NDArray[np.float64] | None = None
    bearing: NDArray[np.float64] | None = None
    time: NDArray[np.datetime64] | None = None
    incidence: NDArray[np.float64] | None = None
    platform_heading: NDArray[np.float64] | None = None
    peak_db: NDArray[np.float64] | None = None
    mmsi: NDArray[np.object_] | None = field(default=None, metadata=NOT_STORED)
    name: NDArray[np.object_] | None = field(default=None, metadata=NOT_STORED)
    ais_distance_m: NDArray[np.float64] | None = field(default=None, metadata=NOT_STORED)
    dark: NDArray[np.object_] | None = field(default=None, metadata=NOT_STORED)
    unseen: Listing | None = field(default=None, repr=False, metadata=NOT_STORED)
    dropped: Detections | None = None
    reason: NDArray[np.str_] | None = None
    extent: Extent | None = field(default=None, repr=False)
    origin: Origin | None = field(default=None, repr=False)
    overview: Overview | None = field(default=None, repr=False, metadata=NOT_STORED)
    chips: NDArray[np.object_] | None = field(default=None, repr=False, metadata=NOT_STORED)

    @overload
    def __getitem__(self, index: int) -> Ship: ...

    @overload
    def __getitem__(self, index: Index) -> Detections: ...

    def __getitem__(self, index: int | Index) -> Ship | Detections:
        """A number gives that ship. A slice, a mask or a list of numbers gives those as another `Detections`."""
        if isinstance(index, int | np.integer):
            return next(iter(self.take(np.array([index]))))
        return self.take(index)

    def __iter__(self) -> Iterator[Ship]:
        for row, record in enumerate(self.records(self.source_name)):
            x1, y1, x2, y2 = self.xyxy[row].tolist()
            measures = {name: _known(getattr(self, name), row) for name in (*MEASURES, *RADAR_MEASURES, *FROM_AIS)}
            lon, lat = (math.nan, math.nan) if self.lonlat is None else self.lonlat[row].tolist()
            time = None if self.time is None else self.time[row].astype("datetime64[us]").item()
            yield Ship(
                class_name=self.names[self.classes[row]],
                score=float(self.scores[row]),
                box=(x1, y1, x2, y2),
                lonlat=None if math.isnan(lon) else (lon, lat),
                time=time and time.replace(tzinfo=timezone.utc),
                record=record,
                **measures,
            )

    @property
    def headings(self) -> tuple[str, ...]:
        """The columns of its CSV."""
        reason = () if self.reason is None else ("reason",)
        return (*HEADINGS, *reason, *RADAR_MEASURES, *(() if self.dark is None else FROM_AIS))

    def records(self, source: str) -> Iterator[Record]:
        """Each ship's position and properties, rounded as they are written."""

        def rounded(values: NDArray[np.floating] | None, digits: int) -> list[Any]:
            return [None] * len(self) if values is None else values.astype(float).round(digits).tolist()

        def measure(name: str) -> list[float | None]:
            values = rounded(getattr(self, name), DIGITS.get(name, 1))
            return [None if value is None or math.isnan(value) else value for value in values]

        columns = {"score": rounded(self.scores, 4), "box": rounded(self.xyxy, 2)}
        columns |= {name: measure(name) for name in MEASURES}
        columns["time"] = [None] * len(self)
        if self.time is not None:
            columns["time"] = np.datetime_as_string(self.time, "ms", "UTC").tolist()
        if self.reason is not None:
            columns["reason"] = self.reason.tolist()
        columns |= {name: measure(name) for name in RADAR_MEASURES}
        if self.dark is not None:
            columns |= {name: [_known(getattr(self, name), row) for row in range(len(self))] for name in FROM_AIS}
        for row, position in enumerate(rounded(self.lonlat, 7)):
            properties = {"image": source, "class": self.names[self.classes[row]]}
            properties |= {name: column[row] for name, column in columns.items()}
            is_placed = position is not None and not math.isnan(position[0])
            yield position if is_placed else None, properties

    def searched(self, source: str) -> Mapping[str, str]:
        """The footprint of what was searched, as WKT by that name, where a later match with AIS needs it."""
        return {source: self.extent.footprint} if self.extent and len(self) else {}

    def timed(self, seconds: float | None) -> Detections:
        """The same ships, at that time since 1970 if they have none of their own."""
        if seconds is None or self.time is not None:
            return self
        return replace(
            self,
            time=np.full(len(self), clock.as_time(seconds)),
            extent=self.extent and self.extent.timed(seconds),
            dropped=self.dropped.timed(seconds) if self.dropped is not None else None,
        )

    def all_dropped(self) -> Detections:
        """`dropped`, or an empty table of the same kind where nothing could be dropped."""
        return replace(self.take(slice(0)), reason=np.empty(0, str)) if self.dropped is None else self.dropped

    def account(self) -> str:
        """What was found, dropped and skipped, and how the image was read, in a line."""
        if not self.tiles.total:
            return "lies outside the area of interest"
        parts = [f"{len(self)} found{self._how_read()}"]
        if self.dark is not None:
            parts.append(account_of_matching(self.dark.tolist(), len(self.unseen or ())))
        reasons = [] if self.dropped is None else np.asarray(self.dropped.reason).tolist()
        if reasons:
            counts = [f"{reasons.count(reason)} {told}" for reason, told in REASONS.items() if reason in reasons]
            parts.append(f"dropped {' and '.join(counts)}")
        skipped = {"of plain sea or no data": self.tiles.plain, "inland": self.tiles.inland}
        if self.tiles.total > 1 and any(skipped.values()):
            kinds = " and ".join(f"{count} {kind}" for kind, count in skipped.items() if count)
            parts.append(f"of {self.tiles.total} tiles, skipped {kinds}")
        return "; ".join(parts)

    def _how_read(self) -> str:
        if not self.unit:
            return ""
        if all(self.polarisations):
            return f", {' and '.join(self.polarisations)} read as {self.unit}"
        if len(self.polarisations) > 1:
            return f", 2 polarisations read as {self.unit}"
        return f", read as {self.unit}"

    def plot(self, longest: int = LONGEST) -> Image:
        """The image with the boxes drawn on it, reduced to at most `longest` pixels a side."""
        from lssdet_edge.outputs.drawing import draw_boxes

        overview = self.with_pictures(["overview"]).overview
        assert overview is not None
        labels = [f"{score:.2f}" for score in self.scores]
        if len(self.names) > 1:
            labels = [f"{self.names[number]} {score}" for number, score in zip(self.classes, labels, strict=True)]
        is_dark = [False] * len(self) if self.dark is None else self.dark.astype(bool).tolist()
        labels = [f"dark {label}" if dark else label for label, dark in zip(labels, is_dark, strict=True)]
        picture, factor = overview.within(longest)
        return draw_boxes(picture, self.xyxy / factor, labels, is_dark)

    def with_pictures(self, pictures: Collection[str]) -> Detections:
        """The same ships with an "overview", "chips" or both. The source is read again only if they are missing."""
        missing = [name for name in pictures if getattr(self, name) is None]
        if not missing:
            return self
        if self.origin is None:
            raise InputError("these detections do not know their image, so they cannot be drawn")
        with open_scene(self.origin.source, self.origin.unit) as scene:
            return self.pictured(scene, missing)

    def pictured(self, scene: Scene, pictures: Collection[str], begun: Overview | None = None) -> Detections:
        """The same, from their open scene. `begun` is an overview that has seen some or all of it."""
        ships = self
        if "overview" in pictures:
            ships = replace(ships, overview=(begun or Overview(scene.shape)).completed(scene))
        if "chips" in pictures:
            unreduced = ships.overview.pixels if ships.overview and ships.overview.factor == 1 else None
            ships = replace(ships, chips=cut_chips(scene if unreduced is None else unreduced, self.xyxy))
        return ships


def account_of_matching(darks: Sequence[bool | None], unseen: int) -> str:
    """How a match with AIS came out, from each ship's `dark` and the number of vessels that were not detected."""
    unknown = f", {darks.count(None)} where AIS cannot tell" if None in darks else ""
    return f"{darks.count(False)} on AIS, {darks.count(True)} dark{unknown}; {unseen} on AIS not detected"


def _known(column: NDArray[Any] | None, row: int) -> Any:
    """As a plain Python value, or None."""
    value = None if column is None else column.item(row)
    return None if isinstance(value, float) and math.isnan(value) else value
