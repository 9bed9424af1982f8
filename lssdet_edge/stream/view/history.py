"""What the live view shows, in an SQLite file beside the log, so that it outlasts a restart and takes no memory.

The log is the record. This adds the pictures, and can always be thrown away.
"""

from __future__ import annotations

import itertools
import json
import logging
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lssdet_edge.errors import InputError, OutputError
from lssdet_edge.stream.alarms import NO_HISTORY, Alarms
from lssdet_edge.stream.earlier import Feature
from lssdet_edge.stream.log import ContactLog

log = logging.getLogger(__name__)

Facts = dict[str, Any]

FORMAT = 1
PICTURE_BYTES = 256 * 2**20  # of pings and scenes, beyond which the oldest go. Those of contacts all stay.
PAGE = 1000  # contacts or files in one answer
PINGS, SCENE = "pings", "scene"  # the kinds of picture
# A page asks for what has a higher serial than it has seen. A contact that is drawn again gets a new one.
SCHEMA = f"""
    BEGIN;
    CREATE TABLE contacts (serial INTEGER PRIMARY KEY AUTOINCREMENT, line INTEGER UNIQUE, contact, mark, jpeg BLOB);
    CREATE TABLE files (serial INTEGER PRIMARY KEY, facts);
    CREATE TABLE pictures (serial INTEGER PRIMARY KEY, kind, number, facts, jpeg BLOB, UNIQUE (kind, number));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
ADD_CONTACT = "INSERT OR REPLACE INTO contacts (line, contact, mark, jpeg) VALUES (?, ?, ?, ?)"


class Shown(NamedTuple):
    """A line of the log, with where it is marked in the waterfall or its scene, and its picture."""

    line: int
    contact: Feature
    mark: Facts | None = None
    jpeg: bytes | None = None


class Picture(NamedTuple):
    """A block of pings or a scene."""

    facts: Facts
    jpeg: bytes


class History:
    """Any thread may use it. A write that fails raises an alarm, and the stream goes on.

    With no log file, it is a temporary file that the system removes.
    """

    def __init__(self, contacts: ContactLog, alarms: Alarms):
        self._path = contacts.path and contacts.path.with_name(f"{contacts.path.name}.view")
        self._alarms = alarms
        self._lock = threading.Lock()
        try:
            if contacts.is_new or not self._reopen(contacts):
                self._start_afresh(contacts)
        except (sqlite3.Error, OSError) as error:
            raise OutputError(f"{self._path}: cannot be written: {error}") from error

    def add_contacts(self, contacts: Sequence[Shown]) -> None:
        """One that it has already keeps the log's facts, and takes the new mark and picture."""
        with self._writing():
            self._insert(contacts)

    def add_file(self, facts: Facts, jpeg: bytes | None = None, contacts: Sequence[Shown] = ()) -> None:
        """Notes how reading a file came out. A scene comes with its picture and its ships."""
        with self._writing():
            serial = self._database.execute("INSERT INTO files (facts) VALUES (?)", [json.dumps(facts)]).lastrowid
            assert serial is not None
            if jpeg:
                self._keep(SCENE, serial, Picture({}, jpeg))
            self._insert([each._replace(mark=(each.mark or {}) | {"file": serial}) for each in contacts])

    def keep_pings(self, block: int, picture: Picture) -> None:
        """Adds a block of the waterfall, or replaces it."""
        with self._writing():
            self._keep(PINGS, block, picture)

    def picture(self, kind: str, number: int) -> Picture | None:
        """A block of pings or a file's scene, if it is still kept."""
        rows = self._query("SELECT facts, jpeg FROM pictures WHERE kind = ? AND number = ?", kind, number)
        return Picture(json.loads(rows[0][0]), rows[0][1]) if rows else None

    def contact_picture(self, line: int) -> bytes | None:
        """The JPEG of a line of the log, if it has one."""
        rows = self._query("SELECT jpeg FROM contacts WHERE line = ?", line)
        return rows[0][0] if rows else None

    def blocks(self) -> range:
        """The numbers of the blocks of pings that it has."""
        ends = "SELECT (SELECT min(number) FROM pictures WHERE kind = ?1), max(number) FROM pictures WHERE kind = ?1"
        ((first, last),) = self._query(ends, PINGS)
        return range(0) if first is None else range(first, last + 1)

    def serials(self) -> dict[str, int]:
        """The highest of the contacts and of the files."""
        ((contacts, files),) = self._query("SELECT (SELECT max(serial) FROM contacts), (SELECT max(serial) FROM files)")
        return {"contacts": contacts or 0, "files": files or 0}

    def contacts_after(self, serial: int) -> list[Facts]:
        """The next `PAGE` of them."""
        columns = "serial, line, contact, mark, length(jpeg)"
        rows = self._query(f"SELECT {columns} FROM contacts WHERE serial > ? ORDER BY serial LIMIT {PAGE}", serial)
        return [
            json.loads(contact) | {"serial": serial, "line": line, "mark": json.loads(mark), "hasPicture": bool(size)}
            for serial, line, contact, mark, size in rows
        ]

    def files_after(self, serial: int) -> list[Facts]:
        """The next `PAGE` of them."""
        rows = self._query(f"SELECT serial, facts FROM files WHERE serial > ? ORDER BY serial LIMIT {PAGE}", serial)
        return [json.loads(facts) | {"serial": serial} for serial, facts in rows]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _reopen(self, contacts: ContactLog) -> bool:
        """False if there is no file, or it is damaged or belongs to another log."""
        if not self._path or not self._path.exists():
            return False
        try:
            self._connect()
            if self._query("PRAGMA user_version")[0][0] > FORMAT:
                self._database.close()
                raise InputError(f"{self._path}: has a format that needs a newer lssdet-edge")
            if self._catch_up(contacts):
                return True
            reason = "it belongs to another log"
        except sqlite3.DatabaseError as error:
            reason = str(error)
        log.warning("%s: the view's pictures start afresh, as the file cannot be used: %s", self._path, reason)
        self._database.close()
        return False

    def _start_afresh(self, contacts: ContactLog) -> None:
        if self._path:
            for name in (f"{self._path}-wal", self._path):
                Path(name).unlink(missing_ok=True)
        self._connect()
        self._database.executescript(SCHEMA)
        self._catch_up(contacts)

    def _connect(self) -> None:
        self._database = sqlite3.connect(self._path or "", check_same_thread=False)
        # The log's lock keeps other streams out. A power cut may lose the last writes, and cannot damage the file.
        self._database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
        )

    def _catch_up(self, contacts: ContactLog) -> bool:
        """Takes the lines that were logged with no view, or just before a kill. False if its last is not the log's."""
        ((self._picture_bytes,),) = self._query("SELECT total(length(jpeg)) FROM pictures")
        lines = enumerate(contacts.contacts(), 1)
        for last, stored in self._query("SELECT line, contact FROM contacts ORDER BY line DESC LIMIT 1"):
            _, logged = next(itertools.islice(lines, last - 1, None), (last, {}))
            if not json.loads(stored).items() <= logged.items():  # the log's line also has its format
                return False
        with self._database:
            self._database.executemany(ADD_CONTACT, ((line, json.dumps(each), "null", None) for line, each in lines))
        return True

    def _insert(self, contacts: Sequence[Shown]) -> None:
        for line, contact, mark, jpeg in contacts:
            logged = self._database.execute("SELECT contact FROM contacts WHERE line = ?", [line]).fetchone()
            text = logged[0] if logged else json.dumps(contact)
            self._database.execute(ADD_CONTACT, (line, text, json.dumps(mark), jpeg))

    def _keep(self, kind: str, number: int, picture: Picture) -> None:
        self._forget("kind = ? AND number = ?", kind, number)
        while self._picture_bytes and self._picture_bytes + len(picture.jpeg) > PICTURE_BYTES:
            self._forget("serial = (SELECT min(serial) FROM pictures)")
        values = (kind, number, json.dumps(picture.facts), picture.jpeg)
        self._database.execute("INSERT INTO pictures (kind, number, facts, jpeg) VALUES (?, ?, ?, ?)", values)
        self._picture_bytes += len(picture.jpeg)

    def _forget(self, condition: str, *values: object) -> None:
        query = f"SELECT total(length(jpeg)) FROM pictures WHERE {condition}"
        self._picture_bytes -= self._database.execute(query, values).fetchone()[0]
        self._database.execute(f"DELETE FROM pictures WHERE {condition}", values)

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            picture_bytes = self._picture_bytes
            try:
                with self._database:
                    yield
            except sqlite3.Error as error:
                self._picture_bytes = picture_bytes
                detail = f"{self._path or 'its temporary file'}: {error}; the view lacks some of what the log has"
                self._alarms.sound(NO_HISTORY, detail)
