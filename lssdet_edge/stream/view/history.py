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
from contextlib import contextmanager, suppress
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
ADD_CONTACT = """
    INSERT OR REPLACE INTO contacts (line, contact, mark, jpeg)
    VALUES (?, coalesce((SELECT contact FROM contacts WHERE line = ?), ?), ?, ?)
"""


class Shown(NamedTuple):
    """A line of the log, with its mark in the waterfall or its scene, and its picture."""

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

    Attributes:
        blocks: The numbers of the blocks of pings that it has.
        serials: The highest of the "contacts" and of the "files".
    """

    def __init__(self, contacts: ContactLog, alarms: Alarms):
        self._path = contacts.path and contacts.path.with_name(f"{contacts.path.name}.view")
        self._alarms = alarms
        self._lock = threading.Lock()
        try:
            if contacts.is_new or not self._reopen(contacts):
                self._start_afresh(contacts)
            self._take_stock()
        except (sqlite3.Error, OSError) as error:
            raise OutputError(f"{self._path}: cannot be written: {error}") from error

    def add_contacts(self, contacts: Sequence[Shown]) -> None:
        """One that it has already keeps the log's facts, and takes the new mark and picture."""
        with self._writing():
            self._insert(contacts)

    def add_file(self, facts: Facts, ships: Sequence[Shown] = ()) -> int:
        """Notes how reading a file came out, and gives its serial, or 0 if it could not be written."""
        serial = 0
        with self._writing():
            serial = self._database.execute("INSERT INTO files (facts) VALUES (?)", [json.dumps(facts)]).lastrowid or 0
            self._insert([each._replace(mark=(each.mark or {}) | {"file": serial}) for each in ships])
            self.serials["files"] = serial
        return serial

    def add_pictures(self, file: int, facts: Facts, scene: bytes, ships: dict[int, bytes]) -> None:
        """Gives a file new facts and a JPEG of its scene, and some lines of the log theirs."""
        with self._writing():
            self._database.execute("UPDATE files SET facts = ? WHERE serial = ?", [json.dumps(facts), file])
            self._keep(SCENE, file, Picture({}, scene))
            pairs = [(jpeg, line) for line, jpeg in ships.items()]
            self._database.executemany("UPDATE contacts SET jpeg = ? WHERE line = ?", pairs)

    def file(self, serial: int) -> Facts | None:
        """A file's facts."""
        rows = self._query("SELECT facts FROM files WHERE serial = ?", serial)
        return json.loads(rows[0][0]) if rows else None

    def keep_pings(self, block: int, picture: Picture) -> None:
        """Adds a block of the waterfall, or replaces it."""
        with self._writing():
            self._keep(PINGS, block, picture)
            self.blocks = self._kept_blocks()

    def picture(self, kind: str, number: int) -> Picture | None:
        """A block of pings or a file's scene, if it is still kept."""
        rows = self._query("SELECT facts, jpeg FROM pictures WHERE kind = ? AND number = ?", kind, number)
        return Picture(json.loads(rows[0][0]), rows[0][1]) if rows else None

    def contact_picture(self, line: int) -> bytes | None:
        """The JPEG of a line of the log, if it has one."""
        rows = self._query("SELECT jpeg FROM contacts WHERE line = ?", line)
        return rows[0][0] if rows else None

    def commit(self) -> None:
        """Puts what was added on the disk. Pages see it before that."""
        with self._writing():
            self._database.commit()

    def contacts_after(self, serial: int) -> list[Facts]:
        """The next `PAGE` of them."""
        query = f"SELECT serial, line, contact, mark FROM contacts WHERE serial > ? ORDER BY serial LIMIT {PAGE}"
        return [
            json.loads(contact) | {"serial": serial, "line": line, "mark": json.loads(mark)}
            for serial, line, contact, mark in self._query(query, serial)
        ]

    def files_after(self, serial: int) -> list[Facts]:
        """The next `PAGE` of them, less what only the server needs."""
        rows = self._query(f"SELECT serial, facts FROM files WHERE serial > ? ORDER BY serial LIMIT {PAGE}", serial)
        return [json.loads(facts) | {"serial": serial, "undrawn": None} for serial, facts in rows]

    def close(self) -> None:
        self.commit()
        with self._lock:
            self._database.close()

    def _reopen(self, contacts: ContactLog) -> bool:
        """False if there is no file, or it is damaged or belongs to another log."""
        if not self._path or not self._path.exists():
            return False
        try:
            self._connect()
            ((version,),) = self._query("PRAGMA user_version")
            if version > FORMAT:
                self._database.close()
                raise InputError(f"{self._path}: has a format that needs a newer lssdet-edge")
            if version and self._catch_up(contacts):
                return True
            reason = "it is not this log's"
        except sqlite3.OperationalError:  # as when it is locked or the disk is full, which is no reason to lose it
            raise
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
        """Takes the lines that it lacks, as from a run with no view. False if its last is not the log's."""
        (count,) = self._database.execute("SELECT count(*) FROM contacts").fetchone()
        for last, stored in self._query("SELECT line, contact FROM contacts ORDER BY line DESC LIMIT 1"):
            logged = next(itertools.islice(contacts.contacts(), last - 1, None), {})
            if not json.loads(stored).items() <= logged.items():  # the log's line also has its format
                return False
        if count < contacts.count:
            rows = ((line, json.dumps(each)) for line, each in enumerate(contacts.contacts(), 1))
            self._database.executemany(
                "INSERT OR IGNORE INTO contacts (line, contact, mark) VALUES (?, ?, 'null')", rows
            )
            self._database.commit()
        return True

    def _take_stock(self) -> None:
        def highest_serial(table: str) -> int:
            return int(self._database.execute(f"SELECT max(serial) FROM {table}").fetchone()[0] or 0)

        self.serials = {table: highest_serial(table) for table in ("contacts", "files")}
        self.blocks = self._kept_blocks()
        (self._picture_bytes,) = self._database.execute("SELECT total(length(jpeg)) FROM pictures").fetchone()

    def _kept_blocks(self) -> range:
        ends = "SELECT (SELECT min(number) FROM pictures WHERE kind = ?), max(number) FROM pictures WHERE kind = ?"
        first, last = self._database.execute(ends, [PINGS, PINGS]).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def _insert(self, contacts: Sequence[Shown]) -> None:
        for line, contact, mark, jpeg in contacts:
            added = self._database.execute(ADD_CONTACT, (line, line, json.dumps(contact), json.dumps(mark), jpeg))
            self.serials["contacts"] = added.lastrowid or 0

    def _keep(self, kind: str, number: int, picture: Picture) -> None:
        self._forget("kind = ? AND number = ?", kind, number)
        # The newest block of pings always stays, as the next run numbers its rows on from it.
        oldest = "serial = (SELECT serial FROM pictures WHERE kind != ? OR number != ? ORDER BY serial LIMIT 1)"
        while self._picture_bytes + len(picture.jpeg) > PICTURE_BYTES:
            if not self._forget(oldest, PINGS, self.blocks.stop - 1):
                break
        values = (kind, number, json.dumps(picture.facts), picture.jpeg)
        self._database.execute("INSERT INTO pictures (kind, number, facts, jpeg) VALUES (?, ?, ?, ?)", values)
        self._picture_bytes += len(picture.jpeg)

    def _forget(self, condition: str, *values: object) -> bool:
        """Removes the picture that meets it, and says whether there was one."""
        query = f"SELECT serial, length(jpeg) FROM pictures WHERE {condition}"
        found = self._database.execute(query, values).fetchone()
        if found:
            serial, size = found
            self._database.execute("DELETE FROM pictures WHERE serial = ?", [serial])
            self._picture_bytes -= size
        return bool(found)

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                with suppress(sqlite3.Error):  # a damaged file cannot be read either
                    self._database.rollback()
                    self._take_stock()
                detail = f"{self._path or 'its temporary file'}: {error}; the view lacks some of what the log has"
                self._alarms.sound(NO_HISTORY, detail)
