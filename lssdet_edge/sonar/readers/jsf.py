"""An EdgeTech JSF recording as pings, from its sonar data messages (type 80)."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import FIRST_DATE, KNOT, Echo, Ping, PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request
from lssdet_edge.sonar.readers.coordinates import in_degrees
from lssdet_edge.sonar.readers.framing import Fields, Framing, places_of, records
from lssdet_edge.sonar.readers.halves import Half, joined

MAGIC = b"\x01\x16"
MESSAGE = struct.Struct("<4xHxBB3xi")  # a message's type, subsystem and channel, and the size of what follows
LARGEST_MESSAGE = 2**24  # bytes
SONAR_DATA, OLD_SONAR_DATA = 80, 82  # of the types
SIDE_SCAN = range(20, 30)  # of the subsystems, one a frequency
PORT, STARBOARD = 0, 1  # of the channels
ENVELOPE, ANALYTIC = 0, 1  # of the data formats. The others are not matched-filtered yet, or are compressed.
HAS_FIX, HAS_SPEED, HAS_HEADING, HAS_ALTITUDE, HAS_DEPTH, HAS_CABLE = (1 << bit for bit in (0, 2, 3, 6, 9, 11))
ARC_MINUTES = 2  # of the coordinate units
COORDINATE_STEPS = {1: 1e-3, ARC_MINUTES: 1e-4 / 60, 3: 0.1, 4: 0.01}  # in metres or degrees
SOUND_SPEED = 1500.0  # m/s, where the file has none
LONGEST_LAYBACK = 20_000.0  # m
TRACE_BYTES = 240
TRACE = Fields(
    {
        "seconds": ("<i4", 0),  # since 1970
        "first_sample": ("<u4", 4),
        "number": ("<u4", 8),
        "high_bits": ("<u2", 16),  # four each, of the start and the end frequency and of the sample count
        "validity": ("<u2", 30),
        "format": ("<i2", 34),
        "x": ("<i4", 80),
        "y": ("<i4", 84),
        "coordinate_unit": ("<i2", 88),
        "sample_count": ("<u2", 114),
        "interval_ns": ("<u4", 116),
        "start_decahertz": ("<u2", 126),
        "end_decahertz": ("<u2", 128),
        "depth_mm": ("<i4", 136),
        "altitude_mm": ("<i4", 144),
        "sound_speed": ("<f4", 148),
        "weight": ("<i2", 168),  # the samples are to be halved so many times
        "centidegrees": ("<u2", 172),
        "deciknots": ("<i2", 194),
        "milliseconds": ("<u4", 200),  # since midnight
        "layback": ("<f4", 228),
        "cable_dm": ("<u2", 236),
    }
)

Trace = dict[str, Any]


@Reader
def read_jsf(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of a JSF file."""
    with request.open(path) as file:
        start = file.read(len(MAGIC))
        if start != MAGIC:
            raise InputError("not a JSF file" if start else "the file is empty")
        file.seek(0)
        units: set[int] = set()  # of the fixes so far
        pings = joined(_halves(records(file, FRAMING, counts), units, counts), request, counts)
        yield from in_degrees(pings, lambda: ARC_MINUTES in units, request.crs, counts)


def _size(head: bytes) -> int:
    if len(head) < MESSAGE.size or not head.startswith(MAGIC):
        return 0
    *_, size = MESSAGE.unpack(head)
    return MESSAGE.size + size if 0 <= size <= LARGEST_MESSAGE else 0


FRAMING = Framing(MESSAGE.size, _size, places_of(MAGIC))


def _halves(messages: Iterator[bytes], units: set[int], counts: PingCounts) -> Iterator[Half]:
    has_read_any = has_met_unreadable = False
    for message in messages:
        kind, subsystem, channel, size = MESSAGE.unpack_from(message)
        if kind not in (SONAR_DATA, OLD_SONAR_DATA) or subsystem not in SIDE_SCAN or channel not in (PORT, STARBOARD):
            continue
        if kind == OLD_SONAR_DATA or size < TRACE_BYTES:
            has_met_unreadable |= kind == OLD_SONAR_DATA
            counts.skipped += 1
            continue
        trace = TRACE.read(message, MESSAGE.size)
        samples = _amplitudes(trace, message[MESSAGE.size + TRACE_BYTES :])
        if samples is None:
            has_met_unreadable |= trace["format"] not in (ENVELOPE, ANALYTIC)
            counts.skipped += 1
            continue
        if not has_read_any:
            counts.has_date = trace["seconds"] > FIRST_DATE
        has_read_any = True
        ping = _ping(trace, samples, channel, counts.has_date)
        if math.isfinite(ping.lon):
            units.add(trace["coordinate_unit"])
        yield Half(ping, 2 * subsystem + channel, _kilohertz(trace))
    if has_met_unreadable and not has_read_any:
        raise InputError("its echoes are compressed or raw: play it back in Discover, and record it as JSF or XTF")


def _high_bits(trace: Trace, which: int) -> int:
    return int(trace["high_bits"] >> 4 * which & 15) << 16


def _kilohertz(trace: Trace) -> float:
    """The middle of the pulse's sweep."""
    start = trace["start_decahertz"] + _high_bits(trace, 0)
    end = trace["end_decahertz"] + _high_bits(trace, 1)
    return float(start + end) / 200


def _amplitudes(trace: Trace, data: bytes) -> NDArray[np.float32] | None:
    count = trace["sample_count"] + _high_bits(trace, 2)
    if trace["format"] == ENVELOPE and len(data) >= 2 * count:
        values = np.frombuffer(data, "<u2", count).astype(np.float32)
    elif trace["format"] == ANALYTIC and len(data) >= 4 * count:
        values = np.abs(np.frombuffer(data, "<i2", 2 * count).astype(np.float32).view(np.complex64))
    else:
        return None
    return values * np.float32(2.0 ** -trace["weight"]) if abs(trace["weight"]) < 32 else None


def _ping(trace: Trace, samples: NDArray[np.float32], channel: int, has_date: bool) -> Ping:
    """With the fix still in the file's own coordinates. It is the antenna's, and the layback leads to the sonar."""

    def valid(flag: int, value: float) -> float:
        """Old recorders set no flag at all, and leave what they do not know at 0."""
        return value if trace["validity"] & flag or (value and not trace["validity"]) else math.nan

    sound_speed = trace["sound_speed"] if 1300 < trace["sound_speed"] < 1700 else SOUND_SPEED
    spacing = trace["interval_ns"] * 1e-9 * sound_speed / 2
    echo = Echo(samples, trace["first_sample"] * spacing, (trace["first_sample"] + len(samples)) * spacing)
    step = valid(HAS_FIX, COORDINATE_STEPS.get(trace["coordinate_unit"], math.nan))
    if not (trace["x"] or trace["y"]):
        step = math.nan
    seconds = trace["milliseconds"] / 1000
    return Ping(
        trace["number"],
        echo if channel == PORT else None,
        echo if channel == STARBOARD else None,
        trace["seconds"] + seconds % 1 if has_date else seconds,
        trace["x"] * step,
        trace["y"] * step,
        heading=valid(HAS_HEADING, trace["centidegrees"] / 100),
        altitude=valid(HAS_ALTITUDE, trace["altitude_mm"] / 1000) or math.nan,
        speed=valid(HAS_SPEED, trace["deciknots"] / 10 * KNOT),
        layback=trace["layback"] if abs(trace["layback"]) < LONGEST_LAYBACK else 0.0,
        cable=valid(HAS_CABLE, trace["cable_dm"] / 10),
        depth=valid(HAS_DEPTH, trace["depth_mm"] / 1000),
    )
