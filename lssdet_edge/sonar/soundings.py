"""What a ping's echoes say about the seabed's distance."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.averaging import Averager, Floats, by_side
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.series import Values

BINS = 256
FEWEST_SAMPLES = 32  # of an echo that can show the seabed
FAINTEST_BOTTOM = 0.5  # in log amplitude, over the water column
# A ping's echoes in bins, which have less speckle than its samples.
SOUNDING = np.dtype(
    [
        ("is_probe", "?"),  # false for a blank one, of a ping that was passed over
        ("near", "f8", 2),  # the range at which each side's first bin starts
        ("spacing", "f8", 2),  # of its bins, in metres. It is 0 for a side that has no water column to show.
        ("edge", "i8", 2),  # its first bin beyond the water column, or 0 if it shows none
        ("level", "f4", (2, BINS)),  # log amplitude
    ],
    align=True,
)

Soundings = NDArray[np.void]


def sounded(pings: PingBlock) -> Soundings:
    """One for each ping."""
    soundings = np.zeros(len(pings), SOUNDING)
    soundings["is_probe"] = True
    facts = pings.facts
    has_water = (facts["count"] >= FEWEST_SAMPLES) & ~facts["on_ground"]
    if not has_water.any():
        return soundings
    spacing = (facts["far"] - facts["near"]) / BINS
    averager = Averager(facts, pings.samples, cell=max(int(facts["count"][has_water].min()) // BINS, 1))
    means = averager.means(by_side(facts["near"]) + by_side(spacing) * np.arange(BINS + 1, dtype=np.float32))
    level = np.log(means + (0.01 * means.mean(2, keepdims=True) + 1e-30))
    soundings["near"] = facts["near"]
    soundings["spacing"] = spacing * has_water
    soundings["edge"] = _edges(level) * has_water
    soundings["level"] = level
    return soundings


def bottoms(soundings: Soundings) -> Values:
    """(pings, side): the range at which the water column ends, or NaN if the echo shows none."""
    return np.where(soundings["edge"] > 0, soundings["near"] + soundings["edge"] * soundings["spacing"], np.nan)


def first_returns(soundings: Soundings) -> Values:
    """The altitude that each ping's echoes show, or NaN. A target can only make one side's too short."""
    return np.asarray(np.fmax.reduce(bottoms(soundings), 1))


def bottom_steps(soundings: Soundings, altitudes: Values) -> Values:
    """How much brighter each ping's echoes are just beyond its altitude than before it, in log amplitude, or 0."""
    ranges = soundings["near"][..., None] + soundings["spacing"][..., None] * np.arange(BINS)
    altitude = altitudes[:, None, None]
    water = mean_where(soundings["level"], (ranges > 0.4 * altitude) & (ranges < 0.9 * altitude))
    seabed = mean_where(soundings["level"], (ranges > 1.1 * altitude) & (ranges < 1.6 * altitude))
    return np.asarray(np.fmax.reduce(seabed - water, 1, initial=0))


def mean_where(level: Floats, chosen: NDArray[np.bool_]) -> Values:
    """Of the chosen bins of each echo, or NaN if it has none."""
    counts = chosen.sum(2)
    return np.asarray((level * chosen).sum(2) / np.where(counts, counts, np.nan))


def _edges(level: Floats) -> NDArray[np.intp]:
    level = _medians_of_five(level)  # which pass over fish, and over the transmit pulse's ringing
    bins = np.arange(BINS, dtype=np.int16)
    past_pulse = BINS // 16
    brightest = past_pulse + level[..., past_pulse:].argmax(2, keepdims=True)
    nearer = np.where(bins <= brightest.astype(np.int16), level, np.float32(np.inf))
    quietest = nearer.min(2, keepdims=True)
    contrast = np.take_along_axis(level, brightest, 2) - quietest
    # The last rise out of the water counts, as a surface echo or a wake falls back into it.
    is_water = nearer < quietest + 0.3 * contrast
    return np.where(contrast[..., 0] >= FAINTEST_BOTTOM, BINS - is_water[..., ::-1].argmax(2), 0)


def _medians_of_five(level: Floats) -> Floats:
    """Of each bin and its four neighbours. To sort so few takes ten times as long."""
    padded = np.pad(level, ((0, 0), (0, 0), (2, 2)), "edge")
    # The lowest and the highest of four cannot be the median of five, which is that of the other two and the fifth.
    lows = np.minimum(padded[..., :-1], padded[..., 1:])
    highs = np.maximum(padded[..., :-1], padded[..., 1:])
    one = np.maximum(lows[..., :-3], lows[..., 3:])
    other = np.minimum(highs[..., :-3], highs[..., 3:])
    return np.asarray(np.maximum(np.minimum(one, other), np.minimum(np.maximum(one, other), level)))
