"""Knowing a target that is found a second time, by its place in its source.

A contact's id changes with the model, the back end, the options and the point at which the data ended. Its place does
not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.imaging.boxes import centres, iou

Feature = dict[str, Any]

SAME_SHIP_IOU = 0.3
SAME_SCENE = 600  # seconds, which is longer than any scene takes, and less than an orbit
SLACK = 0.3  # m, by which a sonar target that is found again may have moved, beyond half of its length
SECONDS_A_METRE, PINGS_A_METRE = 2, 20  # at most, at a knot or more


class Place(NamedTuple):
    """Where a contact lies in its source. What is not known, or is of the other kind of source, is NaN."""

    seconds: float
    x1: float
    y1: float
    x2: float
    y2: float
    across: float  # m from a sonar's track, with port negative
    length: float
    ping: float
    lon: float
    lat: float


class Logged(NamedTuple):
    """What is remembered of a line of the log."""

    line: int
    place: Place
    is_provisional: bool


def source_of(contact: Feature) -> str:
    """The name of its image, its recording or its sonar."""
    properties = contact["properties"]
    return str(properties["source"] if "ping" in properties else properties["image"])


def place_of(contact: Feature) -> Place:
    """Where it lies in its source."""
    properties = contact["properties"]
    seconds = seconds_of(properties["time"]) if properties.get("time") else math.nan
    x1, y1, x2, y2 = properties["box"]
    if "ping" not in properties:
        return Place(seconds, x1, y1, x2, y2, math.nan, math.nan, math.nan, math.nan, math.nan)
    across = -properties["range_m"] if properties["side"] == "port" else properties["range_m"]
    lon, lat = contact["geometry"]["coordinates"] if contact["geometry"] else (math.nan, math.nan)
    return Place(seconds, x1, y1, x2, y2, across, properties["length_m"], properties["ping"], lon, lat)


def seconds_of(time: str) -> float:
    """Seconds since 1970, from a contact's `time`."""
    return datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp()


class Earlier:
    """The contacts that earlier readings of one source gave."""

    def __init__(self, contacts: Sequence[Logged] = ()):
        self._lines = np.array([each.line for each in contacts], int)
        self._places = np.array([each.place for each in contacts], [(name, float) for name in Place._fields])
        self._boxes = np.column_stack([self._places[name] for name in ("x1", "y1", "x2", "y2")])
        self._unclaimed = np.ones(len(contacts), bool)

    def claim(self, line: int) -> None:
        """That line's contact was found again exactly, so whatever else lies beside it is another target."""
        self._unclaimed[self._lines == line] = False

    def line_of(self, contact: Feature) -> int | None:
        """The line of the log that has the same target, if one has."""
        if not self._unclaimed.any():
            return None
        place = place_of(contact)
        same = self._same_target(place) if "ping" in contact["properties"] else self._same_ship(place)
        lines = self._lines[same & self._unclaimed]
        return int(lines[0]) if len(lines) else None

    def _same_ship(self, new: Place) -> NDArray[np.bool_]:
        """Boxes of a few pixels overlap little when they differ by one, so each holding the other's centre will do."""
        box = np.array([[new.x1, new.y1, new.x2, new.y2]])
        overlaps = iou(box, self._boxes) >= SAME_SHIP_IOU
        is_centred = _holds(box, centres(self._boxes)) & _holds(self._boxes, centres(box))
        seconds = self._places["seconds"]
        is_other_scene = ~np.isnan(seconds) if math.isnan(new.seconds) else abs(seconds - new.seconds) > SAME_SCENE
        return np.asarray((overlaps | is_centred) & ~is_other_scene)

    def _same_target(self, new: Place) -> NDArray[np.bool_]:
        """Those that lie within half a length, on the same pass."""
        old = self._places
        reach = SLACK + np.maximum(old["length"], new.length) / 2
        is_abreast = (np.signbit(old["across"]) == np.signbit(new.across)) & (abs(old["across"] - new.across) <= reach)
        seconds = abs(old["seconds"] - new.seconds)
        is_near_in_pings = abs(old["ping"] - new.ping) <= PINGS_A_METRE * reach
        is_same_pass = np.where(np.isnan(seconds), is_near_in_pings, seconds <= SECONDS_A_METRE * reach)
        apart = geodesy.distance(np.array([new.lon, new.lat]), np.column_stack([old["lon"], old["lat"]]))
        return np.asarray(is_abreast & is_same_pass & ~(apart > reach))


def _holds(boxes: NDArray[np.floating], points: NDArray[np.floating]) -> NDArray[np.bool_]:
    return np.asarray(((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(1))
