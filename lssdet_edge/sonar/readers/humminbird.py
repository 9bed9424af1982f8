"""A Humminbird recording as pings: a .DAT file, and a folder of the same name with a .SON file for each beam.

The maker publishes no description. The fields are those that PyHum and PINGMapper have worked out.
"""

from __future__ import annotations

import functools
import heapq
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lssdet_edge.errors import InputError
from lssdet_edge.files import beam_files
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import FIRST_DATE, MAX_SAMPLES, Echo, Ping, PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request
from lssdet_edge.sonar.readers.framing import Framing, places_of, records
from lssdet_edge.sonar.readers.halves import Half, amplitudes_of_bytes, joined

MAGIC = b"\xc0\xde\xab\x21"
LONGEST_HEADER = 256  # bytes
# A header is a row of tags, each with one byte or, from WIDE on, with four. Models differ in which they have.
END, BEAM, WIDE = 33, 80, 128
NUMBER, MILLISECONDS, EASTING, NORTHING, HEADING, SPEED, DEPTH = 128, 129, 130, 131, 132, 133, 135
HERTZ, SAMPLE_COUNT = 146, 160
PORT, STARBOARD = 2, 3  # of BEAM
SIDE_FILES = ("B002.SON", "B003.SON")
START_TIMES = {64: ">20xI", 96: "<20xI", 100: "<20xI"}  # how a .DAT file holds it, by its size. The Onix's is text.
RADIUS = 6_378_388.0  # m, of the International 1924 ellipsoid, which the fixes are projected from
TO_GEODETIC = 1.0067642927  # the maker's factor for a latitude's tangent. The ellipsoid's own is 11 m out.
AMPLITUDES = amplitudes_of_bytes(0.25)
SPACING = 0.0188  # m a sample. No field holds it, and the sounder's depths are too often wrong to measure it by.


class _Header(NamedTuple):
    fields: dict[int, int]  # by tag
    size: int


@Reader
def read_humminbird(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of the recording that a .DAT file stands for."""
    start = _start_time(path)
    counts.has_date = start > FIRST_DATE
    side_files = [file for file in beam_files(path) if file.name.upper() in SIDE_FILES]
    if not side_files:
        raise InputError(f"needs its folder {path.stem} beside it, with Humminbird's {' or '.join(SIDE_FILES)}")
    with ExitStack() as stack:
        files = [stack.enter_context(request.open(file)) for file in side_files]
        sides = [_in_order(_halves(records(file, FRAMING, counts), start), counts) for file in files]
        halves = heapq.merge(*sides, key=lambda half: half.ping.time)
        yield from joined(halves, request, counts)


def _start_time(path: Path) -> float:
    """In seconds since 1970, or 0 if the file does not say."""
    with path.open("rb") as file:
        data = file.read(LONGEST_HEADER)
    return float(struct.unpack_from(START_TIMES[len(data)], data)[0]) if len(data) in START_TIMES else 0.0


@functools.lru_cache(8)  # as each is asked for three times
def _header(data: bytes) -> _Header | None:
    if not data.startswith(MAGIC):
        return None
    fields: dict[int, int] = {}
    position = len(MAGIC)
    while position < min(len(data), LONGEST_HEADER):
        tag = data[position]
        if SAMPLE_COUNT in fields:
            return _Header(fields, position + 1) if tag == END and 0 < fields[SAMPLE_COUNT] <= MAX_SAMPLES else None
        width = 4 if tag >= WIDE else 1
        fields[tag] = int.from_bytes(data[position + 1 : position + 1 + width], "big", signed=True)
        position += 1 + width
    return None


def _size(head: bytes) -> int:
    header = _header(head)
    return header.size + header.fields[SAMPLE_COUNT] if header else 0


FRAMING = Framing(LONGEST_HEADER, _size, places_of(MAGIC))


def _halves(beam: Iterator[bytes], start: float) -> Iterator[Half]:
    for data in beam:
        header = _header(data[:LONGEST_HEADER])
        if header is None or header.fields.get(BEAM) not in (PORT, STARBOARD):
            continue
        field = dict.fromkeys((NUMBER, MILLISECONDS, EASTING, NORTHING, HEADING, SPEED, DEPTH, HERTZ), 0)
        field |= header.fields
        samples = AMPLITUDES.take(np.frombuffer(data, np.uint8, offset=header.size))
        echo = Echo(samples, 0.0, len(samples) * SPACING)
        ping = Ping(
            field[NUMBER],
            echo if field[BEAM] == PORT else None,
            echo if field[BEAM] == STARBOARD else None,
            start + field[MILLISECONDS] / 1000,
            *_lonlat(field[EASTING], field[NORTHING]),
            heading=_flagged_tenths(field[HEADING]),
            altitude=field[DEPTH] / 10 or math.nan,
            speed=_flagged_tenths(field[SPEED]),
        )
        yield Half(ping, field[BEAM], field[HERTZ] / 1000)


def _flagged_tenths(value: int) -> float:
    """The upper two bytes say whether the receiver had a fix."""
    is_valid, tenths = divmod(value, 2**16)
    return tenths / 10 if is_valid else math.nan


def _lonlat(easting: int, northing: int) -> tuple[float, float]:
    """From Mercator metres, whose latitude is measured from the Earth's centre."""
    if not (easting or northing):
        return math.nan, math.nan
    latitude = math.atan(math.sinh(northing / RADIUS) * TO_GEODETIC)
    return math.degrees(easting / RADIUS), math.degrees(latitude)


def _in_order(halves: Iterator[Half], counts: PingCounts) -> Iterator[Half]:
    """Skips a record whose time leaps ahead and back, as it would hold its side up until the other had ended."""
    held = next(halves, None)
    if held is None:
        return
    for half in halves:
        if half.ping.time < held.ping.time:
            counts.skipped += 1
        else:
            yield held
        held = half
    yield held
