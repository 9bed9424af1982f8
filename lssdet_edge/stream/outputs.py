"""Where a stream's contacts go: the log first, and then the plotter and the live view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lssdet_edge.outputs.writers import Record
from lssdet_edge.sar.detections import Detections
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.stream.health import Health
from lssdet_edge.stream.log import ContactLog, Entry
from lssdet_edge.stream.plotter import Plotter

if TYPE_CHECKING:
    from lssdet_edge.stream.view.view import View


class Received(NamedTuple):
    """A ping, the monotonic time at which it came, and its row in the view's waterfall, or 0 with no view."""

    ping: Ping
    at: float
    row: int


class Outputs:
    """Takes the results of any source, and passes on the contacts that the log does not have yet."""

    def __init__(self, log: ContactLog, health: Health, plotter: Plotter | None, view: View | None):
        self.log = log
        self.health = health
        self.view = view
        self._plotter = plotter
        health.logged = log.count
        if plotter:
            plotter.add(list(log.latest), log.count, send=False)

    def receive(self, ping: Ping, source: str, at: float) -> Received:
        """Shows a ping at once, however long the detector will take to come to it. Any thread may call this."""
        return Received(ping, at, self.view.waterfall.add(ping, source) if self.view else 0)

    def ships(self, found: Detections, source: str, stamp: str) -> None:
        """Takes the ships of a scene, whose file has that `files.stamp`."""
        entries = self.add(list(found.records(source)))
        if self.view:
            self.view.add_scene(source, stamp, found, entries)

    def add(self, records: Sequence[Record], provisional: str | None = None, replayable: bool = True) -> list[Entry]:
        """As `ContactLog.add`, and tells the plotter of the new ones."""
        entries = self.log.add(records, provisional, replayable)
        fresh = [entry.contact for entry in entries if entry.is_new]
        self.health.logged = self.log.count
        self.health.count("contacts", len(fresh))
        self.health.count("already_logged", len(entries) - len(fresh))
        if self._plotter:
            self._plotter.add(fresh, self.log.count)
        return entries
