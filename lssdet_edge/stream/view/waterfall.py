"""The view's waterfall: a row for every ping that was ever received, in blocks that are kept in the history.

It is apart from the detector's, whose rows wait for the pings after them. Rows are numbered on across lines and
restarts. A line starts a new block, so the rows that are left of the block before it stay empty.
"""

from __future__ import annotations

import io
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.sonar.checks import could_be_degrees
from lssdet_edge.sonar.navigation import FRESH
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.placing import GAP_SECONDS
from lssdet_edge.stream.view.echoes import SIDE, Painter, reach_of
from lssdet_edge.stream.view.history import PINGS, Facts, History, Picture

BLOCK = 64  # rows
RECENT = 48  # blocks that stay in memory, for the pictures of contacts. The detector can be 1024 pings behind.
ROW_HEIGHT = 4  # in pixels' widths. That is about true to scale at 3 knots, as longer ranges also ping less often.
QUALITY = 75


class Fix(NamedTuple):
    """Where the vessel was, in degrees. What is not known is None."""

    lon: float
    lat: float
    heading: float | None
    time: float | None  # seconds since 1970, on the pings' clock


@dataclass
class _Block:
    number: int
    source: str
    starts_line: bool
    pixels: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((BLOCK, 2 * SIDE), np.uint8))
    times: list[float | None] = field(default_factory=list)  # of the rows that are drawn
    reaches: list[float] = field(default_factory=list)
    on_ground: bool = False

    @property
    def top(self) -> int:
        return self.number * BLOCK


class Cutting(NamedTuple):
    """Some rows, from `top` on, with the metres at the edges of each. A row with no ping has 0."""

    top: int
    parts: list[NDArray[np.uint8]]  # one of each block
    reaches: NDArray[np.float64]
    on_ground: bool  # whether the recorder took the water column out


def as_jpeg(picture: Image.Image, quality: int = QUALITY) -> bytes:
    """A picture as a page gets it."""
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=quality)
    return data.getvalue()


class Waterfall:
    """Any thread may use it. Pings are drawn when a page asks for them or a block is full, which is cheaper."""

    def __init__(self, history: History):
        self._history = history
        self._lock = threading.Lock()
        self._recent: deque[_Block] = deque(maxlen=RECENT)  # the last is the one that is being filled
        self._waiting: list[Ping] = []  # of that block, and not drawn yet
        self._painter = Painter()
        self._last_time = math.nan
        self._is_saved = True
        self._placed: Ping | None = None  # the last with a fix
        self._placed_at = -math.inf  # monotonic
        self._stored_fix: Fix | None = None
        self.end = 0  # the row after the newest
        self.source: str | None = None  # of the newest
        blocks = history.blocks
        last = history.picture(PINGS, blocks[-1]) if blocks else None
        if last:
            self.end = blocks[-1] * BLOCK + len(last.facts["times"])
            self.source = last.facts["source"]
            self._stored_fix = last.facts["fix"] and Fix(*last.facts["fix"])

    def add(self, ping: Ping, source: str) -> int:
        """Takes the next ping, whose samples must not change afterward, and gives its row."""
        with self._lock:
            starts_line = not self._recent or source != self.source or abs(ping.time - self._last_time) > GAP_SECONDS
            if starts_line or not self.end % BLOCK:
                self._begin_block(source, starts_line)
            if math.isfinite(ping.time):
                self._last_time = ping.time
            if could_be_degrees(ping.lon, ping.lat):
                self._placed, self._placed_at = ping, time.monotonic()
            self._waiting.append(ping)
            self._is_saved = False
            self.end += 1
            return self.end - 1

    def save(self) -> None:
        """Puts the block that is being filled into the history."""
        with self._lock:
            self._save()

    def fix(self) -> tuple[Fix | None, bool]:
        """The last that a ping had, and whether it has only just come."""
        ping = self._placed
        if ping is None:
            return self._stored_fix, False
        is_fresh = time.monotonic() - self._placed_at < FRESH
        return Fix(ping.lon, ping.lat, known(ping.heading), known(ping.time)), is_fresh

    def rows_from(self, row: int) -> Picture | None:
        """The rows of a block, from this one on. A block that has left memory comes whole, as it is stored."""
        number, first = divmod(row, BLOCK)
        with self._lock:
            self._draw()
            block = next((each for each in reversed(self._recent) if each.number == number), None)
            if block and (first or block is self._recent[-1]):
                return self._picture(block, first) if first < len(block.times) else None
        return self._history.picture(PINGS, number)

    def cut(self, top: int, bottom: int) -> Cutting | None:
        """Those of some rows that are still in memory."""
        with self._lock:
            self._draw()
            blocks = [each for each in self._recent if top // BLOCK <= each.number <= (bottom - 1) // BLOCK]
            if not blocks:
                return None
            top, bottom = max(top, blocks[0].top), min(bottom, self.end)
            parts = []
            reaches: list[float] = []
            for block in blocks:
                rows = slice(max(top - block.top, 0), bottom - block.top)
                parts.append(block.pixels[rows])
                reaches += (block.reaches + [0.0] * (BLOCK - len(block.reaches)))[rows]
            return Cutting(top, parts, np.array(reaches), blocks[-1].on_ground)

    def _begin_block(self, source: str, starts_line: bool) -> None:
        self._save()
        if starts_line:
            self._painter = Painter()
            self._last_time = math.nan
        number = math.ceil(self.end / BLOCK)
        self._recent.append(_Block(number, source, starts_line))
        self.end = number * BLOCK
        self.source = source

    def _draw(self) -> None:
        if not self._waiting:
            return
        block, pings = self._recent[-1], self._waiting
        self._waiting = []
        reaches = [reach_of(ping) for ping in pings]
        block.pixels[len(block.times) : len(block.times) + len(pings)] = self._painter.rows(pings, reaches)
        block.times += [known(ping.time) for ping in pings]
        block.reaches += reaches
        block.on_ground = any(echo.on_ground for echo in pings[-1].echoes)

    def _save(self) -> None:
        if not self._is_saved:
            self._draw()
            self._history.keep_pings(self._recent[-1].number, self._picture(self._recent[-1], 0))
            self._is_saved = True

    def _picture(self, block: _Block, first: int) -> Picture:
        """Its JPEG has the oldest row at the top."""
        facts: Facts = {
            "row": block.top + first,
            "source": block.source,
            "startsLine": block.starts_line,
            "times": block.times[first:],
            "reaches": block.reaches[first:],
            "fix": self.fix()[0],
        }
        return Picture(facts, as_jpeg(Image.fromarray(block.pixels[first : len(block.times)])))


def known(value: float) -> float | None:
    """None for NaN, which JSON does not have."""
    return value if math.isfinite(value) else None
