"""How a stream is doing."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import Counter, deque
from datetime import datetime, timezone
from typing import Any, NamedTuple

from lssdet_edge.stream.alarms import OVERLOADED, Alarms

log = logging.getLogger(__name__)

FORMAT = 1
FAULTS = ("dropped_pings", "bad_packets", "bad_sentences", "bad_files", "reconnects")
COUNTS = ("pings", "files", "contacts", "already_logged", *FAULTS)
RATE_SECONDS, WARNING_SECONDS = 10.0, 60.0
LATENCIES, MARKS = 1000, 200  # that are kept


class _Mark(NamedTuple):
    """How many pings had come at a monotonic time."""

    time: float
    pings: int


class Health:
    """A stream's state and counts. Any thread may count."""

    def __init__(self) -> None:
        self.state = "starting"
        self.logged = 0  # the lines of the log, which may be from earlier runs too
        self.alarms = Alarms()
        self.backlog = 0  # the pings that wait or, for a folder, the files
        self.fix_at = -math.inf  # this and the other times are monotonic
        self._lock = threading.Lock()
        self._counts = Counter(dict.fromkeys(COUNTS, 0))
        self._started = time.monotonic()
        self._marks = deque([_Mark(self._started, 0)], MARKS)
        self._latencies: deque[float] = deque(maxlen=LATENCIES)
        self._delays: deque[float] = deque(maxlen=LATENCIES)
        self._warned_at: dict[str, float] = {}

    def count(self, name: str, more: int = 1) -> None:
        """Adds to one of `COUNTS`."""
        with self._lock:
            self._counts[name] += more

    def took(self, since: float) -> None:
        """A window or a scene is done, whose last data arrived at that monotonic time."""
        with self._lock:
            self._latencies.append(time.monotonic() - since)

    def delayed(self, seconds: float) -> None:
        """A sonar contact is out, so long after its end was abeam."""
        with self._lock:
            self._delays.append(seconds)

    def warn(self, subject: str, problem: object) -> None:
        """Logs a fault, but no more than once a minute for one subject."""
        now = time.monotonic()
        if now - self._warned_at.get(subject, -math.inf) > WARNING_SECONDS:
            self._warned_at[subject] = now
            log.warning("%s: %s", subject, problem)

    def report(self) -> dict[str, Any]:
        """The content of `--health`."""
        with self._lock:
            now = time.monotonic()
            counts = dict(self._counts)
            latencies = list(self._latencies)
            delays = list(self._delays)
            rate = self._ping_rate(now)
        alarms = self.alarms.active()
        return {
            "format": FORMAT,
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "state": self.state,
            "alarms": [{"name": name, "detail": detail} for name, detail in alarms.items()],
            "uptime_s": round(now - self._started, 1),
            "pings_per_second": round(rate, 1),
            "delay_s": {"last": round(delays[-1], 1) if delays else None} | _quantiles(delays, 1),
            "latency_ms": _quantiles(latencies, 1000),
            "backlog": self.backlog,
            "overloaded": OVERLOADED in alarms,
            "fix_age_s": round(now - self.fix_at, 1) if math.isfinite(self.fix_at) else None,
            "logged": self.logged,
        } | counts

    def _ping_rate(self, now: float) -> float:
        while len(self._marks) > 1 and self._marks[1].time < now - RATE_SECONDS:
            self._marks.popleft()
        self._marks.append(_Mark(now, self._counts["pings"]))
        first, last = self._marks[0], self._marks[-1]
        return (last.pings - first.pings) / max(last.time - first.time, 1e-3)


def _quantiles(seconds: list[float], units_a_second: int) -> dict[str, float | None]:
    if not seconds:
        return {"p50": None, "p99": None}
    ordered = sorted(seconds)
    shares = {"p50": 0.5, "p99": 0.99}
    return {name: round(units_a_second * ordered[int(share * len(ordered))], 1) for name, share in shares.items()}


def status_line(report: dict[str, Any]) -> str:
    """The alarms of a health report, and then its main figures."""
    alarms = ", ".join(alarm["name"].upper() for alarm in report["alarms"])
    figures = f"{report['state']}: {', '.join(main_figures(report))}"
    return f"ALARM: {alarms}; {figures}" if alarms else figures


def main_figures(report: dict[str, Any]) -> list[str]:
    """A phrase for each. The latency is left out, as it would pass for the delay."""
    figures = [_counted(report["logged"], "contact")]
    if report["already_logged"]:
        figures.append(f"{report['already_logged']} found again")
    if report["files"]:
        figures.append(_counted(report["files"], "file"))
    if report["pings"]:
        figures.append(f"{report['pings_per_second']:g} pings/s")
    if report["delay_s"]["last"] is not None:
        figures.append(f"delay {report['delay_s']['last']:.1f} s")
    skipped = report["bad_packets"] + report["bad_sentences"] + report["bad_files"]
    return [*figures, f"backlog {report['backlog']}", f"dropped {report['dropped_pings']}", f"skipped {skipped}"]


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
