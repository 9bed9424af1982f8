"""Cerulean's Omniscan 450: one TCP link a transducer, speaking Blue Robotics' ping protocol."""

from __future__ import annotations

import math
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from brping import Omniscan450

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.readers.ping_protocol import PROFILE, Framer, decode
from lssdet_edge.stream.addresses import Address, parse_address
from lssdet_edge.stream.alarms import silent
from lssdet_edge.stream.health import Health

SCHEME, PORT = "omniscan://", 51200
SIDES = ("port", "starboard")
SAMPLES = 1200  # the most that it gives
POLL, SILENCE, RETRY = 0.2, 3.0, 0.5  # seconds
SLEW = 1e-3  # how fast the sonar's clock is drawn toward this computer's


@dataclass(frozen=True)
class Settings:
    """What is asked of each transducer."""

    reach: float  # m
    sound_speed: float | None = None  # m/s, or None for the sonar's own setting


def transducers(source: str, side: str | None) -> dict[str, Address]:
    """Each side's address, from `omniscan://PORT,STARBOARD`, or from one host and its `side`."""
    hosts = source.removeprefix(SCHEME).split(",")
    addresses = [parse_address(SCHEME + host.removeprefix(SCHEME), f"{SCHEME}192.168.2.92", PORT) for host in hosts]
    sides = [side] if side else SIDES
    if len(hosts) != len(sides):
        raise InputError(
            f"{source}: name the port and the starboard transducer with a comma between, or one and --side"
        )
    return dict(zip(sides, addresses, strict=True))


class _Clock:
    """The sonar's clock spaces the pings, whatever the network does to them. This computer's gives the date."""

    def __init__(self) -> None:
        self._offset = 0.0  # from the sonar's seconds to monotonic time
        self._last = math.inf

    def utc(self, seconds: float) -> float:
        error = time.monotonic() - seconds - self._offset
        elapsed = seconds - self._last
        if 0 <= elapsed < SILENCE:
            self._offset += min(max(error, -SLEW * elapsed), SLEW * elapsed)
        else:  # the first ping, or the sonar started again
            self._offset += error
        self._last = seconds
        return seconds + self._offset + time.time() - time.monotonic()


class Link:
    """One transducer, whose pings go to `deliver`."""

    def __init__(
        self, side: str, address: Address, settings: Settings, health: Health, deliver: Callable[[Ping], None]
    ):
        self._side = side
        self._address = address
        self._settings = settings
        self._health = health
        self._deliver = deliver
        host, port = address
        self._name = f"the {side} transducer at {f'[{host}]' if ':' in host else host}:{port}"

    def run(self, stop: threading.Event) -> None:
        """Keeps it pinging until `stop` is set, and connects again whenever it falls silent."""
        was_connected = False
        self._expect_a_ping()
        while not stop.is_set():
            try:
                with socket.create_connection(self._address, SILENCE) as link:
                    if was_connected:
                        self._health.count("reconnects")
                    was_connected = True
                    self._ping(link, stop)
            except OSError as error:
                reason = error.strerror or error
                self._health.alarms.sound(silent(self._side), f"{self._name}: {reason}; trying again")
                stop.wait(RETRY)

    def _expect_a_ping(self) -> None:
        self._health.alarms.sound(silent(self._side), f"{self._name}: no ping for {SILENCE:g} s", after=SILENCE)

    def _ping(self, link: socket.socket, stop: threading.Event) -> None:
        sonar = Omniscan450()
        sonar.iodev = link
        if self._settings.sound_speed:
            sonar.control_set_speed_of_sound(round(1000 * self._settings.sound_speed))
        sonar.control_os_ping_params(length_mm=round(1000 * self._settings.reach), num_results=SAMPLES)
        try:
            self._listen(link, stop)
        finally:  # whatever went wrong, as a transducer that is left pinging overheats once it is lifted out
            sonar.control_os_ping_params(enable=False)

    def _listen(self, link: socket.socket, stop: threading.Event) -> None:
        framer = Framer(lambda: self._health.count("bad_packets"))
        clock = _Clock()
        heard_at = time.monotonic()
        link.settimeout(POLL)
        while not stop.is_set():
            for message in framer.feed(_received(link)):
                if message.id != PROFILE:
                    continue
                profile = decode(message.data, self._settings.sound_speed)
                if profile is None:
                    self._health.count("bad_packets")
                    continue
                heard_at = time.monotonic()
                self._expect_a_ping()
                port = profile.echo if self._side == "port" else None
                starboard = profile.echo if self._side == "starboard" else None
                self._deliver(Ping(profile.number, port, starboard, clock.utc(profile.seconds)))
            if time.monotonic() - heard_at > SILENCE:
                raise ConnectionError(f"no ping for {SILENCE:g} s")


def _received(link: socket.socket) -> bytes:
    """What has come, or nothing after a short wait."""
    try:
        data = link.recv(2**16)
    except TimeoutError:
        return b""
    if not data:
        raise ConnectionError("it closed the link")
    return data
