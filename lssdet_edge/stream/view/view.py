"""The live view as the stream sees it, and the answers that its page gets."""

from __future__ import annotations

import base64
import json
import math
import re
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, timezone

from lssdet_edge.outputs.page import assemble
from lssdet_edge.sar.detections import Detections
from lssdet_edge.sonar.contacts import Contact
from lssdet_edge.sonar.navigation import Navigation
from lssdet_edge.stream.health import Health, main_figures
from lssdet_edge.stream.log import ContactLog, Entry
from lssdet_edge.stream.view.echoes import SIDE
from lssdet_edge.stream.view.history import SCENE, Facts, History
from lssdet_edge.stream.view.marks import shown
from lssdet_edge.stream.view.scenes import Scenes
from lssdet_edge.stream.view.server import Answer, Server
from lssdet_edge.stream.view.waterfall import BLOCK, ROW_HEIGHT, Fix, Waterfall, known

PATH = re.compile(r"/([a-z-]*)(?:/(\d{1,15}))?")
SCRIPTS = ("feed.js", "waterfall.js", "scenes.js", "contacts.js", "live.js")


class View:
    """Serves the page at `where`, which is `[HOST:]PORT`, until it is closed.

    Attributes:
        url: The page's address.
        waterfall: Takes the pings.
        navigation: A live sonar's, which knows where the vessel is even while no pings come.
    """

    def __init__(self, where: str, contacts: ContactLog, health: Health):
        self.navigation: Navigation | None = None
        self._health = health
        self._committing = threading.Lock()
        self._has_new_marks = False
        self._run = secrets.token_hex(8)
        with ExitStack() as stack:
            self._server = stack.enter_context(closing(Server(where, self._answer)))
            self._history = History(contacts, health.alarms)
            stack.pop_all()
        self.waterfall = Waterfall(self._history)
        self._scenes = Scenes(self._history)
        self.url = self._server.url
        self._server.start()

    def add_contacts(self, entries: Sequence[Entry], contacts: Sequence[Contact], row_of: Callable[[int], int]) -> None:
        """Marks sonar contacts in the waterfall. `row_of` gives a ping's row from its place in their line."""
        marked = [shown(*pair, row_of, self.waterfall) for pair in zip(entries, contacts, strict=True)]
        with self._committing:
            self._history.add_contacts(marked)
            self._has_new_marks = True

    def add_scene(self, name: str, stamp: str, found: Detections, entries: Sequence[Entry]) -> None:
        """`stamp` is that of its file when it was searched."""
        self._scenes.add(_file(name, found.account(), len(found)), found, entries, stamp)

    def add_recording(self, name: str, account: str, contacts: int) -> None:
        """A recording was read to its end, and its pings are the newest in the waterfall."""
        self._history.add_file(_file(name, account, contacts) | {"row": self.waterfall.end})

    def add_failure(self, name: str, problem: str) -> None:
        """A file could not be read."""
        self._history.add_file(_file(name, problem, None) | {"failed": True})

    def commit(self) -> None:
        """Puts the history on the disk. Once or twice a second is far cheaper than after each picture."""
        with self._committing:
            if self._has_new_marks:  # or after a kill, their rows could become those of other pings
                self.waterfall.save()
                self._has_new_marks = False
            self._history.commit()

    def close(self) -> None:
        """Stops serving, and saves the last pings."""
        self._server.close()
        self.waterfall.save()
        self._history.close()

    def _answer(self, path: str) -> Answer | None:
        parts = PATH.fullmatch(path)
        number = int(parts[2] or 0) if parts else 0
        match parts and parts[1]:
            case "":
                page = assemble(__package__, "live.html", ["live.css"], SCRIPTS)
                return Answer("text/html; charset=utf-8", page.encode())
            case "health":
                return _json(self._health.report())
            case "state":
                return _json(self._state(number))
            case "pings":
                return _json(self._pings(number))
            case "contacts":
                return _json(self._history.contacts_after(number))
            case "files":
                return _json(self._history.files_after(number))
            case "drawn":
                return _json(self._scenes.drawn(number))
            case "contact-picture":
                jpeg = self._history.contact_picture(number)
                return Answer("image/jpeg", jpeg) if jpeg else None
            case "scene-picture":
                scene = self._history.picture(SCENE, number)
                return Answer("image/jpeg", scene.jpeg) if scene else None
        return None

    def _state(self, next_row: int) -> Facts:
        """All that changes. It brings the pings from `next_row` on if they are the newest, to save a second request."""
        report = self._health.report()
        end = self.waterfall.end
        blocks = self._history.blocks
        is_following = 0 < end - next_row <= BLOCK
        return {
            "run": self._run,
            "state": report["state"],
            "alarms": report["alarms"],
            "figures": main_figures(report),
            "serials": dict(self._history.serials),
            "vessel": self._vessel(),
            "waterfall": {
                "side": SIDE,
                "block": BLOCK,
                "rowHeight": ROW_HEIGHT,
                "first": blocks.start * BLOCK if blocks else max(end - 1, 0) // BLOCK * BLOCK,
                "end": end,
                "source": self.waterfall.source,
                "pings": self._pings(next_row) if is_following else None,
            },
        }

    def _pings(self, row: int) -> Facts | None:
        rows = self.waterfall.rows_from(row)
        return rows and rows.facts | {"picture": f"data:image/jpeg;base64,{base64.b64encode(rows.jpeg).decode()}"}

    def _vessel(self) -> Facts | None:
        """Where it is now or, failing that, where it last was."""
        fix, is_fresh = self.waterfall.fix()
        if self.navigation:
            pose = self.navigation.now()
            is_fresh = math.isfinite(pose.lon)
            if is_fresh:
                fix = Fix(pose.lon, pose.lat, known(pose.heading), time.time())
        return fix and fix._asdict() | {"isFresh": is_fresh}


def _file(name: str, account: str, contacts: int | None) -> Facts:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return {"name": name, "account": account, "contacts": contacts, "time": now}


def _json(facts: object) -> Answer:
    return Answer("application/json", json.dumps(facts).encode())
