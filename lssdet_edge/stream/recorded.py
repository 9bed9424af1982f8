"""Files as a source: a watched folder, or one file that may still be growing."""

from __future__ import annotations

import functools
import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lssdet_edge.errors import BackendError, InputError, ModelError, OutputError
from lssdet_edge.files import stamp
from lssdet_edge.jobs.resume import key_parts, source_key
from lssdet_edge.jobs.side_by_side import is_small_image, side_by_side
from lssdet_edge.sar.detections import PICTURES, Detections
from lssdet_edge.sar.detector import Detector
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.readers.base import NoPingsError, Request
from lssdet_edge.sonar.readers.formats import is_recording, read_pings
from lssdet_edge.sonar.readers.xtf_packets import HEADER_UNIT
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.stream.alarms import BAD_FILE
from lssdet_edge.stream.earlier import seconds_of
from lssdet_edge.stream.line import Line
from lssdet_edge.stream.outputs import Outputs
from lssdet_edge.stream.watch import Folder, GrowingFile

log = logging.getLogger(__name__)

POLL = 0.25
DRAIN = 5.0  # seconds that a line has to reach its end, once the stream is told to stop
LONGEST_PAUSE = 5.0  # seconds, in a replay
PICTURED = 4  # the last scenes of a backlog, whose pictures the view gets before anybody asks for them
ALARM_SECONDS = 60.0  # for a file that cannot be read


@dataclass(frozen=True)
class Reading:
    """`settings` is text that changes with whatever changes the contacts, so that files are then read again."""

    once: bool
    replay: bool
    settle: float | None
    unit: str | None
    crs: str | None
    frequency: float | None
    layback: float | None
    settings: str


