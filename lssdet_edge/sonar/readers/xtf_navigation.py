"""An XTF ping's time, fix and heading, from its header or from packets of their own. In XTF, 0 is "not known"."""

from __future__ import annotations

import ctypes
import functools
import math
from collections import deque
from datetime import datetime, timezone
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pyxtf import XTFAttitudeData, XTFHeaderGyro, XTFHeaderNavigation, XTFPosRawNavigation

from lssdet_edge import geodesy
from lssdet_edge.sonar.altitudes import FOOT
from lssdet_edge.sonar.blocks import DOUBTS, Facts
from lssdet_edge.sonar.checks import could_be_degrees
from lssdet_edge.sonar.findings import Correction, Doubt
from lssdet_edge.sonar.pings import KNOT, LONGEST_RANGE, PingCounts
from lssdet_edge.sonar.readers.xtf_packets import NavigationPacket, Packets
from lssdet_edge.sonar.series import Values

Fix = tuple[float, float]  # x and y, in the file's own units
Value = TypeVar("Value")
Headers = NDArray[np.void]
Flags = NDArray[np.bool_]

MINUTE_FIELDS = ("Year", "Month", "Day", "Hour", "Minute")
FURTHEST = 1e9  # of a coordinate
LONGEST_LAYBACK = 20_000.0  # m
FRESH = 3.0  # seconds for which a packet's reading serves the pings after it
MAX_WAITING = 2**17  # readings that a file may hold ahead of their pings


class _Layout(NamedTuple):
    """A kind of navigation packet."""

    structure: Any
    fraction: str  # the field with the fraction of a second
    seconds: float  # in one of its units
    has_fix: bool
    heading: str | None  # the field


_GYRO = _Layout(XTFHeaderGyro, "Microsecond", 1e-6, False, "Gyro")
LAYOUTS = {  # by HeaderType
    3: _Layout(XTFAttitudeData, "Millisecond", 1e-3, False, "Heading"),
    23: _GYRO,
    42: _Layout(XTFHeaderNavigation, "Microsecond", 1e-6, True, None),
    84: _GYRO,
    107: _Layout(XTFPosRawNavigation, "Microsecond", 1e-4, True, "Heading"),  # tenths of a millisecond, in fact
}


class _Timed(NamedTuple):
    time: float
    value: Any


class _Feed(Generic[Value]):
    """One quantity's readings from packets of their own. They serve until a ping's header has the quantity itself."""

    def __init__(self) -> None:
        self.is_needed = True
        self._arrived: deque[_Timed] = deque(maxlen=MAX_WAITING)  # since the last ping
        self._waiting: deque[_Timed] = deque(maxlen=MAX_WAITING)
        self._latest = _Timed(math.nan, None)

    def add(self, time: float, value: Value) -> None:
        self._arrived.append(_Timed(time, value))

    def at(self, time: float, has_own: bool) -> Value | None:
        """The latest reading at the time of the next ping, if it is fresh and no ping has had one of its own."""
        if has_own:
            self.is_needed = False
        if not self.is_needed:
            return None
        arrived = list(self._arrived)
        self._arrived.clear()
        if arrived:
            is_backlog = arrived[-1].time - arrived[0].time > FRESH and not math.isnan(time)
            if not is_backlog and not abs(arrived[-1].time - time) <= FRESH:
                # The clocks differ, or one is missing, so the order in the file is all that counts.
                self._latest = _Timed(time, arrived[-1].value)
                return arrived[-1].value
            self._waiting += arrived
        while self._waiting and not self._waiting[0].time > time:
            self._latest = self._waiting.popleft()
        return self._latest.value if abs(time - self._latest.time) <= FRESH else None


