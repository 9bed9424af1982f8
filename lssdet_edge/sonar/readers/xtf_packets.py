"""The bytes of an XTF file as sonar packets.

pyxtf supplies the structures. Its own reader is not used: it unpickles any index file beside the recording, takes
the wrong sample size after a sub-bottom channel, and stops at the first damaged packet.
"""

from __future__ import annotations

import ctypes
import math
import os
import struct
from collections.abc import Container, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyxtf import XTFChanInfo, XTFFileHeader, XTFPacketStart, XTFPingChanHeader, XTFPingHeader

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.pings import MAX_SAMPLES
from lssdet_edge.sonar.readers.framing import Fields

FILE_FORMAT = 123  # a file's first byte
MAGIC = b"\xce\xfa"  # a packet's first two
SONAR = 0  # of HeaderType
DEGREES = 3  # of NavUnits
PORT, STARBOARD = 1, 2  # of TypeOfChannel
HALF_SOUND_SPEED = 750.0  # metres of range in a second of echo

# In bytes
HEADER_UNIT = 1024  # the file's header is a multiple of this
FIRST_INFO = XTFFileHeader.ChanInfo.offset
INFO = ctypes.sizeof(XTFChanInfo)
START = ctypes.sizeof(XTFPacketStart)
PING = ctypes.sizeof(XTFPingHeader)
CHANNEL = ctypes.sizeof(XTFPingChanHeader)
PADDING = 64  # a packet may be padded to a multiple of this
MAX_PACKET = 2**24
SCAN_BYTES = 2**16
RUN_BYTES = 2**22  # that are read at once

MAX_CHANNELS = 256


def _layout(structure: Any, names: str) -> np.dtype[np.void]:
    """Some fields of one of pyxtf's structures. NumPy copies a record field by field, so the others are left out."""
    kinds = {name: kind for base in structure.__mro__ for name, kind in vars(base).get("_fields_", ())}
    fields = {name: (np.dtype(kinds[name]), getattr(structure, name).offset) for name in names.split()}
    return Fields(fields, ctypes.sizeof(structure)).dtype


PING_HEADER = _layout(
    XTFPingHeader,
    "NumChansToFollow PingNumber Year Month Day Hour Minute Second HSeconds "
    "SensorXcoordinate SensorYcoordinate SensorHeading SensorSpeed SensorDepth SensorPrimaryAltitude SensorAuxAltitude "
    "ShipXcoordinate ShipYcoordinate ShipGyro ShipSpeed ShipDepth Layback CableOut CableOutHundredths",
)
CHANNEL_HEADER = _layout(
    XTFPingChanHeader, "ChannelNumber NumSamples Weight Frequency SlantRange GroundRange TimeDelay TimeDuration"
)
CHANNEL_INFO = _layout(XTFChanInfo, "TypeOfChannel CorrectionFlags BytesPerSample SampleFormat Frequency Reserved")
CHANNEL_OF_PACKET = np.dtype(
    [
        ("packet", "i8"),  # its place in the headers
        ("number", "i8"),
        ("start", "i8"),  # of its samples in the data
        ("count", "i8"),  # of its samples
        ("info", CHANNEL_INFO),
        ("header", CHANNEL_HEADER),
    ]
)
PACKET_START = struct.Struct("<2sB7xI")  # the magic number, HeaderType and NumBytesThisRecord

Infos = NDArray[np.void]  # of CHANNEL_INFO, by channel number
Channels = NDArray[np.void]  # of CHANNEL_OF_PACKET
Places = NDArray[np.intp]


class NavigationPacket(NamedTuple):
    """A packet that may hold a fix or a heading."""

    kind: int  # its HeaderType
    start: int  # in the data
    data: bytes


class Packets(NamedTuple):
    """Some packets that follow each other in a file. The arrays have a row for each sonar packet."""

    data: bytes
    starts: Places  # in the data
    headers: NDArray[np.void]  # of PING_HEADER
    lack_channels: NDArray[np.bool_]  # whether it declares more than it holds
    channels: Channels  # the side-scan ones of the sonar packets that are sound, in the file's order
    navigation: list[NavigationPacket]
    damaged: int  # sonar packets, or stretches of the file