class Recorded:
    """The models are loaded when a file first needs them."""

    def __init__(
        self,
        reading: Reading,
        detector: Callable[[], Detector],
        segmenter: Callable[[], Segmenter],
        outputs: Outputs,
        stop: threading.Event,
    ):
        self._reading = reading
        self._detector = detector
        self._segmenter = segmenter
        self._outputs = outputs
        self._health = outputs.health
        self._stop = stop
        self._told_of_settings = False

    def folder(self, path: Path) -> None:
        """A file that cannot be read is counted, and tried again only when it changes."""
        settle = 2.0 if self._reading.settle is None else self._reading.settle
        name_of = functools.partial(_name, path)
        failed: set[tuple[Path, str]] = set()  # through no fault of their own, so the next run tries them again
        watched = Folder(path, settle, lambda file, mark: (file, mark) in failed or self._is_done(name_of(file), mark))
        deadline = time.monotonic() + 2 * settle + 1
        while not self._stop.is_set():
            started = time.monotonic()
            ready, waiting = watched.look()
            pause = max(POLL, 10 * (time.monotonic() - started))  # a large folder is looked at less often
            files = [file for file, _ in ready]
            threads = self._detector().threads if sum(map(is_small_image, files)) > 1 else 1
            search_file = functools.partial(self._search, in_a_hurry=set(files[:-PICTURED]))
            with closing(side_by_side(search_file, files, threads)) as searches:
                for position, ((file, mark), search) in enumerate(zip(ready, searches, strict=True)):
                    self._health.backlog = len(ready) + len(waiting) - position - 1
                    if self._stop.is_set():
                        return
                    if not self._try(file, name_of(file), mark, search):
                        failed.add((file, mark))
            self._health.state = "watching"
            self._health.backlog = len(waiting)
            if self._reading.once and (not waiting or started > deadline):
                for file in waiting:
                    log.warning("%s: is still being written, and is left for the next run", file)
                return
            self._stop.wait(POLL if self._reading.once else pause)

    def _try(self, file: Path, name: str, mark: str, search: Callable[[], Detections]) -> bool:
        """False if it failed through no fault of its own."""
        try:
            if stamp(file) == mark:
                self._read(file, name, mark, 0, search)
        except (OutputError, BackendError, ModelError):
            raise
        except Exception as error:  # whatever one file does, it must not stop every run that follows
            self._skip(file, name, str(error) if isinstance(error, InputError) else repr(error))
            if not isinstance(error, InputError):
                return False
            self._outputs.log.mark_done(name, self._key(mark))
        return True

    def _skip(self, file: Path, name: str, error: str) -> None:
        problem = error.removeprefix(f"{file}: ")
        log.warning("skipped %s: %s", file, problem)
        self._health.count("bad_files")
        self._health.alarms.sound(BAD_FILE, f"{name}: {problem}", seconds=ALARM_SECONDS)
        if self._outputs.view:
            self._outputs.view.add_failure(name, problem)

    def file(self, path: Path) -> None:
        """A recording is followed as it grows. One that grows after a pause that passed for its end is read again."""
        settle = 10.0 if self._reading.settle is None else self._reading.settle
        patience = 0 if self._reading.once or self._reading.replay else settle
        while True:
            mark = stamp(path)
            if not self._is_done(path.name, mark):
                try:
                    self._read(path, path.name, mark, patience, functools.partial(self._search, path))
                except InputError as error:
                    # A logger may write its header long before the first ping.
                    if not patience or not _may_become_a_line(path, error):
                        raise
                    self._health.warn(str(path), "has no ping yet")
                    self._outputs.log.mark_done(path.name, self._key(mark))
            self._health.state = "watching"
            if self._reading.once or self._stop.wait(POLL):
                return

    def _key(self, mark: str) -> str:
        return source_key(self._reading.settings, mark)

    def _is_done(self, name: str, mark: str) -> bool:
        return self._outputs.log.done_key(name) == self._key(mark)

    def _search(self, path: Path, in_a_hurry: Collection[Path] = ()) -> Detections:
        pictures = PICTURES if self._outputs.view and path not in in_a_hurry else ()
        return self._detector()(path, self._reading.unit, pictures=pictures)

    def _read(self, path: Path, name: str, mark: str, patience: float, search: Callable[[], Detections]) -> None:
        self._health.state = "running"
        self._begin(name, mark)
        if not is_recording(path):
            started = time.monotonic()
            self._outputs.ships(search(), name, mark)
            self._health.took(started)
        else:
            mark_at_end = self._line(path, name, patience)
            if mark_at_end is None:
                return
            mark = mark_at_end
        self._health.count("files")
        self._outputs.log.mark_done(name, self._key(mark))

    def _begin(self, name: str, mark: str) -> None:
        """Tells the log that a file is about to be read, and the user what comes of reading it again."""
        key = self._outputs.log.done_key(name)
        settings, last_mark = key_parts(key) if key else (self._reading.settings, mark)
        if self._outputs.log.begin(name, has_changed=last_mark != mark):
            log.warning("%s: has changed and has no time, so its targets may be logged again as new ones", name)
        if settings != self._reading.settings and not self._told_of_settings:
            self._told_of_settings = True
            log.warning(
                "the model or the options have changed, so the files that were done are searched again, and only "
                "targets that the log lacks are added; for a list of this run's alone, name a new log"
            )

    def _line(self, path: Path, name: str, patience: float) -> str | None:
        """The file's stamp, if it was read to its end. Reading always from its start gives the same ids."""
        give_up = math.inf  # the time at which a stream that was told to stop leaves the line
        skipped = 0
        line = Line(self._outputs, self._segmenter(), name, live=False, paced=self._reading.replay or patience > 0)
        counts = line.stream.counts
        opened: dict[Path, GrowingFile] = {}

        def follow(file: Path) -> GrowingFile:
            opened[file] = GrowingFile(file, patience, self._stop)
            return opened[file]

        reading = self._reading
        pings = read_pings(path, counts, Request(reading.crs, reading.frequency, reading.layback, follow))
        for ping in self._paced(pings, name) if self._reading.replay else pings:
            if self._stop.is_set():
                give_up = min(give_up, time.monotonic() + (0 if self._reading.replay else DRAIN))
                if time.monotonic() >= give_up:
                    return None
            self._health.count("bad_packets", counts.skipped - skipped)
            skipped = counts.skipped
            line.push(self._outputs.receive(ping, name, time.monotonic()))
        self._health.count("bad_packets", counts.skipped - skipped)
        ended = time.monotonic()
        line.finish(provisional=f"after {counts.used} pings")
        self._health.took(ended)
        if self._outputs.view:
            self._outputs.view.add_recording(name, counts.summary(), line.contacts)
        mark = stamp(path)
        return mark if all(file.stat().st_size == read.size for file, read in opened.items()) else ""

    def _paced(self, pings: Iterator[Ping], name: str) -> Iterator[Ping]:
        """At the recorded pace, from the last contact that the log has of this file."""
        logged = (each["properties"] for each in self._outputs.log.latest)
        times = [each["time"] for each in logged if each.get("source") == name and each["time"]]
        resume = seconds_of(max(times)) if times else -math.inf
        due = time.monotonic()
        last = math.nan
        for ping in pings:
            if ping.time < resume:
                due = time.monotonic()
            elif math.isnan(ping.time):
                due += 0.1
            elif ping.time > last:
                due += min(ping.time - last, LONGEST_PAUSE)
            last = ping.time if math.isfinite(ping.time) else last
            self._stop.wait(max(due - time.monotonic(), 0))
            yield ping


def _name(folder: Path, file: Path) -> str:
    return folder.resolve().name if file == folder else file.relative_to(folder).as_posix()


def _may_become_a_line(path: Path, error: InputError) -> bool:
    return is_recording(path) and (isinstance(error, NoPingsError) or path.stat().st_size < HEADER_UNIT)
