"""A SonarView log of one or two Omniscan 450s as pings. It holds their messages, and those of the navigation."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lssdet_edge import geodesy
from lssdet_edge.errors import InputError
from lssdet_edge.sonar.blocks import DOUBTS, PingBlock
from lssdet_edge.sonar.findings import Doubt
from lssdet_edge.sonar.navigation import FRESH, Navigation, Pose
from lssdet_edge.sonar.pings import Ping, PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request
from lssdet_edge.sonar.readers.halves import Half, joined
from lssdet_edge.sonar.readers.ping_protocol import MAGIC, PROFILE, Framer, Message, Transmission, decode

SESSION, NMEA, MAVLINK = 10, 109, 150  # of the messages' ids
LARGEST_PAYLOAD = 2**16
READ_BYTES = 2**13
SAME_CLOCK = 2.0  # seconds: transducers whose stamps are closer than this share one
NO_HEADING = 65535  # in MAVLink


@Reader
def read_svlog(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of an .svlog file."""
    with request.open(path) as file:
        log = _Log(counts)
        for block in joined(log.halves(_messages(file, counts)), request, counts):
            if not log.shows_sides:
                block.facts["doubt"] = DOUBTS.index(Doubt.SIDE)
            yield block


def _messages(file: BinaryIO, counts: PingCounts) -> Iterator[Message]:
    def skip() -> None:
        counts.skipped += 1

    data = file.read(len(MAGIC))
    if data != MAGIC:
        raise InputError("not a SonarView log" if data else "the file is empty")
    framer = Framer(skip, LARGEST_PAYLOAD)
    while data:
        yield from framer.feed(data)
        data = file.read(READ_BYTES)
    # A wrong length near the end leaves the framer waiting, with good messages behind it.
    yield from framer.finish()


class _Log:
    """Makes half pings of a log's messages. The navigation has other clocks, so its place in the log is what counts.

    Attributes:
        shows_sides: Whether the log has shown which way its transducers face.
        fix_at: When NMEA last gave a fix.
    """

    def __init__(self, counts: PingCounts):
        self.shows_sides = False
        self.fix_at = -math.inf
        self._counts = counts
        self._start = 0.0  # seconds since 1970
        self._now = 0.0  # seconds from then to the latest ping
        self._offsets: dict[bool, float] = {}  # from each side's stamps to that clock
        self._stamps: dict[bool, float] = {}  # each side's latest
        self._nmea = Navigation(self, lambda: self._now)
        self._autopilot = Pose(math.nan, math.nan, math.nan)
        self._autopilot_at = -math.inf
        counts.has_date = False

    def count(self, name: str, /) -> None:
        """A damaged sentence costs no ping, so it is not counted."""

    def halves(self, messages: Iterator[Message]) -> Iterator[Half]:
        """Each profile, with the latest navigation."""
        for message in messages:
            if message.id == NMEA:
                self._nmea.hear(message.payload)
            elif message.id in (SESSION, MAVLINK):
                with suppress(ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
                    read = self._read_session if message.id == SESSION else self._read_mavlink
                    read(json.loads(message.payload))
            elif message.id == PROFILE:
                profile = decode(message.data)
                if profile:
                    yield self._half(profile)
                else:
                    self._counts.skipped += 1

    def _read_session(self, session: dict[str, Any]) -> None:
        if not self._offsets:
            start = datetime.fromisoformat(session["timestamp"].replace("Z", "+00:00"))
            self._start = start.replace(tzinfo=start.tzinfo or timezone.utc).timestamp()
            self._counts.has_date = True

    def _read_mavlink(self, packet: dict[str, Any]) -> None:
        fields = packet["message"]
        if fields["type"] == "GLOBAL_POSITION_INT" and (fields["lon"] or fields["lat"]):
            heading = math.nan if fields["hdg"] == NO_HEADING else fields["hdg"] / 100
            self._autopilot = Pose(fields["lon"] / 1e7, fields["lat"] / 1e7, heading)
            self._autopilot_at = self._now

    def _half(self, profile: Transmission) -> Half:
        facing = float(geodesy.wrap(np.array(profile.facing))) if math.isfinite(profile.facing) else 0.0
        is_abeam = 30 < abs(facing) < 150
        is_port = facing < 0 if is_abeam else profile.channel != 1
        self.shows_sides |= is_abeam or not is_port
        time = self._start + self._seconds(is_port, profile.seconds)
        pose = self._autopilot if self._now - self._autopilot_at <= FRESH else self._nmea.now()
        heading = pose.heading if math.isfinite(pose.heading) else profile.heading or math.nan
        port, starboard = (profile.echo, None) if is_port else (None, profile.echo)
        ping = Ping(profile.number, port, starboard, time, pose.lon, pose.lat, heading)
        return Half(ping, int(is_port), profile.kilohertz)

    def _seconds(self, side: bool, stamp: float) -> float:
        """A stamp on the log's clock. A transducer may count from its own start, and may start again."""
        if stamp < self._stamps.get(side, math.inf):
            other = self._offsets.get(not side, math.inf)
            self._offsets[side] = other if abs(stamp + other - self._now) < SAME_CLOCK else self._now - stamp
        self._stamps[side] = stamp
        seconds = stamp + self._offsets[side]
        self._now = max(self._now, seconds)
        return seconds
