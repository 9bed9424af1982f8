"""Which way the sonar pointed, from a compass that is checked against the course made good."""

from __future__ import annotations

import itertools
import math
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.sonar.findings import Correction, Doubt, Findings
from lssdet_edge.sonar.fixes import STEERAGE
from lssdet_edge.sonar.series import NEARBY, Values, filled, mostly, running_median

WIDEST_CRAB = 60.0  # degrees between heading and course that a current and the magnetic variation can explain
OPPOSITE = 180 - WIDEST_CRAB
SURVEY_SPEED = 0.6  # m/s. A line that is run backward at over this has its compass the wrong way round,
MANOEUVRING = 1.0  # unless that compass was seen to be right: a vessel may go any way at under this.
SUSTAINED = 8.0  # seconds, which is longer than a jump in the fixes bends the course for
BRIEF = 1.0  # seconds: less evidence than this is none


class _Verdict(Enum):
    UNKNOWN = auto()
    RIGHT = auto()
    REVERSED = auto()


class Compass:
    """Follows the headings of one run of pings, a stretch at a time.

    No vessel turns about between two pings, so a verdict on the compass holds until its reading leaps.
    """

    def __init__(self) -> None:
        self._in_radians = False
        self._verdict = _Verdict.UNKNOWN
        self._verdict_time = -math.inf  # up to which the reading is known not to have leapt

    def headings(
        self, clock: Values, readings: Values, course: Values, made_good: Values, towed: NDArray[np.bool_]
    ) -> tuple[Values, Findings]:
        """Degrees from north at each ping. `made_good` is the speed along the `course`."""
        findings: Findings = {}
        comparable = np.isfinite(readings) & (made_good > STEERAGE)
        if comparable.any():
            self._in_radians = _are_radians(readings[comparable], course[comparable])
        if self._in_radians:
            readings = np.degrees(readings)
            findings[Correction.HEADING_IN_RADIANS] = np.isfinite(readings)
        headings = _smoothed(readings, course)

        seconds = np.diff(clock, prepend=clock[0]) * comparable
        is_right = np.zeros(len(clock), bool)
        is_reversed = np.zeros(len(clock), bool)
        leaps = np.flatnonzero(_angle(headings[1:], headings[:-1]) > OPPOSITE) + 1
        for start, stop in itertools.pairwise([0, *leaps, len(clock)]):
            part = slice(start, stop)
            earlier = self._verdict if clock[start] <= self._verdict_time else _Verdict.UNKNOWN
            verdict = _judge(_angle(headings[part], course[part]), made_good[part], seconds[part], earlier)
            is_right[part] = verdict is _Verdict.RIGHT
            is_reversed[part] = verdict is _Verdict.REVERSED
        self._verdict = verdict
        self._verdict_time = clock[-1] - BRIEF  # the smoothing hides a leap in the very last pings
        if is_reversed.any():
            headings[is_reversed] = (headings[is_reversed] + 180) % 360
            findings[Correction.HEADING_REVERSED] = is_reversed

        manoeuvring = is_right & ~towed & (made_good < MANOEUVRING)
        astray = comparable & ~manoeuvring & (_angle(headings, course) > WIDEST_CRAB)
        if astray.any():
            findings[Doubt.HEADING] = mostly(astray, clock, SUSTAINED)
        return headings, findings


def _angle(a: Values, b: Values) -> Values:
    return np.abs(geodesy.wrap(a - b))


def _judge(off_course: Values, made_good: Values, seconds: Values, earlier: _Verdict) -> _Verdict:
    """The verdict on pings between two leaps. Each counts for its `seconds`."""
    total = seconds.sum()
    agreeing = seconds[off_course <= WIDEST_CRAB].sum()
    if agreeing > max(min(total / 2, SUSTAINED), BRIEF):
        return _Verdict.RIGHT
    if earlier is not _Verdict.UNKNOWN:
        return earlier
    opposed = seconds[(off_course >= OPPOSITE) & (made_good > SURVEY_SPEED)].sum()
    return _Verdict.REVERSED if opposed > max(total / 2, BRIEF) else _Verdict.UNKNOWN


def _are_radians(readings: Values, course: Values) -> bool:
    """Whether all are within a turn in radians, and follow the course clearly better when they are read so."""
    if np.abs(readings).max() > 2 * math.pi + 0.01:
        return False
    as_radians = _angle(np.degrees(readings), course)
    # A true heading that wanders by a degree or two near north would be thrown all around by the conversion.
    steady = np.quantile(as_radians, 0.9) < WIDEST_CRAB
    return bool(steady and np.median(as_radians) + 10 < np.median(_angle(readings, course)))


def _smoothed(readings: Values, course: Values) -> Values:
    """The compass's, with spikes removed. Where it is silent for most of the pings nearby, the course made good."""
    known = np.isfinite(readings)
    chosen = np.where(known | mostly(known, np.arange(len(known)), NEARBY), readings, course)
    if np.isnan(chosen).all():
        return np.zeros(len(chosen))  # XTF's "not known" is also north
    east, north = (running_median(filled(axis), 2) for axis in geodesy.toward(chosen).T)
    return np.degrees(np.arctan2(east, north)) % 360
