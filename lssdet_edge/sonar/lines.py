"""The one way from pings to contacts, whether they come from a file, a live sonar or a program."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from lssdet_edge.errors import InputError
from lssdet_edge.imaging.prefetch import prefetched
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.contacts import Contact, Lengths, with_crs
from lssdet_edge.sonar.glances import Reported, has_passed
from lssdet_edge.sonar.logbook import Logbook
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.search import Found, LineSearch
from lssdet_edge.sonar.water_column import Lookout, Structure
from lssdet_edge.sonar.waterfall import Rows, Waterfall

STRIPS_AHEAD = 8


class PingStream:
    """One survey line, from `Segmenter.stream`. Its memory does not grow with the line. Threads may share it.

    A contact's `box` counts rows from the first ping, and columns from the track, with port negative.

    Attributes:
        counts: What became of the pings so far.
        settled: The time, in seconds since 1970, before which no contact is still to come.
        unwanted: The number of contacts that were too short or too long to be given.
    """

    def __init__(
        self, waterfall: Waterfall, search: LineSearch, lengths: Lengths, on_rows: Callable[[Rows], None] | None
    ):
        self.waterfall = waterfall
        self.counts = waterfall.counts
        self.settled = -math.inf
        self.unwanted = 0
        self._search = search
        self._logbook = Logbook(waterfall.pixel)
        self._lookout = Lookout(waterfall.pixel)
        self._on_seabed = Reported()
        self._in_water = Reported()
        self._lengths = lengths
        self._on_rows = on_rows
        self._lock = threading.Lock()
        self._finished = False

    @property
    def windows(self) -> int:
        """How many windows of the waterfall the networks have seen."""
        return self._search.windows

    @property
    def smallest_m(self) -> float | None:
        """The length in metres of the smallest target that the pings so far resolve, or None before any is drawn."""
        return self._search.smallest_m

    def delay(self, contact: Contact) -> float | None:
        """Seconds from a contact's end being abeam to the newest ping, or None if the pings have no times.

        Asked of a contact that `push` has just given, it is how late the contact comes, less the time spent computing.
        """
        return None if contact.passed_at is None else self.waterfall.placer.latest_time - contact.passed_at

    def push(self, ping: Ping) -> list[Contact]:
        """Adds the next ping.

        Args:
            ping: Its samples are copied, so their buffer may be reused.

        Returns:
            The contacts that it completes, which for most pings is none.

        Raises:
            InputError: The stream is finished, or an echo cannot be used. After a bad echo the stream can go on.
        """
        return self.extend([ping])

    def extend(self, pings: Iterable[Ping | PingBlock], *, read_ahead: bool = False) -> list[Contact]:
        """Adds many pings, with the same result as `push` for each.

        Args:
            pings: In the order of recording.
            read_ahead: Whether a second thread takes the pings and draws them while the network runs.

        Returns:
            The contacts that they complete.

        Raises:
            InputError: As for `push`.
        """
        with self._lock:
            if self._finished:
                raise InputError("this stream is finished: take a new one from Segmenter.stream")
            drawn = self.waterfall.extend(pings)
            return self._trace(prefetched(drawn, STRIPS_AHEAD) if read_ahead else drawn)

    def finish(self) -> list[Contact]:
        """Ends the line.

        Returns:
            The contacts of the last pings, which were waiting for more. A second call gives none.
        """
        with self._lock:
            if self._finished:
                return []
            self._finished = True
            contacts = self._trace(self.waterfall.finish())
            return contacts + self._describe(self._search.finish(), self._lookout.finish())

    def _trace(self, drawn: Iterable[Rows]) -> list[Contact]:
        contacts = []
        for rows in drawn:
            if self._on_rows:
                self._on_rows(rows)
            self._logbook.add(rows)
            windows_before = self.windows
            structures = self._lookout.push(rows.pixels.top, rows.water, rows.poses["altitude"])
            contacts += self._describe(self._search.push(rows), structures)
            if self.windows > windows_before:
                row = min(self._search.settled_row, self._lookout.settled_row)
                self.settled = float(self._logbook.poses(row, row + 1)["time"][0])
                for memory in (self._logbook, self._on_seabed, self._in_water):
                    memory.forget_before(row)
            if rows.is_newest:
                contacts += self._glance()
        return contacts

    def _glance(self) -> list[Contact]:
        """The contacts that have passed, of those that the line would give if it ended here."""
        blobs = copy.deepcopy(self._search).finish(cut_short=True)
        structures = copy.deepcopy(self._lookout).finish()
        return self._describe(
            [found for found in blobs if has_passed(found.blob, self._logbook)],
            [structure for structure in structures if has_passed(structure.blob, self._logbook)],
        )

    def _describe(self, blobs: list[Found], structures: list[Structure]) -> list[Contact]:
        """Those that are new and wanted, as contacts."""
        if self.waterfall.placer.prompt:
            blobs = [found for found in blobs if self._on_seabed.add(found.blob)]
            structures = [structure for structure in structures if self._in_water.add(structure.blob)]
        found = [self._logbook.contact(*each) for each in blobs] + list(map(self._logbook.structure, structures))
        contacts = list(filter(self._lengths.admit, found))
        self.unwanted += len(found) - len(contacts)
        if not self.counts.has_date:
            contacts = [replace(contact, time=None) for contact in contacts]
        return with_crs(contacts, self.counts.crs) if contacts and self.counts.crs else contacts
