"""Telling the objects that are parts of a wreck from those that lie on their own."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.sonar.contacts import ring_around
from lssdet_edge.sonar.searchers import Searcher

MARGIN = 2.0  # m around a wreck's outline, as its spars and rails reach beyond that
FORESIGHT = 4.0  # m of track past an object, after which a wreck that it is part of has begun to show
NO_SIGN = 0.1  # a score for wreck under which there is none


def are_parts(wrecks: Sequence[Strip], objects: Sequence[Strip], margin: float) -> list[bool]:
    """Whether each object lies within `margin` pixels of the convex hull of a wreck."""
    if not (wrecks and objects):
        return [False] * len(objects)
    import shapely

    hulls = shapely.STRtree([shapely.multipoints(ring_around(wreck)).convex_hull for wreck in wrecks])
    boxes = [shapely.box(blob.left, blob.top, blob.right, blob.bottom) for blob in objects]
    parts = set(hulls.query(boxes, "dwithin", margin)[0].tolist())
    return [number in parts for number in range(len(objects))]


class WreckSearch:
    """Finds the wrecks in a waterfall of `pixel` metres, and holds back the objects that may be parts of them.

    A window of the wreck network is many times as long as one for objects. So that an object need not wait for it, the
    network takes an early look at the latest rows, and an object with no sign of a wreck near it goes on at once.

    Attributes:
        parts: The number of objects that were parts of a wreck.
    """

    def __init__(self, searcher: Searcher, pixel: float):
        self.tracer = searcher.tracer(round(searcher.pixel / pixel))
        self.parts = 0
        self._margin = math.ceil(MARGIN / pixel)
        self._foresight = FORESIGHT / pixel
        self._fresh: list[Strip] = []  # objects that have had no early look
        self._suspect: list[Strip] = []  # those that have, and wait for the whole window
        self._wrecks: list[Strip] = []  # those that an object still to come can lie beside

    @property
    def settled_row(self) -> int:
        """No wreck or held object that is still to come starts above it."""
        return min([self.tracer.settled_row, *(blob.top for blob in self._fresh + self._suspect)])

    def push(self, pixels: Strip, objects: list[Strip]) -> tuple[list[Strip], list[Strip]]:
        """Takes the next rows, and the objects that they complete. Gives the wrecks and the objects that are ready."""
        wrecks = self.tracer.push(pixels)
        self._wrecks += wrecks
        self._fresh += objects
        settled = self.tracer.settled_row - self._margin
        ready = _take(self._suspect, settled) + _take(self._fresh, settled)
        due = _take(self._fresh, pixels.bottom - self._foresight)
        if due:
            scores = self.tracer.scores_so_far()
            for blob in due:
                (ready if self._is_clear(blob, scores) else self._suspect).append(blob)
        return wrecks, self._apart(ready)

    def finish(self, objects: list[Strip], cut_short: bool) -> tuple[list[Strip], list[Strip]]:
        """As `push`, at the line's end."""
        wrecks = self.tracer.finish(cut_short)
        self._wrecks += wrecks
        return wrecks, self._apart(self._suspect + self._fresh + objects)

    def forget_before(self, row: int) -> None:
        """No object that is still to come starts above this row."""
        self._wrecks = [wreck for wreck in self._wrecks if wreck.bottom + self._margin >= row]

    def _is_clear(self, blob: Strip, scores: Strip) -> bool:
        """`scores` are in the wreck network's pixels."""
        pooling = self.tracer.pooling
        if self.tracer.settled_row < (scores.top - 1) * pooling:  # a wreck has begun in the rows before those
            return False
        top, left = ((edge - self._margin) // pooling for edge in (blob.top, blob.left))
        bottom, right = ((edge + self._margin) // pooling + 1 for edge in (blob.bottom, blob.right))
        return bool(paint([scores], top, left, bottom, right, scores.values.dtype).values.max() < NO_SIGN)

    def _apart(self, objects: list[Strip]) -> list[Strip]:
        verdicts = are_parts(self._wrecks, objects, self._margin)
        self.parts += sum(verdicts)
        return [blob for blob, is_part in zip(objects, verdicts, strict=True) if not is_part]


def _take(blobs: list[Strip], row: float) -> list[Strip]:
    """Removes those that end above the row from the list, and gives them."""
    taken = [blob for blob in blobs if blob.bottom < row]
    blobs[:] = [blob for blob in blobs if blob.bottom >= row]
    return taken
