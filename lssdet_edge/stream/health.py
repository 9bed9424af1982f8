"""How a stream is doing."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import Counter, deque
from datetime import datetime, timezone
from typing import Any

import numpy as np

log = logging.getLogger(__name__)

FORMAT = 1
COUNTS = ("pings", "files", "contacts", "dropped_pings", "bad_packets", "bad_sentences", "bad_files", "reconnects")
RATE_SECONDS, LATENCIES, WARNING_SECONDS = 10.0, 1000, 60.0


class Health:
    """Any thread may count. `backlog` is the pings that wait or, for a folder, the files."""

    def __init__(self) -> None:
        self.state, self.backlog, self.fix_at = "starting", 0, -math.inf
        self._counts, self._lock = Counter(dict.fromkeys(COUNTS, 0)), threading.Lock()
        self._started, self._dropped_at = time.monotonic(), -math.inf
        self._marks = deque([(self._started, 0)], 200)
        self._latencies: deque[float] = deque(maxlen=LATENCIES)
        self._warned: dict[str, float] = {}

    def count(self, name: str, more: int = 1) -> None:
        with self._lock:
            self._counts[name] += more
            if name == "dropped_pings":
                self._dropped_at = time.monotonic()

    def took(self, since: float) -> None:
        """A window or a scene is done, whose last data arrived at that monotonic time."""
        with self._lock:
            self._latencies.append(time.monotonic() - since)

    def warn(self, subject: str, problem: object) -> None:
        """A fault that lasts is logged once a minute."""
        if (now := time.monotonic()) - self._warned.get(subject, -math.inf) > WARNING_SECONDS:
            self._warned[subject] = now
            log.warning("%s: %s", subject, problem)

    def report(self) -> dict[str, Any]:
        with self._lock:
            now, counts, latencies = time.monotonic(), dict(self._counts), 1000 * np.array(self._latencies)
            while len(self._marks) > 1 and self._marks[1][0] < now - RATE_SECONDS:
                self._marks.popleft()
            self._marks.append((now, counts["pings"]))
            since, before = self._marks[0]
        quantiles = np.quantile(latencies, [0.5, 0.99]).round(1).tolist() if len(latencies) else [None, None]
        return {
            "format": FORMAT,
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "state": self.state,
            "uptime_s": round(now - self._started, 1),
            "pings_per_second": round((counts["pings"] - before) / max(now - since, 1e-3), 1),
            "latency_ms": dict(zip(("p50", "p99"), quantiles, strict=True)),
            "backlog": self.backlog,
            "overloaded": now - self._dropped_at < RATE_SECONDS,
            "fix_age_s": round(now - self.fix_at, 1) if math.isfinite(self.fix_at) else None,
        } | counts


def status_line(report: dict[str, Any]) -> str:
    latency = report["latency_ms"]["p99"]
    parts = [
        f"{report['contacts']} contacts",
        f"{report['pings_per_second']:g} pings/s" if report["pings"] else f"{report['files']} files",
        f"latency {'-' if latency is None else f'{latency:.0f} ms'}",
        f"backlog {report['backlog']}",
        f"dropped {report['dropped_pings']}",
        f"skipped {report['bad_packets'] + report['bad_sentences'] + report['bad_files']}",
    ]
    return f"{'OVERLOADED' if report['overloaded'] else report['state']}: {', '.join(parts)}"
