"""Contacts as NMEA 0183 TLL sentences, which chart plotters show as radar targets."""

from __future__ import annotations

import re
import socket
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from lssdet_edge.errors import InputError
from lssdet_edge.nmea import sentence
from lssdet_edge.stream.addresses import intercepts, udp_endpoint
from lssdet_edge.stream.alarms import NO_PLOTTER
from lssdet_edge.stream.earlier import Feature
from lssdet_edge.stream.health import Health

# OpenCPN knows a target by its number alone, whoever sent it. Radars count up to 99 or 999, and from 100,000 on
# OpenCPN's keys are those of another kind of target.
NUMBERS = range(1000, 100_000)
REPEATED = 100  # of the latest contacts
REFRESH = 30.0  # seconds: a plotter forgets a target that is not repeated
TRACKING, LOST = "T", "L"
STEPS_A_MINUTE = 10_000


@dataclass(frozen=True)
class PlottedContact:
    """A contact with a position, its line in the log, and the number by which the plotter knows it."""

    contact: Feature
    line: int
    number: int


def tll(target: PlottedContact, status: str = TRACKING) -> bytes:
    """The target's sentence. Its time is that of sending, or a plotter would call the target lost."""
    lon, lat = target.contact["geometry"]["coordinates"]
    kind = re.sub("[^A-Z0-9]", "", target.contact["properties"]["class"].upper())[:8]
    now = datetime.now(timezone.utc).strftime("%H%M%S.%f")[:9]
    latitude = _degrees_and_minutes(lat, 2), "S" if lat < 0 else "N"
    longitude = _degrees_and_minutes(lon, 3), "W" if lon < 0 else "E"
    return sentence("RATLL", f"{target.number:02}", *latitude, *longitude, f"{kind}-{target.line}", now, status, "")


def _degrees_and_minutes(angle: float, digits: int) -> str:
    steps = round(abs(angle) * 60 * STEPS_A_MINUTE)  # rounded first, so that no 60 minutes appear
    degrees, rest = divmod(steps, 60 * STEPS_A_MINUTE)
    return f"{degrees:0{digits}}{rest / STEPS_A_MINUTE:07.4f}"


def check_apart(navigation_url: str, plotter_url: str) -> None:
    """Refuses to listen for navigation where that would take the plotter's datagrams, its own GPS's included."""
    if intercepts(udp_endpoint(navigation_url), udp_endpoint(plotter_url)):
        raise InputError(
            f"--nav {navigation_url} and --nmea {plotter_url} are one port of this computer, so the plotter would get "
            "nothing; give the plotter a second port for --nmea, or name the network's broadcast address in --nav"
        )


class Plotter:
    """Sends each contact that has a position. A plotter that is off does not stop the stream."""

    def __init__(self, url: str, health: Health, numbers: range = NUMBERS):
        self._url = url
        self._health = health
        self._numbers = numbers
        self._endpoint = udp_endpoint(url)
        self._socket = socket.socket(self._endpoint.family, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._shown: deque[PlottedContact] = deque(maxlen=REPEATED)
        self._refresh_at = time.monotonic() + REFRESH

    def add(self, contacts: Sequence[Feature], last_line: int, send: bool = True) -> None:
        """Takes the contacts that end at `last_line` of the log. Without `send`, they wait for the next refresh."""
        for line, contact in enumerate(contacts, last_line - len(contacts) + 1):
            if not contact["geometry"]:
                continue
            target = PlottedContact(contact, line, self._numbers[line % len(self._numbers)])
            # A target whose number is needed again is given up first, or it would seem to jump.
            replaced = next((each for each in self._shown if each.number == target.number), None)
            if replaced:
                self._shown.remove(replaced)
            self._shown.append(target)
            if send and replaced:
                self._send(tll(replaced, LOST))
            if send:
                self._send(tll(target))

    def refresh(self) -> None:
        """Repeats the latest targets, if that is due. Another thread may be adding meanwhile."""
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + REFRESH
            for target in self._shown.copy():
                self._send(tll(target))

    def close(self) -> None:
        self._socket.close()

    def _send(self, text: bytes) -> None:
        try:
            self._socket.sendto(text, self._endpoint.address)
        except OSError as error:
            # For as long as it takes a refresh to try again.
            self._health.alarms.sound(NO_PLOTTER, f"{self._url}: {error.strerror}", seconds=REFRESH + 5)