class Navigator:
    """Gives one file's pings their navigation. A `layback` in metres replaces the file's own, and its cable out."""

    def __init__(self, layback: float | None, counts: PingCounts):
        self._layback = layback
        self._counts = counts
        self._fixes: _Feed[Fix] = _Feed()
        self._headings: _Feed[float] = _Feed()

    @np.errstate(invalid="ignore", over="ignore")  # a damaged field can hold any bits
    def fill(self, facts: Facts, packets: Packets, used: NDArray[np.intp]) -> None:
        """Fills in all but the echoes, for the pings of the `used` packets. Fixes stay in the file's own units."""
        headers = packets.headers[used]
        facts["number"] = headers["PingNumber"]
        facts["time"] = _times(headers)
        facts["altitude"] = _known(_either(headers, "SensorPrimaryAltitude", "SensorAuxAltitude"), LONGEST_RANGE)
        facts["speed"] = _known(_either(headers, "SensorSpeed", "ShipSpeed")) * KNOT
        sensor = _fixes(headers["SensorXcoordinate"], headers["SensorYcoordinate"])
        ship = _fixes(headers["ShipXcoordinate"], headers["ShipYcoordinate"])
        headings = _or_else(_headings(headers["SensorHeading"]), _headings(headers["ShipGyro"]))

        has_fix = np.isfinite(_or_else(sensor, ship)[:, 0])
        packet_fixes, packet_headings = self._from_packets(
            packets.navigation, packets.starts[used], facts["time"], has_fix, np.isfinite(headings)
        )
        facts["heading"] = _or_else(headings, packet_headings)
        self._tow(facts, headers, sensor, _or_else(ship, packet_fixes))
        facts["depth"] = self._depths(headers, facts["altitude"], is_wanted=facts["cable"] > 0)

    def _from_packets(
        self,
        navigation: list[NavigationPacket],
        starts: NDArray[np.intp],
        times: Values,
        has_fix: Flags,
        has_heading: Flags,
    ) -> tuple[Values, Values]:
        """The fix and the heading that navigation packets give each ping, or NaN. `starts` are those of its packet."""
        fixes = np.full((len(times), 2), np.nan)
        headings = np.full(len(times), np.nan)
        unread = deque(navigation)
        for ping, (start, time) in enumerate(zip(starts.tolist(), times.tolist(), strict=True)):
            if not (self._fixes.is_needed or self._headings.is_needed):
                break
            while unread and unread[0].start < start:
                self._read(unread.popleft())
            fix = self._fixes.at(time, has_own=has_fix[ping])
            heading = self._headings.at(time, has_own=has_heading[ping])
            if fix:
                fixes[ping] = fix
            if heading:
                headings[ping] = heading
        for packet in unread:
            self._read(packet)
        served = np.isfinite(fixes[:, 0]) | np.isfinite(headings)
        self._counts.note(Correction.NAVIGATION_PACKETS, int(served.sum()))
        return fixes, headings

    def _read(self, packet: NavigationPacket) -> None:
        """Keeps a packet's fix and heading for the pings that follow."""
        layout = LAYOUTS[packet.kind]
        wants_fix = layout.has_fix and self._fixes.is_needed
        wants_heading = layout.heading and self._headings.is_needed
        if not (wants_fix or wants_heading) or len(packet.data) < ctypes.sizeof(layout.structure):
            return
        fields = layout.structure.from_buffer_copy(packet.data)
        minute = _minute(*(getattr(fields, name) for name in MINUTE_FIELDS))
        time = minute + fields.Second + getattr(fields, layout.fraction) * layout.seconds
        if wants_fix and _is_fix(fields.RawXcoordinate, fields.RawYcoordinate):
            self._fixes.add(time, (fields.RawXcoordinate, fields.RawYcoordinate))
        if wants_heading and layout.heading:
            heading = getattr(fields, layout.heading) % 360
            if _is_heading(heading):
                self._headings.add(time, heading)

    def _tow(self, facts: Facts, headers: Headers, sensor: Values, ship: Values) -> None:
        """Fills in the fix that is used, and what lies between it and the sonar."""
        fixes = _or_else(ship, sensor) if self._layback else _or_else(sensor, ship)
        has_fix = np.isfinite(fixes[:, 0])
        facts["lon"], facts["lat"] = fixes.T
        facts["cable"] = np.nan
        if self._layback is not None:
            facts["layback"] = self._layback * has_fix
            return
        # Where the two fixes are well apart, the recorder has placed the sonar already.
        apart = _apart(sensor, ship)
        layback = headers["Layback"].astype(float)
        has_layback = (layback != 0) & (np.abs(layback) < LONGEST_LAYBACK)
        facts["layback"] = np.where(has_fix & has_layback & (apart <= np.abs(layback) / 2), layback, 0)
        cable = headers["CableOut"] + headers["CableOutHundredths"] / 100
        by_cable = has_fix & ~has_layback & (headers["CableOut"] > 0) & (apart <= cable / 4)
        # Some recorders put the ship's fix where the sensor's belongs.
        has_ship = np.isfinite(ship[:, 0])
        facts["cable"] = np.where(by_cable & has_ship, cable, np.nan)
        facts["doubt"][by_cable & ~has_ship] = DOUBTS.index(Doubt.WHOSE_FIX)

    def _depths(self, headers: Headers, altitudes: Values, is_wanted: Flags) -> Values:
        """The sonar's, in metres. With its altitude it makes up the depth that the ship's echo sounder shows."""
        depths = np.where(is_wanted, _known(headers["SensorDepth"].astype(float)), np.nan)
        water = headers["ShipDepth"] / 10
        if_feet = depths * FOOT + altitudes
        in_feet = (depths + altitudes > 1.5 * water) & (np.abs(if_feet - water) <= 0.15 * np.maximum(if_feet, water))
        self._counts.note(Correction.DEPTH_IN_FEET, int(in_feet.sum()))
        return np.where(in_feet, depths * FOOT, depths)


