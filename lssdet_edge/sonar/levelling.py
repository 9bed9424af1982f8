"""Evening out a sonar's gain, so that empty seabed is as bright at every range and in every ping."""

from __future__ import annotations

import numpy as np

from lssdet_edge.sonar.averaging import Floats, places
from lssdet_edge.sonar.blocks import SIDES, PingBlock
from lssdet_edge.sonar.ground import BINS, NADIR, Profiles, Sides
from lssdet_edge.sonar.series import Values

REMEMBERED = 256  # levelling learns from this many pings
EVERY = 8  # which are this far apart,
FEWEST = 16  # or closer if the first block would give fewer than this
REFIT_SHARE = 1 / 8  # of those pings, which must be new before the tables are fitted again
ANGLE_STEP = float(np.radians(2.0))  # between the medians of the beam pattern
RANGE_STEP = 0.06  # between those of the losses, in log range
ENTRIES_A_STEP = 64  # in a table
ROUGHER = 0.5  # by this share more spread than the other, a side is taken to hold something other than seabed


class _Medians:
    """The median of some values in each `step` of x, joined by straight lines, as a lookup table.

    `first` and `last` are the x of its ends, beyond which it is level.
    """

    def __init__(self, x: Floats, values: Floats, step: float):
        known = np.isfinite(values)
        points, medians = _medians(x[known], values[known], step) if known.any() else (np.zeros(1), np.zeros(1))
        self.first = float(points[0])
        self.last = float(points[-1])
        self._pitch = step / ENTRIES_A_STEP
        middles = np.arange(self.first + self._pitch / 2, self.last + self._pitch, self._pitch)
        self._table = np.interp(middles, points, medians).astype(np.float32)

    def at(self, x: Floats) -> Floats:
        return self._table.take(((x - self.first) / self._pitch).astype(np.intp), mode="clip")


