"""What a recording resolves, and so the scale at which to search it."""

from __future__ import annotations

import math
from typing import NamedTuple

MOST_POOLING = 4
FEWEST_ECHOES = 4  # samples across a target, and pings along it: fewer cannot be told from speckle
FEWEST_PIXELS = 8  # along the smallest targets that a network learns


class Resolution(NamedTuple):
    """The metres between two samples of an echo, and between two pings."""

    across: float
    along: float

    def pooling(self, pixel: float) -> int:
        """How many pixels of that size to average, each way, so that a grain of speckle covers about one."""
        return min(max(int(math.sqrt(self.across * self.along) / pixel), 1), MOST_POOLING)

    def smallest_target(self, pixel: float) -> float:
        """The length in metres under which a network that works at that pixel size cannot be relied on."""
        return max(FEWEST_ECHOES * max(self.across, self.along), FEWEST_PIXELS * pixel)
