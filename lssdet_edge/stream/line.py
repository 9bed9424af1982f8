"""One survey line of a stream: pings go in, and contacts, their delay and the line's faults come out."""

from __future__ import annotations

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from lssdet_edge.sonar.contacts import Contact
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.placing import GAP_SECONDS
from lssdet_edge.sonar.segmentation import record
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.stream.alarms import NO_POSITION, silent
from lssdet_edge.stream.outputs import Outputs, Received

log = logging.getLogger(__name__)

LACKING_PINGS = 45  # in a row with no fix, or without a side, that raise an alarm: 3 s or so
ALARM_SECONDS = 10.0  # for which a fault in the pings keeps its alarm up
REMEMBERED_PINGS = 2**13  # to which a contact can reach back


class _Used(NamedTuple):
    """A ping that the detector took: its row in the view, and the seconds from the line's first ping to it."""

    row: int
    clock: float


class Line:
    """A `PingStream` whose contacts go to `outputs`.

    A `live` line comes from a sonar, and cannot be read again. The delay of its contacts is measured only if it is
    `paced`, which is to say that its pings come as they were heard. Contacts from before `since`, in seconds since
    1970, are passed over.
    """

    def __init__(
        self, outputs: Outputs, segmenter: Segmenter, source: str, *, live: bool, paced: bool, since: float = -math.inf
    ):
        self.stream = segmenter.stream(live=live, prompt=paced)
        self.contacts = 0
        self._outputs = outputs
        self._health = outputs.health
        self._segmenter = segmenter
        self._source = source
        self._live = live
        self._paced = paced
        self._since = since
        self._newest: Received | None = None
        self._clock = 0.0  # seconds from the first ping to the newest
        self._used: deque[_Used] = deque(maxlen=REMEMBERED_PINGS)
        self._reported: set[str] = set()
        self._unplaced: dict[str, int] = {}  # the pings of each fault, at the last look
        self._pings = 0
        self._last_with: dict[str, int] = {NO_POSITION: 0}  # the last ping that gave no cause for each alarm

    def push(self, received: Received) -> bool:
        """Takes the next ping, and says whether it closed a window."""
        windows, used = self.stream.windows, self.stream.counts.used
        self._clock += self._seconds_until(received)
        self._newest = received
        contacts = self.stream.push(received.ping)
        if self.stream.counts.used > used:
            self._used.append(_Used(received.row, self._clock))
        self._give(contacts, provisional=None)
        self._health.count("pings")
        if not self._live:  # a live sonar's links and navigation have their own alarms
            self._check_recorded(received.ping)
        closed = self.stream.windows > windows
        if closed:
            self._health.took(received.at)
            self._report_faults()
        return closed

    def finish(self, provisional: str | None = None) -> None:
        """Gives the last contacts. `provisional` is that of `ContactLog.add`."""
        self._give(self.stream.finish(), provisional)
        self._report_faults()
        if self._outputs.view:
            self._outputs.view.waterfall.save()

    def _give(self, contacts: Sequence[Contact], provisional: str | None) -> None:
        contacts = [each for each in contacts if not each.time or each.time.timestamp() >= self._since]
        if not contacts:
            return
        self.contacts += len(contacts)
        segmenter = self._segmenter
        records = [record(each, self._source, segmenter.names[0], segmenter.manifest.terms) for each in contacts]
        entries = self._outputs.add(records, provisional, replayable=not self._live)
        for contact, entry in zip(contacts, entries, strict=True):
            if self._paced and entry.is_new:
                self._health.delayed(self._delay(contact))
        if self._outputs.view:
            self._outputs.view.add_contacts(entries, contacts, lambda index: self._ping(index).row)

    def _seconds_until(self, received: Received) -> float:
        """By the sonar's clock, which a network or a logger's buffer does not disturb. Across a gap, that clock may
        have been set, and this computer's counts.
        """
        if self._newest is None:
            return 0.0
        seconds = received.ping.time - self._newest.ping.time
        return seconds if abs(seconds) <= GAP_SECONDS else received.at - self._newest.at

    def _delay(self, contact: Contact) -> float:
        """The seconds since its end was abeam."""
        assert contact.among_pings is not None and self._newest is not None
        last_ping = self._ping(int(contact.among_pings[:, 0].max()))
        return self._clock - last_ping.clock + time.monotonic() - self._newest.at

    def _ping(self, index: int) -> _Used:
        """By its place among those that were used."""
        first = self.stream.counts.used - len(self._used)
        return self._used[max(index - first, 0)]

    def _check_recorded(self, ping: Ping) -> None:
        """A side that a recording has never had is no fault."""
        self._pings += 1
        has = {NO_POSITION: math.isfinite(ping.lon), silent("port"): ping.port, silent("starboard"): ping.starboard}
        for alarm, is_there in has.items():
            if is_there:
                self._last_with[alarm] = self._pings
            elif self._pings - self._last_with.get(alarm, math.inf) >= LACKING_PINGS:
                lacking = "a fix" if alarm == NO_POSITION else "that side"
                self._health.alarms.sound(alarm, f"{self._source}: its pings lack {lacking}", seconds=ALARM_SECONDS)

    def _report_faults(self) -> None:
        """Warns once of each fault. One that goes on leaving pings with no position is an alarm too."""
        counts = self.stream.counts
        remarks = [f"corrected: {fault}" for fault in counts.corrected]
        remarks += [f"no position: {fault}" for fault in counts.unplaced]
        for remark in remarks:
            if remark not in self._reported:
                self._reported.add(remark)
                log.warning("%s: %s", self._source, remark)
        for fault, pings in counts.unplaced.items():
            if pings > self._unplaced.get(fault, 0):
                self._health.alarms.sound(NO_POSITION, f"{self._source}: {fault}", seconds=ALARM_SECONDS)
        self._unplaced = dict(counts.unplaced)
