"""Cerulean's Omniscan 450: one TCP link a transducer, speaking Blue Robotics' ping protocol.

The maker's library builds and decodes the messages. Its own reading is not used: it prints, spins while it waits, and
loses up to 64 KB of good messages after a bad length.
"""

from __future__ import annotations

import math
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from brping import Omniscan450, PingMessage, definitions

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.pings import LONGEST_RANGE, SHORTEST_RANGE, Echo, Ping
from lssdet_edge.stream.addresses import Address, parse_address
from lssdet_edge.stream.health import Health

SCHEME, PORT = "omniscan://", 51200
SIDES = ("port", "starboard")
SAMPLES = 1200  # the most that it gives
HEADER, MAX_PAYLOAD = struct.Struct("<2sHHBB"), 2**14
PROFILE = definitions.OMNISCAN450_OS_MONO_PROFILE
FIXED = definitions.payload_dict_omniscan450[PROFILE]["payload_length"]  # bytes before a profile's samples
POLL, SILENCE, RETRY = 0.2, 3.0, 0.5  # seconds
SLEW = 1e-3  # how fast the sonar's clock is drawn toward this computer's
UNPAIRED = 64  # pings of one side that may wait for the other's


def transducers(source: str, side: str | None) -> dict[str, Address]:
    hosts = source.removeprefix(SCHEME).split(",")
    addresses = [parse_address(SCHEME + host.removeprefix(SCHEME), f"{SCHEME}192.168.2.92", PORT) for host in hosts]
    if len(hosts) != (1 if side else 2):
        raise InputError(
            f"{source}: name the port and the starboard transducer with a comma between, or one and --side"
        )
    return dict(zip([side] if side else SIDES, addresses, strict=True))


class Framer:
    """Cuts bytes into messages. After garbage it goes on at the next message whose checksum holds."""

    def __init__(self, on_garbage: Callable[[], None]):
        self._buffer, self._lost, self._on_garbage = b"", False, on_garbage

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each message's id and bytes."""
        buffer, start = self._buffer + data, 0
        while len(buffer) - start >= HEADER.size:
            magic, length, kind, _, _ = HEADER.unpack_from(buffer, start)
            if magic == b"BR" and length <= MAX_PAYLOAD:
                if (end := start + HEADER.size + length + 2) > len(buffer):
                    break
                total = int(np.frombuffer(buffer, np.uint8, end - 2 - start, start).sum())
                if total % 2**16 == int.from_bytes(buffer[end - 2 : end], "little"):
                    yield kind, buffer[start:end]
                    start, self._lost = end, False
                    continue
            if not self._lost:
                self._on_garbage()
            found, self._lost = buffer.find(b"BR", start + 1), True
            start = found if found >= 0 else len(buffer) - 1
        self._buffer = buffer[start:]


def decode(message: bytes) -> tuple[int, float, Echo] | None:
    """A profile's ping number, seconds since power-up and echo. None if it cannot be one."""
    if len(message) <= HEADER.size + FIXED + 2:
        return None
    profile = PingMessage(msg_data=message, payload_dict=definitions.payload_dict_omniscan450)
    near, far = profile.start_mm / 1000, (profile.start_mm + profile.length_mm) / 1000
    span = profile.max_pwr_db - profile.min_pwr_db
    fits = len(profile.pwr_results) == 2 * profile.num_results
    if not (fits and near + SHORTEST_RANGE < far <= LONGEST_RANGE and 0 <= span < 300):
        return None
    # Each ping's own gain is levelled later, so its peak can be 1.
    decibels = (np.frombuffer(profile.pwr_results, "<u2") / np.float32(65535) - 1) * np.float32(span)
    return profile.ping_number, profile.timestamp_ms / 1000, Echo(np.exp(decibels * (math.log(10) / 20)), near, far)


class Link:
    """One transducer. `run` keeps it pinging until its event is set, and connects again whenever it falls silent."""

    def __init__(self, side: str, address: Address, reach: float, health: Health, deliver: Callable[[Ping], None]):
        self._side, self._address, self._reach, self._health, self._deliver = side, address, reach, health, deliver
        self._offset, self._last = 0.0, math.inf

    def run(self, stop: threading.Event) -> None:
        was_connected = False
        while not stop.is_set():
            try:
                with socket.create_connection(self._address, SILENCE) as link:
                    self._health.count("reconnects", was_connected)
                    was_connected, self._last = True, math.inf
                    self._listen(link, stop)
            except OSError as error:
                self._health.warn(f"{self._address[0]}:{self._address[1]}", f"no sonar ({error}); trying again")
                stop.wait(RETRY)

    def _listen(self, link: socket.socket, stop: threading.Event) -> None:
        sonar, framer = Omniscan450(), Framer(lambda: self._health.count("bad_packets"))
        sonar.iodev, heard = link, time.monotonic()
        sonar.control_os_ping_params(length_mm=round(1000 * self._reach), num_results=SAMPLES)
        link.settimeout(POLL)
        while not stop.is_set():
            with suppress(TimeoutError):
                if not (data := link.recv(2**16)):
                    raise ConnectionError("it closed the link")
                for kind, message in framer.feed(data):
                    if kind == PROFILE and (profile := decode(message)):
                        (number, seconds, echo), heard = profile, time.monotonic()
                        port, starboard = (echo, None) if self._side == "port" else (None, echo)
                        self._deliver(Ping(number, port, starboard, self._utc(seconds)))
                    elif kind == PROFILE:
                        self._health.count("bad_packets")
            if time.monotonic() - heard > SILENCE:
                raise ConnectionError(f"no ping for {SILENCE:g} s")
        sonar.control_os_ping_params(enable=False)

    def _utc(self, seconds: float) -> float:
        """The sonar's clock spaces the pings, whatever the network does to them. This computer's gives the date."""
        error, elapsed = time.monotonic() - seconds - self._offset, seconds - self._last
        stepped = not 0 <= elapsed < SILENCE  # a new link, or the sonar started again
        self._offset += error if stepped else min(max(error, -SLEW * elapsed), SLEW * elapsed)
        self._last = seconds
        return seconds + self._offset + time.time() - time.monotonic()


class Pairer:
    """Makes one ping of the two sides', which come on their own links. A side that is silent holds nothing up."""

    def __init__(self, sides: int):
        self._queues: list[deque[tuple[float, Ping]]] = [deque() for _ in range(2)]
        self._both, self._times, self._interval = sides == 2, [math.nan, math.nan], 0.1

    def add(self, ping: Ping) -> Iterator[tuple[float, Ping]]:
        """Whole pings, each with the monotonic time at which its first side came."""
        side = int(ping.port is None)
        if 0 < (interval := ping.time - self._times[side]) < 1:
            self._interval += (interval - self._interval) / 4
        self._times[side] = ping.time
        self._queues[side].append((time.monotonic(), ping))
        return self.ready(POLL if self._both else 0)

    def ready(self, patience: float) -> Iterator[tuple[float, Ping]]:
        port, starboard = self._queues
        while port and starboard:
            (first_at, first), (second_at, second) = port[0], starboard[0]
            if abs(first.time - second.time) > 0.75 * self._interval:
                yield (port if first.time < second.time else starboard).popleft()
            else:
                port.popleft(), starboard.popleft()
                yield min(first_at, second_at), replace(first, starboard=second.starboard)
        lone = port or starboard
        while lone and (len(lone) > UNPAIRED or time.monotonic() - lone[0][0] >= patience):
            yield lone.popleft()
