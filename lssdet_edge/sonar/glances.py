"""Giving a live line's contacts soon after they have passed, though the network's window is not full yet.

A glance is what the line would give if it ended now. Of that, what lies well behind is reported. The full windows are
still searched as in a recording, so a glance can bring a contact forward, and cannot lose one.
"""

from __future__ import annotations

import numpy as np

from lssdet_edge.imaging.blobs import area
from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.sonar.logbook import Logbook

# A target has ended once this much clear seabed has followed it.
CLEAR_SECONDS = 2.0
CLEAR_METRES = 1.0
SAME_TARGET = 0.5  # the share of a blob that must have been reported. A wreck is not hidden by a piece of itself.


def has_passed(blob: Strip, logbook: Logbook) -> bool:
    """Whether it ends far enough before the logbook's newest row."""
    if (logbook.bottom - blob.bottom) * logbook.pixel < CLEAR_METRES:
        return False
    times = logbook.poses(blob.bottom - 1, logbook.bottom)["time"]
    return not abs(times[-1] - times[0]) < CLEAR_SECONDS  # with no clock, the distance is enough


class Reported:
    """The blobs that a line has given, for as long as a later search can find them again."""

    def __init__(self) -> None:
        self._blobs: list[Strip] = []

    def add(self, blob: Strip) -> bool:
        """Notes a blob and returns True, unless it has been given already."""
        mask = Strip(blob.top, blob.left, blob.values > 0)
        earlier = paint(self._blobs, mask.top, mask.left, mask.bottom, mask.right, bool)
        if np.count_nonzero(earlier.values & mask.values) >= SAME_TARGET * area(mask):
            return False
        self._blobs.append(mask)
        return True

    def forget_before(self, row: int) -> None:
        """No blob that is still to come starts above this row."""
        self._blobs = [blob for blob in self._blobs if blob.bottom > row]