def _either(headers: Headers, name: str, fallback: str) -> Values:
    return np.where(headers[name] != 0, headers[name], headers[fallback]).astype(float)


def _or_else(values: Values, fallback: Values) -> Values:
    return np.where(np.isnan(values), fallback, values)


def _known(values: Values, limit: float = math.inf) -> Values:
    return np.where((values > 0) & (values < limit), values, np.nan)


def _is_fix(x: Any, y: Any) -> Any:
    return ((x != 0) | (y != 0)) & (abs(x) < FURTHEST) & (abs(y) < FURTHEST)


def _is_heading(degrees: Any) -> Any:
    return (degrees > 0) & (degrees < 360)


def _fixes(x: Values, y: Values) -> Values:
    return np.where(_is_fix(x, y)[:, None], np.column_stack([x, y]), np.nan)


def _headings(recorded: NDArray[np.float32]) -> Values:
    degrees = recorded.astype(float) % 360
    return np.where(_is_heading(degrees), degrees, np.nan)


def _apart(sensor: Values, ship: Values) -> Values:
    """In metres, and 0 where either is missing."""
    metres = np.where(could_be_degrees(*ship.T), geodesy.distance(ship, sensor), np.hypot(*(sensor - ship).T))
    return np.nan_to_num(metres)


def _times(headers: Headers) -> Values:
    """Each minute's start is worked out once."""
    minutes = np.column_stack([headers[name].astype(int) for name in MINUTE_FIELDS])
    is_new = np.diff(minutes, axis=0, prepend=-1).any(1)
    starts = np.array([_minute(*fields) for fields in minutes[is_new].tolist()])
    return np.asarray(starts[np.cumsum(is_new) - 1] + headers["Second"] + headers["HSeconds"] / 100)


@functools.lru_cache(16)
def _minute(year: int, month: int, day: int, hour: int, minute: int) -> float:
    """Its start in seconds since 1970, or NaN. Old recorders count years from 1900, or give two digits."""
    if year < 70:
        year += 2000
    elif year < 200:
        year += 1900
    try:
        start = datetime(year, month, day, hour, minute, tzinfo=timezone.utc)
    except ValueError:
        return math.nan
    return start.timestamp() if year < 9999 else math.nan