class _Frame(NamedTuple):
    """Where a packet lies in some data."""

    kind: int
    start: int
    stop: int


def read_header(file: BinaryIO) -> tuple[XTFFileHeader, Infos]:
    """Leaves the file at its first packet."""
    data = file.read(HEADER_UNIT)
    if len(data) < HEADER_UNIT or data[0] != FILE_FORMAT:
        raise InputError("not an XTF file" if data else "the file is empty")
    header = XTFFileHeader.from_buffer_copy(data)
    count = header.channel_count()
    if count > MAX_CHANNELS:
        raise InputError(f"not an XTF file: its header lists {count} channels")
    size = math.ceil((FIRST_INFO + count * INFO) / HEADER_UNIT) * HEADER_UNIT
    data = (data + file.read(size - HEADER_UNIT)).ljust(size, b"\0")
    return header, np.frombuffer(data, CHANNEL_INFO, max(count, 6), FIRST_INFO)


def read_packets(file: BinaryIO, infos: Infos, navigation_kinds: Container[int] = ()) -> Iterator[Packets]:
    """The sonar packets and those of `navigation_kinds`. They come many at a time, except next to damage."""
    lost = False  # in a damaged stretch, where a magic number may be chance
    while True:
        data, frames = (b"", []) if lost else _read_run(file)
        if frames:
            yield _parse(data, frames, infos, navigation_kinds)
            continue

        position = file.tell()
        start = file.read(START)
        if not start:
            return
        magic, kind, size = PACKET_START.unpack(start.ljust(START, b"\0"))
        is_complete = is_whole = False
        if magic == MAGIC and START <= size <= MAX_PACKET:
            is_complete, is_whole = _check_end(file, position + size, lost)
        packets = None
        if is_whole or (kind == SONAR and is_complete and not lost):
            file.seek(position)
            packets = _parse(file.read(size), [_Frame(kind, 0, size)], infos, navigation_kinds, is_whole)

        is_good = packets is not None and not packets.damaged
        if packets and is_good:
            yield packets
        elif not lost and any(start):
            yield _parse(b"", [], infos, ())._replace(damaged=1)
        lost = not (is_good or is_whole)
        if lost:
            _seek_magic(file, position + 1)
        else:
            file.seek(position + size)


def stretches(data: bytes, starts: Places, size: int) -> NDArray[np.uint8]:
    """A copy of the `size` bytes from each of `starts`, as rows."""
    every = np.ndarray((max(len(data) - size + 1, 0), size), np.uint8, data, strides=(1, 1))
    return np.ascontiguousarray(every[starts])


def _read_run(file: BinaryIO) -> tuple[bytes, list[_Frame]]:
    """The next packets that each have another right behind them. It never waits for a file to grow."""
    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    file.seek(position)
    data = file.read(min(max(size - position, 0), RUN_BYTES))
    frames = []
    start = 0
    while start + START <= len(data):
        magic, kind, size = PACKET_START.unpack_from(data, start)
        if magic != MAGIC or size < START or not data.startswith(MAGIC, start + size):
            break
        frames.append(_Frame(kind, start, start + size))
        start += size
    file.seek(position + start)
    return data, frames


def _check_end(file: BinaryIO, end: int, lost: bool) -> tuple[bool, bool]:
    """Whether the file reaches a packet's end, and whether another packet, padding or nothing follows it.

    Without the second, a wrong size would swallow good packets.
    """
    file.seek(end - 1)
    last_and_next = file.read(1 + len(MAGIC))
    if not last_and_next:
        return False, False
    following = last_and_next[1:]
    return True, MAGIC.startswith(following) or not (lost or any(following))


def _seek_magic(file: BinaryIO, position: int) -> None:
    """Goes to the next magic number from `position`, or to the end."""
    while True:
        file.seek(position)
        data = file.read(SCAN_BYTES)
        if len(data) < len(MAGIC):
            return
        if MAGIC in data:
            file.seek(position + data.index(MAGIC))
            return
        position += len(data) - 1


