"""The sonar's height above the seabed, from an altimeter that is checked against the echoes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.blocks import Facts, PingBlock
from lssdet_edge.sonar.findings import Correction, Findings
from lssdet_edge.sonar.series import Values, distance_to_nearest, filled, mostly, running_median
from lssdet_edge.sonar.soundings import FAINTEST_BOTTOM, SOUNDING, Soundings, bottom_steps, first_returns, sounded

FOOT = 0.3048
DROPOUT = 20  # pings: a longer one is filled from the echoes
PROBE_EVERY = 4  # pings, whose first return is measured
SUSTAINED = 32  # pings each way, over which the echoes must contradict the altimeter
LONGEST_SHADOW = 48  # first returns: a longer rise in their range is the seabed's own
SPIKE = 0.25  # of the usual altitude
LOWEST_RATIO = 0.8  # of the first return to the recorded altitude, where they see the same seabed
HIGHEST_RATIO = 1.4


class Unit(NamedTuple):
    """A unit that altitudes come in."""

    metres: float
    correction: Correction | None


METRE = Unit(1.0, None)
UNITS = (
    METRE,
    Unit(FOOT, Correction.ALTITUDE_IN_FEET),
    Unit(6 * FOOT, Correction.ALTITUDE_IN_FATHOMS),
    Unit(0.1, Correction.ALTITUDE_IN_DECIMETRES),
    Unit(0.01, Correction.ALTITUDE_IN_CENTIMETRES),
)


def same_seabed(ratios: Values) -> NDArray[np.bool_]:
    """Whether first returns at these multiples of an altitude bear it out."""
    return (ratios > LOWEST_RATIO) & (ratios < HIGHEST_RATIO)


def probed(pings: PingBlock) -> Soundings:
    """Soundings for an `Altimeter`. Where there are recorded altitudes, most pings get a blank one, to save time."""
    facts = pings.facts
    has_altitude = facts["altitude"] < facts["far"].max(1)
    chosen = np.flatnonzero(~has_altitude | (np.arange(len(pings)) % PROBE_EVERY == 0))
    soundings = np.zeros(len(pings), SOUNDING)
    soundings[chosen] = sounded(pings[chosen])
    return soundings


class Altimeter:
    """Follows the altitudes of one run of pings, a stretch at a time. `unit` is what they were found to be in."""

    def __init__(self) -> None:
        self.unit = METRE

    def altitudes(self, facts: Facts, soundings: Soundings) -> tuple[Values, Findings]:
        """The recorded ones in metres, or else the first return's range. 0 where neither is known.

        An altimeter can sit elsewhere on the vehicle, or lag, so a first return that steadily disagrees a little wins.
        """
        findings: Findings = {}
        index = np.arange(len(facts))
        returns = first_returns(soundings)
        self._settle_unit(facts["altitude"], returns, soundings)
        recorded = facts["altitude"] * self.unit.metres
        if self.unit.correction:
            findings[self.unit.correction] = np.isfinite(recorded)
        recorded[recorded >= facts["far"].max(1)] = np.nan
        silent = distance_to_nearest(index, index[np.isfinite(recorded)]) > DROPOUT
        heights = _despiked(recorded, DROPOUT, stale=_repeats(recorded))

        probes = np.flatnonzero(soundings["is_probe"])
        if not silent.all():  # evenly spaced, so that a dropout does not outvote the pings around it
            probes = probes[silent[probes] | (np.diff(probes // PROBE_EVERY, prepend=-1) > 0)]
        ratios = returns[probes] / np.maximum(heights[probes], 1e-6)
        suspect = mostly(np.isfinite(ratios) & ~same_seabed(ratios), probes, SUSTAINED) & ~silent[probes]
        wrong = np.zeros(len(facts), bool)
        if suspect.any():
            suspect[suspect] = _contradict(soundings[probes[suspect]], heights[probes[suspect]])
            wrong = np.interp(index, probes, mostly(suspect, probes, SUSTAINED)) > 0.5
            findings[Correction.ALTITUDE_WRONG] = wrong & ~silent
        heights *= np.interp(index, probes, _steady(ratios))
        if np.any(silent | wrong):
            # Beside a wreck, the far end of its shadow can pass for the first return.
            tracked = _despiked(returns[probes], LONGEST_SHADOW, only_rises=True)
            heights = np.where(silent | wrong, np.interp(index, probes, tracked), heights)
        return np.nan_to_num(heights), findings

    def _settle_unit(self, recorded: Values, returns: Values, soundings: Soundings) -> None:
        """Changes to a unit in which nearly all altitudes meet the first return, if the echoes rule out this one."""
        comparable = (recorded > 0) & (returns > 0)
        ratios = returns[comparable] / recorded[comparable]
        for unit in (self.unit, *UNITS):
            if np.count_nonzero(same_seabed(ratios / unit.metres)) > 0.75 * len(ratios):
                break
        else:
            return
        if unit != self.unit:
            against = _contradict(soundings[comparable], recorded[comparable] * self.unit.metres)
            if against.mean() > 0.5:
                self.unit = unit


def _contradict(soundings: Soundings, altitudes: Values) -> NDArray[np.bool_]:
    """Whether the seabed clearly begins at the first return, and not at the altitude. A wreck can pass for it."""
    at_first_return = bottom_steps(soundings, first_returns(soundings))
    return at_first_return > np.maximum(FAINTEST_BOTTOM, 2 * bottom_steps(soundings, altitudes))


def _repeats(recorded: Values) -> NDArray[np.bool_]:
    """The altitudes that only repeat the last, as an altimeter is slower than the sonar."""
    is_new = np.diff(recorded, prepend=np.inf) != 0
    reading = np.cumsum(is_new)
    return np.asarray(~is_new & (np.bincount(reading)[reading] < DROPOUT))


def _despiked(ranges: Values, reach: int, only_rises: bool = False, stale: NDArray[np.bool_] | bool = False) -> Values:
    """Smoothed, without the `stale` ones and those that stray from the median of `reach` others each way."""
    usual = running_median(filled(ranges), reach)
    excess = ranges - usual if only_rises else np.abs(ranges - usual)
    return running_median(filled(np.where(stale | (excess > SPIKE * usual), np.nan, ranges)), 4)


def _steady(ratios: Values) -> Values:
    """The factors that bring the recorded altitudes to the first returns, where those differ steadily by over 3%."""
    ratios = running_median(np.where(same_seabed(ratios), ratios, 1.0), 8)
    ratios = np.where(np.abs(ratios - 1) > 0.03, ratios, 1.0)
    return np.convolve(np.pad(ratios, 3, "edge"), np.ones(7) / 7, "valid")
