"""Contacts as NMEA 0183 TLL sentences, which chart plotters show as radar targets."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Sequence
from datetime import datetime, timezone

from lssdet_edge.stream.addresses import parse_address, resolved
from lssdet_edge.stream.health import Health
from lssdet_edge.stream.log import Feature
from lssdet_edge.stream.nmea import sentence

TARGETS = 100  # TLL numbers them 00 to 99
REFRESH = 30.0  # seconds: a plotter forgets a target that is not repeated


def tll(contact: Feature, number: int) -> bytes:
    """`number` is the contact's line in the log. The time is that of sending, or a plotter would call it lost."""
    lon, lat = contact["geometry"]["coordinates"]
    name = re.sub("[^A-Z0-9]", "", contact["properties"]["class"].upper())[:8]
    now = datetime.now(timezone.utc).strftime("%H%M%S.%f")[:9]
    place = (*_angle(lat, 2, "NS"), *_angle(lon, 3, "EW"))
    return sentence("RATLL", f"{number % TARGETS:02}", *place, f"{name}-{number}", now, "T", "")


def _angle(degrees: float, digits: int, sides: str) -> tuple[str, str]:
    whole, rest = divmod(round(abs(degrees) * 600_000), 600_000)  # rounded first, so that no 60 minutes appear
    return f"{whole:0{digits}}{rest / 10_000:07.4f}", sides[degrees < 0]


class Plotter:
    """A contact with no position is not sent. A plotter that is off does not stop the stream."""

    def __init__(self, url: str, health: Health):
        family, self._address = resolved(parse_address(url, "udp://127.0.0.1:10110"), socket.SOCK_DGRAM)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._url, self._health, self._due = url, health, time.monotonic() + REFRESH
        self._shown: dict[int, tuple[Feature, int]] = {}

    def add(self, contacts: Sequence[Feature], last_number: int, send: bool = True) -> None:
        for number, contact in enumerate(contacts, last_number - len(contacts) + 1):
            if contact["geometry"]:
                self._shown[number % TARGETS] = contact, number
                if send:
                    self._send(contact, number)

    def refresh(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + REFRESH
            for contact, number in self._shown.copy().values():
                self._send(contact, number)

    def _send(self, contact: Feature, number: int) -> None:
        try:
            self._socket.sendto(tll(contact, number), self._address)
        except OSError as error:
            self._health.warn(self._url, f"cannot be sent to: {error.strerror}")

    def close(self) -> None:
        self._socket.close()