def _parse(
    data: bytes, frames: list[_Frame], infos: Infos, navigation_kinds: Container[int], is_whole: bool = True
) -> Packets:
    """`is_whole` is false for a single packet that garbage follows."""
    navigation = [
        NavigationPacket(kind, start, data[start:stop]) for kind, start, stop in frames if kind in navigation_kinds
    ]
    sonar = [frame for frame in frames if frame.kind == SONAR]
    starts = np.array([start for _, start, stop in sonar if stop - start >= PING], np.intp)
    stops = np.array([stop for _, start, stop in sonar if stop - start >= PING], np.intp)
    headers = stretches(data, starts, PING).view(PING_HEADER)[:, 0]
    declared = headers["NumChansToFollow"].astype(np.intp)
    channels, ends = _channels(data, starts, stops, declared, infos)
    missing = declared - np.bincount(channels["packet"], minlength=len(starts))

    is_sound = missing == 0
    if is_whole:
        # EdgeTech's can declare both frequencies and hold one. Then no samples are left over, at most bare headers.
        for packet in np.flatnonzero((missing > 0) & (missing < declared)).tolist():
            left_over = data[ends[packet] : stops[packet]].rstrip(b"\0")
            is_sound[packet] = len(left_over) < missing[packet] * CHANNEL + PADDING
    else:
        is_cut_short = data.find(data[:4], 1) > 0  # with the next packet inside it
        is_sound &= (stops - ends < PADDING) & (not is_cut_short)
    is_side_scan = np.isin(channels["info"]["TypeOfChannel"], (PORT, STARBOARD))
    channels = channels[is_side_scan & is_sound[channels["packet"]]]
    damaged = len(sonar) - int(is_sound.sum())
    return Packets(data if len(channels) else b"", starts, headers, missing > 0, channels, navigation, damaged)


def _channels(data: bytes, starts: Places, stops: Places, declared: Places, infos: Infos) -> tuple[Channels, Places]:
    """Each packet's channels, up to the first that is no good, and where they end.

    The first channel of every packet is read, then every second one, and so on.
    """
    found = []
    ends = starts + PING
    has_number = np.zeros((len(starts), MAX_CHANNELS), bool)
    packets = np.arange(len(starts))  # those that may hold more
    for place in range(min(declared.max(initial=0), MAX_CHANNELS)):
        packets = packets[(declared[packets] > place) & (ends[packets] + CHANNEL <= stops[packets])]
        if not len(packets):
            break
        channels = np.zeros(len(packets), CHANNEL_OF_PACKET)
        channels["packet"] = packets
        channels["start"] = ends[packets] + CHANNEL
        headers = stretches(data, ends[packets], CHANNEL).view(CHANNEL_HEADER)[:, 0]
        channels["header"] = headers
        # Some writers leave every ChannelNumber at 0.
        is_unnumbered = (headers["ChannelNumber"] == 0) & ~has_number[packets, place]
        channels["number"] = np.where(is_unnumbered, place, headers["ChannelNumber"])
        channels["info"] = infos.take(channels["number"], mode="clip")
        is_counted = headers["NumSamples"] > 0
        channels["count"] = np.where(is_counted, headers["NumSamples"], channels["info"]["Reserved"])  # in older files
        sample_size = channels["info"]["BytesPerSample"]
        new_ends = channels["start"] + channels["count"] * sample_size

        is_good = (channels["number"] < len(infos)) & np.isin(sample_size, (1, 2, 4))
        is_good &= (new_ends <= stops[packets]) & (channels["count"] <= MAX_SAMPLES)
        for row in np.flatnonzero(is_good & ~is_counted & (place > 0)).tolist():  # it may be the packet's padding
            is_good[row] = any(data[ends[packets[row]] : stops[packets[row]]])
        packets = packets[is_good]
        ends[packets] = new_ends[is_good]
        has_number[packets, channels["number"][is_good]] = True
        found.append(channels[is_good])
    channels = np.concatenate([np.zeros(0, CHANNEL_OF_PACKET), *found], dtype=CHANNEL_OF_PACKET)
    return channels[np.argsort(channels["start"])], ends
