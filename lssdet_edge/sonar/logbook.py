"""A blob of a waterfall as a contact: where and when it was seen, and how tall it is."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.sonar import shadows
from lssdet_edge.sonar.contacts import Contact, as_outline, centroid, describe, identity, ring_around
from lssdet_edge.sonar.hulls import hull_of
from lssdet_edge.sonar.searchers import WRECK
from lssdet_edge.sonar.track import Poses
from lssdet_edge.sonar.water_column import CLASS, Structure
from lssdet_edge.sonar.waterfall import Rows

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Logbook:
    """A waterfall's latest rows, for as long as an unfinished blob can reach back to them."""

    def __init__(self, pixel: float):
        self.pixel = pixel
        self._pages: deque[Rows] = deque()

    @property
    def bottom(self) -> int:
        """The row after the newest."""
        return self._pages[-1].pixels.bottom

    def add(self, rows: Rows) -> None:
        """Notes the next rows."""
        self._pages.append(rows)

    def forget_before(self, row: int) -> None:
        """No blob that is still to come starts above this row."""
        while self._pages[0].pixels.bottom < row - shadows.ROWS_BEFORE:
            self._pages.popleft()

    def poses(self, top: int, bottom: int) -> Poses:
        """The sonar's at some rows."""
        pages = self._touching(top, bottom)
        first = pages[0].pixels.top
        return np.concatenate([page.poses for page in pages])[top - first : bottom - first]

    def contact(self, blob: Strip, kind: str) -> Contact:
        """A blob of scores in the waterfall, with its size, place and time. A wreck's shadow is taken out of it."""
        is_to_port = centroid(blob)[0] < 0
        outward = _mirrored if is_to_port else lambda strip: strip
        pixels = self._pixels_around(blob, outward)
        if kind == WRECK:
            blob = outward(hull_of(outward(blob), pixels, self.pixel))
        poses = self.poses(blob.top, blob.bottom)
        height = shadows.height_of(outward(blob), pixels, self.pixel, poses["altitude"])
        return replace(self._placed(blob, poses), height_m=height, kind=kind)

    def structure(self, structure: Structure) -> Contact:
        """Likewise for something that stands in the water."""
        blob = structure.blob
        contact = self._placed(blob, self.poses(blob.top, blob.bottom))
        return replace(contact, height_m=structure.height, kind=CLASS)

    def _placed(self, blob: Strip, poses: Poses) -> Contact:
        middle = centroid(blob)
        pose = poses[int(middle[1]) - blob.top]
        across = float(middle[0] * self.pixel)
        ring = ring_around(blob)
        abeam = poses[np.minimum(ring[:, 1].astype(int) - blob.top, len(poses) - 1)]
        places = self._places(np.vstack([middle, ring]), poses, blob.top)
        lon, lat = places[0].tolist()
        seconds = round(float(pose["time"]), 2)
        passed_at = float(poses["time"][-1])
        return replace(
            describe(blob, np.full(2, self.pixel)),
            lonlat=(lon, lat) if math.isfinite(lon) else None,
            side="starboard" if across >= 0 else "port",
            range_m=abs(across),
            ping=int(pose["ping"]),
            time=EPOCH + timedelta(seconds=seconds) if math.isfinite(seconds) else None,
            id=identity(int(pose["ping"]), seconds, int(middle[0]), int(middle[1])),
            outline=as_outline(places[1:]),
            among_pings=np.column_stack([abeam["index"], ring * self.pixel, abeam["altitude"]]),
            passed_at=passed_at if math.isfinite(passed_at) else None,
        )

    def _touching(self, top: int, bottom: int) -> list[Rows]:
        return [page for page in self._pages if page.pixels.top < bottom and page.pixels.bottom > top]

    def _places(self, points: NDArray[np.float64], poses: Poses, top: int) -> NDArray[np.float64]:
        """The longitudes and latitudes of some x and y. `poses` are those of the rows from `top` on."""
        x, y = points.T
        rows = np.minimum(y.astype(int) - top, len(poses) - 1)
        headings = poses["heading"][rows]
        ahead = y - (top + rows + 0.5)
        metres = x[:, None] * geodesy.toward(headings + 90) + ahead[:, None] * geodesy.toward(headings)
        return geodesy.moved(poses["lonlat"][rows], metres * self.pixel)

    def _pixels_around(self, blob: Strip, outward: Callable[[Strip], Strip]) -> Strip:
        """The blob's side of the waterfall, which `outward` turns to starboard."""
        pages = self._touching(blob.top - shadows.ROWS_BEFORE, blob.bottom + shadows.ROWS_AFTER)
        strips = [outward(page.pixels) for page in pages]
        top = max(blob.top - shadows.ROWS_BEFORE, strips[0].top)
        bottom = min(blob.bottom + shadows.ROWS_AFTER, strips[-1].bottom)
        return paint(strips, top, 0, bottom, max(strip.right for strip in strips), np.uint8)


def _mirrored(strip: Strip) -> Strip:
    return Strip(strip.top, -strip.right, strip.values[:, ::-1])
