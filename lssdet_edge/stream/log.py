"""The contact log: one GeoJSON Feature a line, each there once, whatever stops the program."""

from __future__ import annotations

import hashlib
import json
import math
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lssdet_edge.errors import InputError, OutputError
from lssdet_edge.jobs import resume
from lssdet_edge.outputs.writers import Record, feature
from lssdet_edge.stream.earlier import Earlier, Feature, Logged, place_of, source_of
from lssdet_edge.stream.json_lines import JsonLines, as_line

LATEST = 1000  # features that are kept for the plotter and a replay
ID_DIGITS = 20


class Entry(NamedTuple):
    """A contact, and the line of the log that has its target."""

    line: int
    contact: Feature
    is_new: bool


class ContactLog:
    """The contacts so far. A second file beside the log lists the sources that are done.

    With no path, the lines go to standard output and nothing is remembered between runs.
    """

    def __init__(self, path: Path | None):
        self.count = 0
        self.latest: deque[Feature] = deque(maxlen=LATEST)
        self.is_new = not (path and path.exists())
        self.path: Path | None = None  # unless it is a pipe or a device, which has no past
        self._lines: dict[str, int] = {}  # by id
        self._by_source: dict[str, list[Logged]] = defaultdict(list)
        self._earlier = Earlier()  # of the source that is being read
        self._done: dict[str, str] = {}  # each source's key
        self._contacts_file: JsonLines | None = None
        self._done_file: JsonLines | None = None
        if path:
            try:
                self._open(path)
            except BaseException:
                self.close()
                raise

    def _open(self, path: Path) -> None:
        done_path = resume.done_path(path)
        if self.is_new:  # first, so that a kill cannot leave an old list beside a new log
            done_path.unlink(missing_ok=True)
        self._contacts_file = JsonLines(path)
        try:
            for each in self._contacts_file.read():
                self._remember(each, replayable=True)
            if path.is_file():
                self.path = path
                self._done_file = JsonLines(done_path)
                self._done = {each["source"]: each["key"] for each in self._done_file.read()}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is not a contact log, as a line lacks {error}") from error

    def begin(self, source: str, has_changed: bool = False) -> int:
        """The contacts that follow are of one reading of this source. Targets of earlier ones are not logged again.

        A file that `has_changed` may be another under the same name, so only a time then tells that a target is the
        same, unless the end of the data forced it out. Gives the number of its contacts for which nothing tells.
        """
        logged = self._by_source.get(source, [])
        known = [each for each in logged if not has_changed or each.is_provisional or math.isfinite(each.place.seconds)]
        self._earlier = Earlier(known)
        return len(logged) - len(known)

    def add(self, records: Sequence[Record], provisional: str | None = None, replayable: bool = True) -> list[Entry]:
        """Writes those that it does not have yet, and gives the entry of each.

        `provisional` marks contacts that the end of the data forced out, and says which end. If the data goes on after
        all, they are found again a little changed. Contacts that are not `replayable` cannot come a second time.
        """
        contacts = [_as_contact(record, provisional) for record in records]
        for contact in contacts:
            if contact["id"] in self._lines:
                self._earlier.claim(self._lines[contact["id"]])
        entries = []
        fresh = []
        for contact in contacts:
            line = self._lines.get(contact["id"]) or self._earlier.line_of(contact)
            if line is None:
                fresh.append(contact)
            entries.append(Entry(line or self.count + len(fresh), contact, is_new=line is None))
        if fresh:
            self._write(fresh)
        for contact in fresh:
            self._remember(contact, replayable)
        return entries

    def contacts(self) -> Iterator[Feature]:
        """All that the file has, read again from its start."""
        return self._contacts_file.read() if self._contacts_file else iter(())

    def done_key(self, source: str) -> str | None:
        """The key that a source had when it was last read to its end. It changes with its content and the settings."""
        return self._done.get(source)

    def mark_done(self, source: str, key: str) -> None:
        """Notes that the log has every contact of the source."""
        self._done[source] = key
        if self._done_file:
            self._done_file.append([{"source": source, "key": key}])

    def close(self) -> None:
        for file in (self._contacts_file, self._done_file):
            if file:
                file.close()

    def _write(self, features: list[Feature]) -> None:
        if self._contacts_file:
            self._contacts_file.append(features)
            return
        try:
            sys.stdout.writelines(map(as_line, features))
            sys.stdout.flush()
        except OSError as error:
            raise OutputError(f"standard output cannot be written: {error.strerror}") from error

    def _remember(self, new: Feature, replayable: bool) -> None:
        self.count += 1
        self.latest.append(new)
        if replayable:
            self._lines[new["id"]] = self.count
            self._by_source[source_of(new)].append(Logged(self.count, place_of(new), "provisional" in new))


def _as_contact(record: Record, provisional: str | None) -> Feature:
    identity = hashlib.sha256(json.dumps(record).encode()).hexdigest()[:ID_DIGITS]
    return {"id": identity} | feature(record) | ({"provisional": provisional} if provisional else {})
