"""What an operator must act on. The view, the status line and the health report all show this one list."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

log = logging.getLogger(__name__)

NO_POSITION, OVERLOADED, BAD_FILE = "no position", "overloaded", "bad file"
NO_PLOTTER, NO_HISTORY = "no plotter", "view not saved"


def silent(side: str) -> str:
    """The name of the alarm for a transducer that gives no pings."""
    return f"no {side} pings"


@dataclass(frozen=True)
class _Sounding:
    detail: str
    start: float  # this and the end are monotonic times
    end: float


class Alarms:
    """Each alarm has a short, fixed name, and a detail that says where and why. Any thread may sound one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sounding: dict[str, _Sounding] = {}
        self._checks: dict[str, Callable[[], str | None]] = {}
        self._announced: set[str] = set()

    def sound(self, name: str, detail: str, *, after: float = 0.0, seconds: float = math.inf) -> None:
        """Replaces the alarm of that name. With `after` it is a watchdog, which each further call puts off."""
        start = time.monotonic() + after
        with self._lock:
            self._sounding[name] = _Sounding(detail, start, start + seconds)

    def stand_down(self) -> None:
        """Nothing more is expected, as the stream is ending. What sounds now stays, and no watchdog will."""
        active = self.active()
        with self._lock:
            self._checks.clear()
            self._sounding = {name: _Sounding(detail, -math.inf, math.inf) for name, detail in active.items()}

    def watch(self, name: str, check: Callable[[], str | None]) -> None:
        """The alarm also sounds whenever `check` gives a detail."""
        with self._lock:
            self._checks[name] = check

    def active(self) -> dict[str, str]:
        """The details of those that sound now, by name."""
        now = time.monotonic()
        with self._lock:
            details = {name: each.detail for name, each in self._sounding.items() if each.start <= now < each.end}
            checked = {name: check() for name, check in self._checks.items()}
        details |= {name: detail for name, detail in checked.items() if detail}
        return dict(sorted(details.items()))

    def announce(self) -> None:
        """Logs each alarm that has begun or ended since the last call."""
        active = self.active()
        for name in sorted(active.keys() - self._announced):
            log.warning("ALARM, %s: %s", name, active[name])
        for name in sorted(self._announced - active.keys()):
            log.warning("the alarm is over: %s", name)
        self._announced = set(active)
