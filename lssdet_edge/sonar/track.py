"""Where the sonar was at each ping. A line's fields are checked against each other on the way."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.sonar.altitudes import METRE, Altimeter
from lssdet_edge.sonar.blocks import DOUBTS, READINGS, Facts
from lssdet_edge.sonar.findings import Correction, Doubt, Findings
from lssdet_edge.sonar.fixes import STEERAGE, Receiver
from lssdet_edge.sonar.headings import Compass
from lssdet_edge.sonar.series import NEARBY, Values, distance_to_nearest, extrapolated, filled, running_median
from lssdet_edge.sonar.soundings import Soundings

POSE = np.dtype(
    [
        ("ping", "i8"),  # its own number
        ("index", "i8"),  # its place among the pings that a waterfall has drawn
        ("time", "f8"),
        ("lonlat", "f8", 2),  # the sonar's own
        ("heading", "f8"),
        ("altitude", "f8"),
        ("step", "f8"),  # metres since the ping before
        ("spacing", "f8"),  # metres between two of its samples
        ("guessed", "?"),  # whether the speed was assumed
    ]
)
Poses = NDArray[np.void]

LIVE_COAST = 1.0  # seconds from the nearest fix or heading, beyond which a live ping has no position
FASTEST = 15.0  # m/s
SLOWEST = 0.05
ASSUMED_SPEED = 1.5  # m/s, until a line shows its own
ASSUMED_INTERVAL = 0.1  # seconds between pings, where it has no clock
SPEED_STRIDE = 16  # pings between the speeds that show the usual one
SHORT_CABLE = 10.0  # m: with no depth, the layback is still known to a few metres
USUAL_SLANT = 0.8  # the layback of such a cable, over its length
CABLE_SLACK = 2.0  # m by which the depth may exceed the cable, which is often counted from the water


class Track:
    """Follows one run of pings with no gap, in stretches that overlap.

    A `live` position is acted on at once, so it is given only where a fix and a heading or course are fresh.
    """

    def __init__(self, live: bool):
        self._live = live
        self._receiver = Receiver()
        self._compass = Compass()
        self._altimeter = Altimeter()
        self._last_speed = ASSUMED_SPEED

    @property
    def has_rounded_fixes(self) -> bool:
        """If so, a stretch should reach further back, as the fixes seldom change."""
        return self._receiver.grid is not None

    def follow(self, facts: Facts, soundings: Soundings) -> tuple[Poses, Findings]:
        """A pose for each ping of a stretch, and what was found. Those near its ends are the least well known."""
        stamps, lon, lat, readings, _, logged_speed, layback, cable, depth = (facts[name] for name in READINGS)
        clock = _clock(stamps)
        logged_speed = running_median(filled(np.where(logged_speed < FASTEST, logged_speed, np.nan)), 8)
        path = self._receiver.path(clock, np.column_stack([lon, lat]), logged_speed)
        made_good = np.hypot(*path.velocity.T)
        course = np.where(made_good > SLOWEST, np.degrees(np.arctan2(*path.velocity.T)), np.nan)
        if self._live:
            steered = np.isfinite(readings) | (made_good > STEERAGE)
            path.lonlat[_is_stale(clock, path.has_fix) | _is_stale(clock, steered)] = np.nan
            readings = np.where(_is_stale(clock, np.isfinite(readings)), course, readings)

        altitudes, of_altitude = self._altimeter.altitudes(facts, soundings)
        layback, of_cable = _laybacks(layback, cable, depth, in_metres=self._altimeter.unit == METRE)
        headings, of_heading = self._compass.headings(clock, readings, course, made_good, towed=layback > SHORT_CABLE)
        findings = path.findings | of_altitude | of_cable | of_heading
        for number in set(facts["doubt"].tolist()):
            doubt = DOUBTS[number]
            if doubt:
                findings[doubt] = facts["doubt"] == number
        for finding, holds in findings.items():
            if isinstance(finding, Doubt):
                path.lonlat[holds] = np.nan

        speed = _speeds(made_good, logged_speed)
        if speed[-1] > STEERAGE:
            self._last_speed = float(speed[-1])
        poses = np.zeros(len(facts), POSE)
        poses["ping"] = facts["number"]
        poses["time"] = clock if np.isfinite(stamps).any() else np.nan
        poses["lonlat"] = geodesy.moved(path.lonlat, -layback[:, None] * geodesy.toward(headings))
        poses["heading"] = headings
        poses["altitude"] = altitudes
        poses["step"] = np.nan_to_num(speed, nan=self._last_speed) * np.diff(clock, prepend=clock[0])
        poses["spacing"] = ((facts["far"] - facts["near"]) / np.maximum(facts["count"], 1)).max(1)
        poses["guessed"] = np.isnan(speed)
        return poses, findings


def _is_stale(clock: Values, fresh: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return distance_to_nearest(clock, clock[fresh]) > LIVE_COAST


def _clock(stamps: Values) -> Values:
    """Rising times, also where the stamps are whole seconds, or some are missing."""
    index = np.arange(len(stamps), dtype=float)
    latest = np.fmax.accumulate(stamps)
    ticks = np.flatnonzero(np.diff(np.nan_to_num(latest, nan=-1e18), prepend=-1e18) > 0)
    if len(ticks) < 2:
        return index * ASSUMED_INTERVAL + (latest[-1] if len(ticks) else 0)
    if len(ticks) > 2 and ticks[1] > ticks[0] + 1:  # the first stamp's second began earlier
        ticks = ticks[1:]
    return extrapolated(index, index[ticks], latest[ticks], 32)


def _speeds(made_good: Values, logged_speed: Values) -> Values:
    """The speed between the fixes, or else the logged one. All are NaN if neither is known anywhere."""
    speed = np.where(made_good > SLOWEST, made_good, logged_speed)
    if np.isnan(speed).all():
        return speed
    speed = np.nan_to_num(np.where(np.isnan(made_good), filled(speed), speed))
    usual = running_median(speed[::SPEED_STRIDE], NEARBY // SPEED_STRIDE).repeat(SPEED_STRIDE)[: len(speed)]
    is_jump = speed > np.minimum(2 * usual + 0.5, FASTEST)  # in the fixes
    return np.where(is_jump, np.minimum(usual, FASTEST), speed)


def _laybacks(recorded: Values, cable: Values, depth: Values, in_metres: bool) -> tuple[Values, Findings]:
    """The recorded ones, or else those of a straight cable down to the sonar's depth.

    `in_metres` is false for a line whose altitude was not. Nothing shows whether its cable and depth are.
    """
    by_cable = (recorded == 0) & (cable > 0)
    if not by_cable.any():
        return running_median(recorded, 2), {}
    depth = running_median(filled(depth), 2)
    level = np.sqrt(np.maximum(cable**2 - depth**2, 0))
    level = np.where(np.isnan(depth), USUAL_SLANT * cable, level)
    findings: Findings
    if in_metres:
        without_depth = by_cable & np.isnan(depth) & (cable > SHORT_CABLE)
        too_short = by_cable & (depth > cable + CABLE_SLACK)
        findings = {
            Correction.CABLE_OUT: by_cable & ~without_depth & ~too_short,
            Doubt.CABLE_WITHOUT_DEPTH: without_depth,
            Doubt.CABLE_TOO_SHORT: too_short,
        }
    else:
        findings = {Doubt.CABLE_UNIT: by_cable}
    return running_median(np.where(by_cable, level, recorded), 2), findings
