"""A recorded survey line, which can be read and drawn as often as it is needed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import Ping, PingCounts
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.formats import read_blocks
from lssdet_edge.sonar.waterfall import Rows, Waterfall

KNOT_SPACING = 1.0  # m along the track
LONGEST_STEP = 10.0  # m on the map between two knots
FINEST = 0.01  # m, of a picture's pixels
KNOT = np.dtype(
    [
        ("row", "i8"),
        ("lonlat", "f8", 2),
        ("heading", "f8"),
        ("altitude", "f4"),
        ("reach", "f4", 2),  # metres of ground that were drawn to port and to starboard
    ]
)

Knots = NDArray[np.void]


@dataclass(frozen=True)
class Recording:
    """A recording's file, and what the user has said about it."""

    path: Path
    crs: str | None = None
    frequency: float | None = None
    layback: float | None = None

    def blocks(self, counts: PingCounts) -> Iterator[PingBlock]:
        """Reads the file from its start. What only the reader can know is added to `counts`."""
        return read_blocks(self.path, counts, Request(self.crs, self.frequency, self.layback))


@dataclass(frozen=True)
class SearchedLine:
    """What a search has learnt of a recording, from which its pictures and maps are made.

    Attributes:
        recording: The file.
        pixel: The side in metres of the searched waterfall's pixels.
        resolution: The usual metres between two samples of an echo.
        restarts: The waterfall's first row after each gap.
        knots: Where the sonar was, about every metre.
    """

    recording: Recording
    pixel: float
    resolution: float
    restarts: list[int]
    knots: Knots

    def rows(self, pixel: float, on_ping: Callable[[int, Ping], None] | None = None) -> Iterator[Rows]:
        """Draws the waterfall again with pixels of `pixel` metres. Row r lies at the searched row r / zoom.

        `on_ping` gets each ping before it is drawn, with the `index` that its poses will have.
        """
        zoom = self.pixel / pixel
        waterfall = Waterfall(pixel, restarts=[round(row * zoom) for row in self.restarts])

        def blocks() -> Iterator[PingBlock]:
            for block in self.recording.blocks(waterfall.counts):
                if on_ping:
                    for index, ping in enumerate(block.pings(), waterfall.counts.used):
                        on_ping(index, ping)
                yield block

        return itertools.chain(waterfall.extend(blocks()), waterfall.finish())

    def stretches(self) -> list[Knots]:
        """The runs of two or more knots that have both echoes and a position, with no jump in the fixes."""
        is_placed = _is_placed(self.knots)
        jumps = geodesy.distance(self.knots["lonlat"][:-1], self.knots["lonlat"][1:]) > LONGEST_STEP
        parts = np.split(np.arange(len(self.knots)), np.flatnonzero(np.diff(is_placed) | jumps) + 1)
        return [self.knots[part] for part in parts if len(part) > 1 and is_placed[part[0]]]


def _is_placed(knots: Knots) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(knots["lonlat"][:, 0]) & knots["reach"].any(1))


class Notebook:
    """Watches a search of a recording, and makes a `SearchedLine` of it."""

    def __init__(self, recording: Recording, pixel: float):
        self._recording = recording
        self._pixel = pixel
        self._step = max(round(KNOT_SPACING / pixel), 1)  # rows
        self._knots: list[Knots] = []
        self._restarts: list[int] = []
        self._spacings = 0.0  # their sum
        self._echoes = 0

    def watch(self, blocks: Iterable[PingBlock]) -> Iterator[PingBlock]:
        """Passes the pings on."""
        for block in blocks:
            facts = block.facts
            present = facts["count"] > 0
            self._spacings += float(((facts["far"] - facts["near"])[present] / facts["count"][present]).sum())
            self._echoes += int(present.sum())
            yield block

    def add(self, rows: Rows) -> None:
        """Takes the next rows of the waterfall."""
        pixels = rows.pixels
        if rows.is_gap:
            self._restarts.append(pixels.bottom)
        numbers = np.arange(pixels.top, pixels.bottom)
        is_kept = numbers % self._step == 0
        is_kept[[0, -1]] = True  # as a stretch may begin or end there
        knots = np.zeros(np.count_nonzero(is_kept), KNOT)
        knots["row"] = numbers[is_kept]
        for name in ("lonlat", "heading", "altitude"):
            knots[name] = rows.poses[name][is_kept]
        sides = np.split(pixels.values[is_kept], [max(-pixels.left, 0)], 1)
        knots["reach"] = np.column_stack([np.count_nonzero(side, axis=1) for side in sides]) * self._pixel
        self._knots.append(knots)

    def finish(self) -> SearchedLine:
        """With the knots evenly spaced, but for the ends of each stretch."""
        knots = np.concatenate([np.zeros(0, KNOT), *self._knots])
        changes = np.diff(_is_placed(knots), prepend=False, append=False)
        is_kept = (knots["row"] % self._step == 0) | changes[:-1] | changes[1:]
        resolution = max(self._spacings / max(self._echoes, 1), FINEST)
        return SearchedLine(self._recording, self._pixel, resolution, self._restarts, knots[is_kept])
