"""Where the sonar was at each ping, from navigation that repeats, drops out and jumps."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.sonar.pings import Ping

Values = NDArray[np.float64]

# `lonlat` is the sonar's own, and `step` the metres since the ping before. `guessed` marks an assumed speed.
POSE = np.dtype(
    [
        ("ping", "i8"),
        ("time", "f8"),
        ("lonlat", "f8", 2),
        ("heading", "f8"),
        ("altitude", "f8"),
        ("step", "f8"),
        ("guessed", "?"),
    ]
)

BASELINE = 3.0  # seconds each way, over which speed and course are measured
LONGEST_HOLD = 3.0  # seconds: a fix that repeats for longer is standing still, not waiting for the next
LONGEST_COAST = 15.0  # seconds from the nearest fix, beyond which a ping has no position
LIVE_COAST = 1.0  # the same, for a live sonar
FASTEST, SLOWEST, STEERAGE = 15.0, 0.05, 0.3  # m/s; below the last, a course says little of the heading
ASSUMED_SPEED, ASSUMED_INTERVAL = 1.5, 0.1  # where the file has no navigation, or no clock
ALTITUDE_DROPOUT = 20  # pings: a longer one is filled from the echoes
TRUSTED = (0.8, 1.4)  # the first return, over the recorded altitude


def follow(pings: Sequence[Ping], live: bool = False) -> NDArray[np.void]:
    """A pose for each ping of a stretch with no gap. Those near its ends are the least well known.

    A `live` position is acted on at once, so it is given only where a fix and a heading or course are fresh.
    """
    recorded = np.array([(p.time, p.lon, p.lat, p.heading, p.speed, p.layback) for p in pings])
    stamps, fixes, heading, logged_speed, layback = recorded[:, 0], recorded[:, 1:3], *recorded[:, 3:].T
    clock = _clock(stamps)
    lonlat, velocity = _positions(clock, fixes)
    if live:
        lonlat[_apart(clock, clock[np.isfinite(fixes[:, 0])]) > LIVE_COAST] = np.nan

    made_good = np.hypot(*velocity.T)
    course = np.where(made_good > SLOWEST, np.degrees(np.arctan2(*velocity.T)), np.nan)
    if live:
        steered = np.isfinite(heading) | (made_good > STEERAGE)
        lonlat[_apart(clock, clock[steered]) > LIVE_COAST] = np.nan
        heading = np.where(_apart(clock, clock[np.isfinite(heading)]) > LIVE_COAST, course, heading)
    heading = _heading(heading, course)
    logged_speed = running_median(_fill(np.where(logged_speed < FASTEST, logged_speed, np.nan)), 8)
    speed = np.where(made_good > SLOWEST, made_good, logged_speed)
    guessed = np.isnan(speed).all()
    speed = np.where(np.isnan(made_good), _fill(speed), speed)
    speed = np.nan_to_num(speed, nan=ASSUMED_SPEED if guessed else 0.0)
    usual = np.median(speed)
    speed[speed > min(2 * usual + 0.5, FASTEST)] = min(usual, FASTEST)  # a jump in the fixes

    poses = np.zeros(len(pings), POSE)
    poses["ping"], poses["heading"], poses["guessed"] = [ping.number for ping in pings], heading, guessed
    poses["time"] = clock if np.isfinite(stamps).any() else np.nan
    poses["lonlat"] = geodesy.moved(lonlat, -running_median(layback, 2)[:, None] * geodesy.toward(heading))
    poses["altitude"], poses["step"] = _altitudes(pings), speed * np.diff(clock, prepend=clock[0])
    return poses


def running_median(values: Values, reach: int) -> Values:
    """Along the first axis."""
    ordered = np.sort(values[_windows(len(values), reach)], 1)  # with NaN last
    return np.where(np.isnan(ordered[:, -1]), np.nan, ordered[:, reach])


@functools.lru_cache(64)
def _windows(count: int, reach: int) -> NDArray[np.intp]:
    return np.lib.stride_tricks.sliding_window_view(np.pad(np.arange(count), reach, "reflect"), 2 * reach + 1).copy()


def _fill(values: Values) -> Values:
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else values


def _line(at: Values, knots: Values, values: Values, baseline: float) -> Values:
    """Interpolates, and beyond each end keeps the slope of the last `baseline`."""
    result = np.interp(at, knots, values)
    if reach := min(baseline, knots[-1] - knots[0]):
        inner = np.interp([knots[0] + reach, knots[-1] - reach], knots, values)
        result += np.minimum(at - knots[0], 0) * (inner[0] - values[0]) / reach
        result += np.maximum(at - knots[-1], 0) * (values[-1] - inner[1]) / reach
    return result


def _clock(stamps: Values) -> Values:
    """Rising times, also where the stamps are whole seconds, or some are missing."""
    index = np.arange(len(stamps), dtype=float)
    latest = np.fmax.accumulate(stamps)
    ticks = np.flatnonzero(np.diff(np.nan_to_num(latest, nan=-1e18), prepend=-1e18) > 0)
    if len(ticks) < 2:
        return index * ASSUMED_INTERVAL + (latest[-1] if len(ticks) else 0)
    if len(ticks) > 2 and ticks[1] > ticks[0] + 1:  # the first stamp's second began earlier
        ticks = ticks[1:]
    return _line(index, index[ticks], latest[ticks], 32)


def _positions(clock: Values, fixes: Values) -> tuple[Values, Values]:
    """Longitude and latitude, and the velocity east and north. NaN where no fix is near."""
    nothing = np.full_like(fixes, np.nan)
    known = np.flatnonzero(np.isfinite(fixes[:, 0]))
    if not len(known):
        return nothing, nothing
    # A receiver is slower than a sonar, so a fix is true of the first ping that carries it.
    runs = np.flatnonzero(np.diff(fixes[known], axis=0, prepend=np.inf).any(1))
    firsts, lasts = known[runs], known[np.append(runs[1:], len(known)) - 1]
    origin = fixes[firsts[np.argsort(fixes[firsts, 1])[len(firsts) // 2]]]
    metres = geodesy.offset(origin, fixes)
    if len(firsts) >= 3:
        stride = np.median(np.hypot(*np.diff(metres[firsts], axis=0).T))
        stray = np.hypot(*(metres[firsts] - running_median(metres[firsts], min(8, len(firsts) // 2))).T)
        kept = stray <= max(3 + 6 * stride, stray.min())
        firsts, lasts = firsts[kept], lasts[kept]
    knots = np.union1d(firsts, lasts[clock[lasts] - clock[firsts] > LONGEST_HOLD])

    def place(times: Values) -> Values:
        return np.column_stack([_line(times, clock[knots], axis, BASELINE) for axis in metres[knots].T])

    stale = _apart(clock, clock[knots]) > LONGEST_COAST
    run = np.searchsorted(firsts, index := np.arange(len(clock)), "right") - 1
    stale &= (run < 0) | (index > lasts[run]) | np.isnan(fixes[:, 0])
    velocity = (place(clock + BASELINE) - place(clock - BASELINE)) / (2 * BASELINE)
    return np.where(stale[:, None], np.nan, geodesy.moved(origin, place(clock))), np.where(
        stale[:, None], np.nan, velocity
    )


def _apart(at: NDArray[np.number], marks: NDArray[np.number]) -> Values:
    """How far each of `at` is from the nearest of the sorted `marks`."""
    padded = np.concatenate([[-np.inf], marks, [np.inf]])
    after = np.searchsorted(padded, at)
    return np.minimum(padded[after] - at, at - padded[after - 1])


def _heading(compass: Values, course: Values) -> Values:
    """The compass's, with spikes removed. Where it is silent for most of a stretch, the course made good."""
    known = np.isfinite(compass)
    chosen = compass if known.mean() > 0.5 else np.where(known, compass, course)
    if np.isnan(chosen).all():
        return np.zeros(len(chosen))  # XTF's "not known" is also north
    east, north = (running_median(_fill(axis), 2) for axis in geodesy.toward(chosen).T)
    return np.degrees(np.arctan2(east, north)) % 360


