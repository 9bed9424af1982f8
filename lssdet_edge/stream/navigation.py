"""Position and heading from NMEA 0183, on UDP or a serial port."""

from __future__ import annotations

import functools
import math
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import serial

from lssdet_edge.errors import InputError
from lssdet_edge.stream.addresses import parse_address, resolved
from lssdet_edge.stream.health import Health
from lssdet_edge.stream.nmea import fields_of

FRESH = 2.5  # seconds, for which a fix or a heading is passed on
NOWHERE = math.nan, math.nan
POLL, RETRY = 0.2, 1.0
SENTENCE = re.compile(rb"\$[^$!\r\n]*")
MEASURED = ("1", "2", "3", "4", "5", "8", "9")  # GGA's qualities, less dead reckoning and manual input


class Navigation:
    """The latest of each, with when it came."""

    def __init__(self, health: Health):
        self._health = health
        self._heard: dict[str, list[str]] = {}  # the last fields of each kind of fix
        self._fix, self._heading = NOWHERE, math.nan
        self._fix_at = self._heading_at = self._true_heading_at = -math.inf

    def now(self) -> tuple[float, float, float]:
        """Longitude, latitude and heading. What is stale is NaN."""
        since = time.monotonic() - FRESH
        lon, lat = self._fix if self._fix_at >= since else NOWHERE
        return lon, lat, self._heading if self._heading_at >= since else math.nan

    def hear(self, data: bytes) -> None:
        """Takes whole lines."""
        for line in data.splitlines():
            sentences = SENTENCE.findall(line)
            if not sentences and line.strip() and b"!" not in line:  # which starts AIS
                self._health.count("bad_sentences")
            for text in sentences:
                if text[3:6] in (b"GGA", b"RMC", b"GLL", b"HDT", b"THS", b"HDG") and text[1:2] != b"P":
                    try:
                        self._use(text[3:6].decode(), fields_of(text)[1:] + [""] * 12)
                    except ValueError:
                        self._health.count("bad_sentences")

    def _use(self, kind: str, fields: list[str]) -> None:
        now = time.monotonic()
        if kind in ("HDT", "THS") and fields[0] and fields[1] != "V":
            self._heading, self._heading_at, self._true_heading_at = _number(fields[0], 360), now, now
        elif kind == "HDG" and fields[0] and fields[3] and now - self._true_heading_at > FRESH:
            # A magnetic heading is of use only with its variation.
            errors = sum(_number(fields[at] or "0", 180) * (-1 if fields[at + 1] == "W" else 1) for at in (1, 3))
            self._heading, self._heading_at = (_number(fields[0], 360) + errors) % 360, now
        elif kind in ("GGA", "RMC", "GLL"):
            stamp, place, valid = {
                "GGA": (fields[0], fields[1:5], fields[5] in MEASURED),
                "RMC": (fields[0], fields[2:6], fields[1] == "A" and fields[11] not in ("E", "M", "N")),
                "GLL": (fields[4], fields[:4], fields[5] == "A" and fields[6] not in ("E", "M", "N")),
            }[kind]
            if not valid:
                self._fix_at = -math.inf
                return
            lonlat = _degrees(place[2], place[3], "EW", 180), _degrees(place[0], place[1], "NS", 90)
            # A repeater that has lost its receiver goes on sending the last sentence.
            if not stamp or fields != self._heard.get(kind):
                self._heard[kind], self._fix = fields, lonlat
                self._fix_at = self._health.fix_at = now


def _number(text: str, most: float) -> float:
    if not 0 <= (value := float(text)) <= most:
        raise ValueError(text)
    return value


def _degrees(text: str, hemisphere: str, sides: str, most: float) -> float:
    degrees, minutes = divmod(_number(text, 100 * most), 100)
    if minutes >= 60 or len(hemisphere) != 1:
        raise ValueError(text)
    return (degrees + minutes / 60) * (1, -1)[sides.index(hemisphere)]


Reader = Callable[[], bytes]  # gives whole lines, or nothing after a short wait


def listener(source: str, baud: int, navigation: Navigation, health: Health) -> Callable[[threading.Event], None]:
    """What a thread runs until its event is set. A serial port that is absent or unplugged is tried again."""
    if "://" in source:
        family, address = resolved(parse_address(source, "udp://0.0.0.0:10110"), socket.SOCK_DGRAM)
        link = socket.socket(family, socket.SOCK_DGRAM)
        try:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a plotter may hear the same broadcasts
            link.bind(address)
        except OSError as error:
            link.close()
            raise InputError(f"{source}: cannot listen there: {error.strerror}") from error
        connect: Any = functools.partial(_udp, link)
    else:
        connect = functools.partial(_serial, source, baud)

    def listen(stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with connect() as read:
                    while not stop.is_set():
                        navigation.hear(read())
            except OSError as error:
                health.warn(source, f"no navigation ({error}); trying again")
                stop.wait(RETRY)

    return listen


@contextmanager
def _udp(link: socket.socket) -> Iterator[Reader]:
    def read() -> bytes:
        try:
            return link.recv(2**16)
        except OSError:
            return b""

    with link:
        link.settimeout(POLL)
        yield read


@contextmanager
def _serial(device: str, baud: int) -> Iterator[Reader]:
    rest = b""

    def read() -> bytes:
        nonlocal rest
        lines, _, rest = (rest[-1024:] + port.read(port.in_waiting or 1)).replace(b"\r", b"\n").rpartition(b"\n")
        return lines

    with serial.Serial(device, baud, timeout=POLL) as port:
        yield read
