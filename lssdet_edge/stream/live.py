"""A live sonar as a source. Threads receive, and the calling one finds the contacts."""

from __future__ import annotations

import functools
import math
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from lssdet_edge.errors import LssDetError
from lssdet_edge.sonar import pairing
from lssdet_edge.sonar.navigation import FRESH, Navigation
from lssdet_edge.sonar.pairing import Arrival
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.placing import GAP_SECONDS
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.stream import omniscan, receivers
from lssdet_edge.stream.alarms import NO_POSITION, OVERLOADED
from lssdet_edge.stream.health import RATE_SECONDS
from lssdet_edge.stream.journal import Journal
from lssdet_edge.stream.line import Line
from lssdet_edge.stream.outputs import Outputs, Received

QUEUE = 1024  # pings
POLL, HANG_UP = 0.1, 1.0  # seconds
Work = Callable[[threading.Event], None]  # runs until its event is set


@dataclass(frozen=True)
class Sonar:
    """A live sonar and its navigation, as the user describes them."""

    source: str  # omniscan://PORT,STARBOARD
    side: str | None  # of a single transducer
    reach: float  # m
    layback: float  # m
    navigation: str | None  # udp://HOST:PORT or a serial device
    baud: int
    sound_speed: float | None = None  # m/s, or None for the sonar's own setting


class Live:
    """Receives pings and fixes, keeps the pings in a journal beside the log, and gives their contacts to `outputs`."""

    def __init__(self, sonar: Sonar, segmenter: Segmenter, outputs: Outputs, log_path: Path | None):
        self._sonar = sonar
        self._segmenter = segmenter
        self._outputs = outputs
        self._health = outputs.health
        self._transducers = omniscan.transducers(sonar.source, sonar.side)
        self._navigation = Navigation(self._health)
        if outputs.view:
            outputs.view.navigation = self._navigation
        self._journal = Journal(log_path.with_name(f"{log_path.name}.pings"), sonar.source) if log_path else None
        self._pairer = pairing.Pairer(len(self._transducers))
        self._queue: queue.Queue[Received] = queue.Queue(QUEUE)
        self._intake = threading.Lock()  # held from the pairer, through the journal, to the queue
        self._threads: list[threading.Thread] = []
        self._hanging_up = threading.Event()
        self._failure: Exception | None = None  # of a receiving thread

    def run(self, stop: threading.Event, once: bool) -> None:
        """Runs until `stop` is set or, with `once`, until the pings end. The sonar is then told to stop pinging."""
        self._recover()  # first, or fixes would wait in the socket meanwhile, and then pass for fresh
        try:
            self._start_receiving()
            self._trace(stop, once)
        finally:
            self._hang_up()

    def _start_receiving(self) -> None:
        sonar = self._sonar
        if sonar.navigation:
            self._start(receivers.listener(sonar.navigation, sonar.baud, self._navigation, self._health))
            self._health.alarms.watch(NO_POSITION, functools.partial(self._lack_of_a_fix, time.monotonic()))
        else:
            self._health.alarms.sound(NO_POSITION, "the stream was started without --nav, so contacts get no position")
        settings = omniscan.Settings(sonar.reach, sonar.sound_speed)
        for side, address in self._transducers.items():
            self._start(omniscan.Link(side, address, settings, self._health, self._receive).run)

    def _lack_of_a_fix(self, listening_since: float) -> str | None:
        now = time.monotonic()
        if math.isfinite(self._navigation.now().lon) or now - listening_since < FRESH:
            return None
        age = now - self._health.fix_at
        when = f"for {age:.0f} s" if math.isfinite(age) else "yet"
        return f"no fix from {self._sonar.navigation} {when}, so contacts get no position"

    def _start(self, work: Work) -> None:
        def guarded() -> None:
            try:
                work(self._hanging_up)
            except Exception as error:  # a thread that died in silence would look like a quiet sea
                self._failure = error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _hang_up(self) -> None:
        self._hanging_up.set()
        while self._threads:
            self._threads.pop().join(HANG_UP)
        self._health.alarms.stand_down()

    def _trace(self, stop: threading.Event, once: bool) -> None:
        line: Line | None = None
        heard_at = time.monotonic()
        draining = False
        self._health.state = "waiting for pings"
        while True:
            if stop.is_set() and not draining:
                self._hang_up()
                self._pass_on(patience=0)
                draining = True
            if self._failure:
                raise self._failure
            arrival = self._next(timeout=0 if draining else POLL)
            if arrival:
                line = line or Line(self._outputs, self._segmenter, self._sonar.source, live=True, paced=True)
                self._feed(line, arrival)
                heard_at = time.monotonic()
                continue
            silence = time.monotonic() - heard_at
            if line and (draining or silence > GAP_SECONDS):
                self._end(line)
                line = None
                if once:
                    return
            if draining:
                return
            if once and silence > 3 * GAP_SECONDS:
                raise LssDetError(f"{self._sonar.source}: sent no ping")

    def _next(self, timeout: float) -> Received | None:
        """The next whole ping or, failing that, a side that has waited in vain for the other."""
        try:
            return self._queue.get(timeout=timeout)
        except queue.Empty:
            self._pass_on(pairing.PATIENCE)
        return None if self._queue.empty() else self._queue.get()

    def _feed(self, line: Line, arrival: Received) -> None:
        self._health.state = "running"
        self._health.backlog = self._queue.qsize()
        closed_a_window = line.push(arrival)
        if closed_a_window and self._journal:
            self._journal.settle(line.stream.settled)

    def _end(self, line: Line) -> None:
        """The pings have stopped, so the last contacts need not wait for more."""
        line.finish()
        self._health.state = "waiting for pings"
        with self._intake:
            if self._journal and self._queue.empty():
                self._journal.clear()

    def _recover(self) -> None:
        """Searches the pings that a killed run left in the journal."""
        if not self._journal:
            return
        left = self._journal.left_over()
        self._outputs.log.begin(left.source)
        line = Line(self._outputs, self._segmenter, left.source, live=True, paced=False, since=left.settled)
        for ping in left.pings:
            line.push(self._outputs.receive(ping, f"{left.source}, saved by the last run", time.monotonic()))
        line.finish(provisional=f"recovered {line.stream.counts.used} pings")
        self._outputs.log.begin("")  # what is received from now on has never been searched
        self._journal.clear()

    def _receive(self, side: Ping) -> None:
        pose = self._navigation.now()
        placed = replace(side, lon=pose.lon, lat=pose.lat, heading=pose.heading, layback=self._sonar.layback)
        with self._intake:
            for arrival in self._pairer.add(placed):
                self._enqueue(arrival)

    def _pass_on(self, patience: float) -> None:
        with self._intake:
            for arrival in self._pairer.ready(patience):
                self._enqueue(arrival)

    def _enqueue(self, arrival: Arrival) -> None:
        received = self._outputs.receive(arrival.ping, self._sonar.source, arrival.at)
        if self._queue.full():
            self._health.count("dropped_pings")
            advice = "pings are being dropped; shorten --range, slow down, or use a faster model"
            self._health.alarms.sound(OVERLOADED, advice, seconds=RATE_SECONDS)
            return
        try:
            if self._journal:
                self._journal.append(arrival.ping)
        except LssDetError as error:  # which as an OSError would pass for a lost link
            self._failure = error
        self._queue.put(received)
