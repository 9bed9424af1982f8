"""From slant range to ground range. The seabed is taken to be flat."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.averaging import Averager, Floats, by_side
from lssdet_edge.sonar.blocks import SIDES, PingBlock, Samples
from lssdet_edge.sonar.series import Values

BINS = 96  # across each side, for levelling
# Out to this share of the altitude, a sample or two are stretched over metres and look like targets. It is drawn as
# plain seabed, and the echoes fade in over as much again.
NADIR = 0.22
# Samples are merged into cells, of which a pixel spans this many. Where the fade ends, it still spans one.
CELLS_A_PIXEL = 2.5
FEWEST_CELLS = 4 * BINS  # of an echo
SATURATED = 0.04  # the share of an echo's samples at its highest value, from which they count as clipped
FEWEST_CLIPPED = 0.3  # a smaller share loses little, and to boost it would make specks
MOST_CLIPPED = 0.8  # a greater share says little more, and would magnify chance
NEIGHBOURS = 15  # samples, among which the share of clipped ones is measured


class Profiles(NamedTuple):
    """Some pings' seabed, in BINS from the track to each side's reach."""

    level: Floats  # log amplitude, or NaN where there is none
    angle: Floats  # from the vertical, in radians
    distance: Floats  # log slant range


class Sides:
    """The echoes of some pings over the ground, for pixels of `pixel` metres. Arrays are shaped as an `Averager`'s.

    Attributes:
        altitude: The sonar's.
        height: That of the triangle whose long side the samples lie on, which is 0 if they are on the ground already.
        reach: The ground range of the last sample, which is 0 for a side that is missing.
        slant_means: The mean amplitude between slant ranges.
    """

    def __init__(self, pings: PingBlock, altitudes: Values, pixel: float):
        facts = pings.facts
        counts = facts["count"]
        heights = altitudes[:, None] * ~facts["on_ground"]
        self.altitude = altitudes[:, None, None].astype(np.float32)
        self.height = by_side(heights)
        self.reach = by_side(np.sqrt(np.maximum(facts["far"] ** 2 - heights**2, 0)))
        present = counts > 0
        spacing = ((facts["far"] - facts["near"])[present] / counts[present]).max()
        cell = min(int(pixel / CELLS_A_PIXEL / spacing), int(counts[present].min()) // FEWEST_CELLS)
        samples = [_unclipped(pings.samples[side], counts[:, side]) for side in SIDES]
        self.slant_means = Averager(facts, samples, max(cell, 1)).means

    def means(self, edges: Floats) -> Floats:
        """The mean amplitude between each two of `edges`, in metres of ground. 0 where the ping has no samples."""
        return self.slant_means(np.sqrt(edges**2 + self.height**2))

    def profiles(self) -> Profiles:
        """What the levelling goes by."""
        edges = self.reach * np.linspace(0, 1, BINS + 1, dtype=np.float32)
        means = self.means(edges)
        ground = (edges[..., 1:] + edges[..., :-1]) * 0.5 + 1e-3
        return Profiles(
            np.log(np.where((means > 0) & (self.reach > 0), means, np.float32(np.nan))),
            np.arctan(ground / np.maximum(self.altitude, 1e-6)),
            np.log(ground**2 + self.altitude**2) * 0.5,
        )


def _unclipped(samples: Samples, counts: NDArray[np.intp]) -> Samples:
    """Gives the samples of a saturated echo the amplitude that they probably had, so that its seabed keeps its texture.

    Speckle's power is exponential. If a share p of it passes the ceiling c, that part's mean is c (1 - 1 / ln p).
    """
    ceilings = samples.max(1, keepdims=True, initial=0)
    at_ceiling = samples == ceilings
    is_saturated = at_ceiling.sum(1, np.int32) > np.maximum(SATURATED * counts, NEIGHBOURS)
    rows = np.flatnonzero(is_saturated & (ceilings[:, 0] > 0))
    if not len(rows):
        return samples
    clipped = at_ceiling[rows]
    # The sums wrap round, and their differences are still right.
    before = np.cumsum(np.pad(clipped, ((0, 0), (NEIGHBOURS // 2 + 1, NEIGHBOURS // 2))), 1, np.uint8)
    clipped_nearby = before[:, NEIGHBOURS:] - before[:, :-NEIGHBOURS]
    amplitudes = samples.astype(np.float32)
    amplitudes[rows] *= _boosts().take(clipped_nearby * clipped)
    return amplitudes


@functools.cache
def _boosts() -> Floats:
    """By the number of clipped neighbours."""
    shares = np.arange(NEIGHBOURS + 1) / NEIGHBOURS
    boosts = np.sqrt(1 - 1 / np.log(shares.clip(FEWEST_CLIPPED, MOST_CLIPPED)))
    return np.where(shares < FEWEST_CLIPPED, 1, boosts).astype(np.float32)