def _medians(x: Floats, values: Floats, step: float) -> tuple[Values, Values]:
    """The mean x and the median value, of each step that has any."""
    steps = np.rint(x / step)
    steps -= steps.min()
    keys = steps.astype(np.intp)
    counts = np.bincount(keys)
    used = np.flatnonzero(counts)
    # One sort orders the steps and the values within each.
    span = float(np.ptp(values)) + 1
    middles = np.sort(steps * span + values)[(np.cumsum(counts) - counts + counts // 2)[used]]
    return np.bincount(keys, x)[used] / counts[used], middles - used * span


class Leveller:
    """Models empty seabed's log amplitude as a ping's own gain, plus a beam pattern by angle, plus a loss by range.

    Each is a median, over a long stretch or a whole side, so that a wreck and its shadow do not bend it.
    """

    def __init__(self, pixel: float):
        self._pixel = pixel
        self._remembered = np.zeros((len(Profiles._fields), 0, len(SIDES), BINS), np.float32)
        self._new = 0  # of those pings
        self._beam: _Medians
        self._losses: list[_Medians] = []  # port and starboard
        self._usual_gain = 0.0

    def learn(self, pings: PingBlock, altitudes: Values) -> None:
        """Takes the next pings into the medians."""
        every = EVERY if self._losses else min(max(len(pings) // FEWEST, 1), EVERY)
        profiles = Sides(pings[::every], altitudes[::every], self._pixel).profiles()
        self._remembered = np.concatenate([self._remembered, np.broadcast_arrays(*profiles)], 1)[:, -REMEMBERED:]
        self._new += len(profiles.level)
        is_covered = bool(self._losses) and self._covers(profiles)
        if not is_covered or self._new >= REFIT_SHARE * self._remembered.shape[1]:
            self._fit(afresh=not is_covered)

    def levelled(self, sides: Sides) -> Floats:
        """(pings, side, columns) outward from the track, with seabed near 1, and 0 only beyond its reach."""
        edges = np.arange(int(sides.reach.max() / self._pixel) + 1, dtype=np.float32) * self._pixel
        outer = edges[1:]
        share_of_reach = (outer - self._pixel / 2) / np.maximum(sides.reach, 1e-6)
        values = sides.means(edges)
        values /= _interpolated(self._seabed(sides.profiles()), np.clip(share_of_reach * BINS - 0.5, 0, BINS - 1.001))
        np.minimum(values, 100, out=values)
        resolved = np.clip(outer / np.maximum(NADIR * sides.altitude, 1e-6) - 1, 0, 1)
        values *= resolved
        values += 1.001 - resolved  # which also raises a true 0 a little
        values *= share_of_reach < 1
        return values

    def _seabed(self, profiles: Profiles) -> Floats:
        """The amplitude that empty seabed would have in each bin."""
        expected = self._expected(profiles)
        # A bin that holds the end of the water column must not brighten the seabed beside it.
        is_faded = profiles.angle[..., :-1] < np.float32(np.arctan(2 * NADIR))
        expected[..., :-1] = np.where(is_faded, np.maximum(expected[..., :-1], expected[..., 1:]), expected[..., :-1])
        gain = _gain_of_seabed(profiles.level - expected, self._usual_gain)
        return np.exp(np.clip(expected + gain, -60, 60))  # or garbage would overflow

    def _covers(self, profiles: Profiles) -> bool:
        """Whether the tables reach as far, which they may not after a change of range or altitude."""
        nearest = np.array([[table.first - RANGE_STEP] for table in self._losses])
        furthest = np.array([[table.last + RANGE_STEP] for table in self._losses])
        is_beyond = (profiles.distance < nearest) | (profiles.distance > furthest)
        return not np.any(is_beyond & np.isfinite(profiles.level))

    def _fit(self, afresh: bool) -> None:
        """Unless it starts `afresh`, the last tables give each ping's gain, as they tell a wreck from the seabed."""
        self._new = 0
        profiles = Profiles(*self._remembered)
        if afresh:
            gain = _ping_gain(profiles.level)
        else:
            gain = _gain_of_seabed(profiles.level - self._expected(profiles), self._usual_gain)
        self._beam = _Medians(profiles.angle, profiles.level - gain, ANGLE_STEP)
        level = profiles.level - self._beam.at(profiles.angle)
        if afresh:
            gain = _ping_gain(level)
        level -= gain
        self._losses = [_Medians(profiles.distance[:, side], level[:, side], RANGE_STEP) for side in SIDES]
        self._usual_gain = float(np.median(gain))

    def _expected(self, profiles: Profiles) -> Floats:
        """The log amplitude of empty seabed, less the ping's gain."""
        distance = np.broadcast_to(profiles.distance, profiles.level.shape)
        losses = [table.at(distance[:, side]) for side, table in enumerate(self._losses)]
        return self._beam.at(profiles.angle) + np.stack(losses, 1)


def _interpolated(bins: Floats, at: Floats) -> Floats:
    """Each side's values at its own positions, which stop short of the last."""
    index, fraction = places(np.arange(0, bins.size, BINS).reshape(-1, len(SIDES), 1), at)
    flat = bins.ravel()
    return flat.take(index) + np.diff(flat).take(index) * fraction


def _quantiles(level: Floats, *shares: float) -> list[Floats]:
    """Of each side of each ping, as (pings, side, 1). NaN for a side that is missing."""
    ordered = np.sort(level, 2)  # with NaN last
    counts = np.isfinite(ordered).sum(2, np.uint8, keepdims=True)
    return [np.take_along_axis(ordered, (counts * np.float64(share)).astype(np.intp), 2) for share in shares]


def _ping_gain(level: Floats) -> Floats:
    """The median of the brighter side, as a mast's shadow can darken all of the other."""
    (medians,) = _quantiles(level, 0.5)
    return np.nan_to_num(np.fmax.reduce(medians, 1, keepdims=True))


def _gain_of_seabed(level: Floats, usual: float) -> Floats:
    """As `_ping_gain`, but a brighter side that is also the rougher one counts only up to the `usual` gain.

    A wreck can fill most of a side, and would darken the other. A change of gain shows on both, and so still counts.
    """
    low, medians, high = _quantiles(level, 0.1, 0.5, 0.9)
    order = np.argsort(medians, 1)  # a missing side is last, and makes all that follows NaN
    darker, brighter = np.split(np.take_along_axis(medians, order, 1), 2, 1)
    dark_spread, bright_spread = np.split(np.take_along_axis(high - low, order, 1), 2, 1)
    distrust = np.clip(bright_spread / (dark_spread + 1e-6) - 1, 0, ROUGHER) / ROUGHER
    gain = brighter + distrust * (np.clip(np.float32(usual), darker, brighter) - brighter)
    return np.nan_to_num(np.where(np.isnan(brighter), darker, gain))
