"""A generated seabed as an XTF recording, for the demo and the tests."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyxtf import XTFChanInfo, XTFFileHeader, XTFPingChanHeader, XTFPingHeader

from lssdet_edge import geodesy
from lssdet_edge.sonar.xtf import DEGREES, KNOT
from lssdet_edge.sonar.xtf_packets import FILE_FORMAT, FIRST_INFO, HEADER_UNIT, PING, PORT, STARBOARD

Fields = dict[str, Any]

START, ORIGIN = datetime(2024, 5, 1, 12), np.array([3.0, 54.0])


def _packed(structure: Any, fields: Fields) -> bytes:
    value = structure.from_buffer(bytearray(ctypes.sizeof(structure)))
    for name, content in fields.items():
        setattr(value, name, content)
    return bytes(value)


def file_header(channels: Sequence[Fields], **fields: Any) -> bytes:
    fields = {"FileFormat": FILE_FORMAT, "NavUnits": DEGREES, "NumberOfSonarChannels": len(channels)} | fields
    data = _packed(XTFFileHeader, fields)[:FIRST_INFO] + b"".join(_packed(XTFChanInfo, each) for each in channels)
    return data + bytes(-len(data) % HEADER_UNIT)


def packet(fields: Fields, channels: Sequence[tuple[Fields, NDArray[Any]]]) -> bytes:
    body = b"".join(
        _packed(XTFPingChanHeader, {"NumSamples": len(samples)} | header) + samples.tobytes()
        for header, samples in channels
    )
    body += bytes(-len(body) % 64)
    start = {"MagicNumber": 0xFACE, "NumChansToFollow": len(channels), "NumBytesThisRecord": PING + len(body)}
    return _packed(XTFPingHeader, start | fields) + body


def navigation(number: int, seconds: float, speed: float, heading: float, altitude: float) -> Fields:
    """A ping's header, on a straight line from ORIGIN."""
    time = START + timedelta(seconds=seconds)
    lon, lat = geodesy.moved(ORIGIN, speed * seconds * geodesy.toward(np.array(heading)))
    clock = dict(zip(("Year", "Month", "Day", "Hour", "Minute", "Second"), time.timetuple(), strict=False))
    fix = {"SensorXcoordinate": lon, "SensorYcoordinate": lat, "SensorSpeed": speed / KNOT, "SensorHeading": heading}
    return (
        clock | fix | {"HSeconds": time.microsecond // 10_000, "PingNumber": number, "SensorPrimaryAltitude": altitude}
    )


def echo(seabed: NDArray[Any], pixel: float, altitude: float, reach: float, count: int) -> NDArray[np.float64]:
    """One side's samples, near to far, of a row of seabed that starts under the sonar. They fade with range."""
    slant = (np.arange(count) + 0.5) * reach / count
    ground = np.sqrt(np.maximum(slant**2 - altitude**2, 0))
    return np.where(
        slant > altitude, np.interp(ground / pixel - 0.5, np.arange(len(seabed)), seabed) * altitude / slant, 1
    )


def recording(image: NDArray[np.uint8], pixel: float, altitude: float = 3.0, heading: float = 45.0) -> Iterator[bytes]:
    """A line up the middle of `image`, with one ping a row."""
    middle, interval = image.shape[1] // 2, 0.03
    reach = float(np.hypot(middle * pixel, altitude))
    yield file_header([{"TypeOfChannel": side, "BytesPerSample": 2, "Frequency": 900} for side in (PORT, STARBOARD)])
    for number, row in enumerate(image * 100.0):
        port, starboard = (
            echo(side, pixel, altitude, reach, 2 * middle) for side in (row[:middle][::-1], row[middle:])
        )
        channels = [
            ({"ChannelNumber": index, "SlantRange": reach}, samples.astype("<u2"))
            for index, samples in enumerate((port[::-1], starboard))
        ]
        yield packet(navigation(number, number * interval, pixel / interval, heading, altitude), channels)