def _altitudes(pings: Sequence[Ping]) -> Values:
    """The recorded ones, or else the first return's range. 0 where neither is known.

    An altimeter can sit elsewhere on the vehicle, or lag, so a first return that steadily disagrees a little wins.
    """
    index = np.arange(len(pings))
    recorded = np.array([p.altitude if p.altitude < p.far else math.nan for p in pings])
    silent = _apart(index, index[np.isfinite(recorded)]) > ALTITUDE_DROPOUT
    readings = np.cumsum(np.diff(recorded, prepend=np.inf) != 0)
    repeated = (np.diff(readings, prepend=0) == 0) & (np.bincount(readings)[readings] < ALTITUDE_DROPOUT)
    usual = running_median(_fill(recorded), ALTITUDE_DROPOUT)
    recorded[repeated | (np.abs(recorded - usual) > 0.25 * usual)] = np.nan  # it is slower than the sonar, and spikes
    heights = running_median(_fill(recorded), 4)

    probed = [number for number, ping in enumerate(pings) if silent[number] or not ping.number % 4] or [0]
    seen = np.array([pings[number].first_return for number in probed])
    ratios = seen / heights[probed]
    ratios = np.where((ratios > TRUSTED[0]) & (ratios < TRUSTED[1]), ratios, 1.0)
    ratios = running_median(ratios, 8)
    ratios = np.convolve(np.pad(np.where(np.abs(ratios - 1) > 0.03, ratios, 1.0), 3, "edge"), np.ones(7) / 7, "valid")
    heights *= np.interp(index, probed, ratios)
    tracked = np.interp(index, probed, running_median(_fill(seen), 4))
    return np.nan_to_num(np.where(silent, tracked, heights))
