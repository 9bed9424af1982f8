"""A Lowrance, Simrad or B&G sonar log, .sl2 or .sl3, as pings.

The maker publishes no description. The fields are those that sllib, SL3Reader and PINGVerter agree on.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.altitudes import FOOT
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import FIRST_DATE, KNOT, Echo, Ping, PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request
from lssdet_edge.sonar.readers.framing import Fields, Framing, records
from lssdet_edge.sonar.readers.halves import Half, amplitudes_of_bytes, joined
from lssdet_edge.sonar.readers.sample_order import near_first

FILE_HEADER = 8  # bytes, of which the first two give the format
LEFT, RIGHT, BOTH_SIDES, THREE_D = 3, 4, 5, 9  # of a frame's channel
CHANNELS = 32
HAS_SPEED, HAS_FIX, HAS_COURSE = 0x02, 0x10, 0x80  # of a frame's flags
NO_DATE = 2**31  # and above, as the field is -1 until the receiver has a fix
KILOHERTZ = {3: 455.0, 4: 800.0}  # by a frame's code
RADIUS = 6_356_752.3142  # m: fixes are in a spherical Mercator projection, with the Earth's polar radius
AMPLITUDES = amplitudes_of_bytes(0.25)


class Layout(NamedTuple):
    """One format's frame header, and the sizes that the whole header has."""

    fields: Fields
    sizes: tuple[int, ...]


# Each field's type, and its offsets in .sl2 and in .sl3. Lengths are in feet, and the speed is in knots.
FIELDS = {
    "frame_size": ("<u2", 28, 8),
    "channel": ("<u2", 32, 12),
    "sample_count": ("<u2", 34, 44),
    "number": ("<u4", 36, 16),
    "first_range": ("<f4", 40, 20),
    "last_range": ("<f4", 44, 24),
    "frequency": ("u1", 53, 52),
    "date": ("<u4", 60, 40),  # seconds since 1970, in the first frame only
    "depth": ("<f4", 64, 48),
    "speed": ("<f4", 100, 84),
    "easting": ("<i4", 108, 92),
    "northing": ("<i4", 112, 96),
    "course": ("<f4", 120, 104),  # radians
    "flags": ("<u2", 132, 116),
    "milliseconds": ("<i4", 140, 124),
}
LAYOUTS = {
    2: Layout(Fields({name: (kind, offset) for name, (kind, offset, _) in FIELDS.items()}), (144,)),
    3: Layout(Fields({name: (kind, offset) for name, (kind, _, offset) in FIELDS.items()}), (128, 168)),
}


@Reader
def read_lowrance(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of an .sl2 or .sl3 file."""
    with request.open(path) as file:
        header = file.read(FILE_HEADER)
        layout = LAYOUTS.get(struct.unpack_from("<H", header)[0]) if len(header) == FILE_HEADER else None
        if layout is None:
            raise InputError("not a Lowrance .sl2 or .sl3 file" if header else "the file is empty")
        framing = Framing(
            layout.fields.dtype.itemsize, functools.partial(_size, layout), functools.partial(_starts, layout)
        )
        halves = _halves(records(file, framing, counts), layout, counts)
        yield from near_first(joined(halves, request, counts), counts)


def _size(layout: Layout, head: bytes) -> int:
    """A frame has no magic number, but its two sizes differ by that of its header."""
    if len(head) < layout.fields.dtype.itemsize:
        return 0
    frame = layout.fields.read(head)
    size = int(frame["frame_size"])
    header_size = size - int(frame["sample_count"])
    is_sound = header_size in layout.sizes or (frame["channel"] == THREE_D and header_size > max(layout.sizes))
    return size if is_sound and frame["channel"] < CHANNELS else 0


def _starts(layout: Layout, data: bytes) -> Iterable[int]:
    count = len(data) - layout.fields.dtype.itemsize + 1
    if count < 1:
        return []
    frames = np.ndarray((count,), layout.fields.dtype, data, strides=(1,))  # one at every byte
    return np.flatnonzero(np.isin(frames["frame_size"] - frames["sample_count"], layout.sizes)).tolist()


def _halves(frames: Iterator[bytes], layout: Layout, counts: PingCounts) -> Iterator[Half]:
    start = None
    sounded = math.nan  # a side-scan frame may lack the depth that the echo sounder's frames have
    for data in frames:
        field = layout.fields.read(data)
        if start is None:
            counts.has_date = FIRST_DATE < field["date"] < NO_DATE
            start = field["date"] if counts.has_date else 0
        if field["depth"] > 0 or not field["channel"]:
            sounded = field["depth"] * FOOT or math.nan
        if field["channel"] not in (LEFT, RIGHT, BOTH_SIDES):
            continue
        flags = field["flags"]
        ping = Ping(
            field["number"],
            None,
            None,
            start + field["milliseconds"] / 1000,
            *(_lonlat(field["easting"], field["northing"]) if flags & HAS_FIX else (math.nan, math.nan)),
            heading=math.degrees(field["course"]) if flags & HAS_COURSE else math.nan,
            altitude=sounded,
            speed=field["speed"] * KNOT if flags & HAS_SPEED else math.nan,
        )
        levels = np.frombuffer(data, np.uint8)[len(data) - field["sample_count"] :]
        ranges = field["first_range"] * FOOT, field["last_range"] * FOOT
        port, starboard = _sides(field["channel"], AMPLITUDES.take(levels), *ranges)
        kilohertz = KILOHERTZ.get(field["frequency"], 0.0)
        if port:
            yield Half(replace(ping, port=port), 2 * field["channel"], kilohertz)
        if starboard:
            yield Half(replace(ping, starboard=starboard), 2 * field["channel"] + 1, kilohertz)
        counts.skipped += not (port or starboard)


def _sides(channel: int, samples: NDArray[np.float32], first: float, last: float) -> tuple[Echo | None, Echo | None]:
    """Port and starboard. The samples run from left to right as on the screen, with port's ranges negative."""
    if not -math.inf < first < last < math.inf:
        return None, None
    if first < 0 < last:
        middle = round(len(samples) * first / (first - last))
        return Echo(samples[:middle][::-1], 0.0, -first), Echo(samples[middle:], 0.0, last)
    if first < 0:
        return Echo(samples[::-1], abs(last), -first), None
    echo = Echo(samples, first, last)
    return (echo, None) if channel == LEFT else (None, echo)


def _lonlat(easting: int, northing: int) -> tuple[float, float]:
    if not (easting or northing):
        return math.nan, math.nan
    return math.degrees(easting / RADIUS), math.degrees(math.atan(math.sinh(northing / RADIUS)))
