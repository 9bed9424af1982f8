"""Giving each ping its pose. That takes the pings after it too, so they wait, and are placed a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from lssdet_edge.sonar.altitudes import probed
from lssdet_edge.sonar.blocks import FACTS, Facts, PingBlock, PingQueue
from lssdet_edge.sonar.checks import with_checked_echoes, with_checked_readings
from lssdet_edge.sonar.pings import Ping, PingCounts
from lssdet_edge.sonar.series import Values
from lssdet_edge.sonar.soundings import SOUNDING
from lssdet_edge.sonar.track import ASSUMED_INTERVAL, Poses, Track

GAP_SECONDS = 3.0  # a longer pause in the pings is a gap
# In pings
FIRST_BLOCK = 256  # so that the levelling has seen plain seabed before it is used
# Later blocks are a quarter of the line so far, as the levelling settles, within these limits.
SHORTEST_BLOCK, LONGEST_BLOCK = 64, 1024
MOST_SAMPLES = 2**22  # in a block
AFTER = 64  # that follow a block before it is placed
BEFORE = 192  # that are still looked at once they are placed
BEFORE_ROUNDED = 768  # where the fixes are rounded, and so seldom change
# In milliseconds, for a prompt line
PROMPT_FIRST_BLOCK = 2000  # which shows the speed, and gives the levelling its first seabed
PROMPT_BLOCK = 800
PROMPT_AFTER = 1000  # in which the next fix comes
SHORTEST_INTERVAL = 5  # that a ping counts for, so that a clock that has stopped holds nothing up for good


class Ending(Enum):
    """What follows a block."""

    MORE_PINGS = auto()
    GAP = auto()
    NOTHING = auto()


class Placed(NamedTuple):
    """A block of pings with their poses."""

    pings: PingBlock
    poses: Poses
    ending: Ending


class Placer:
    """Checks and counts pings, and gives them out with their poses. How they were handed in changes nothing.

    A `prompt` one places every ping within two seconds, and otherwise it takes long blocks, for speed. `live` is
    that of a `Track`. `latest_time` is the newest ping's.
    """

    def __init__(self, live: bool, prompt: bool):
        self.counts = PingCounts()
        self.latest_time = math.nan
        self._live = live
        self.prompt = prompt
        self._placed = 0  # pings of the whole line
        self._longest_block = LONGEST_BLOCK
        self._singles: list[Ping] = []  # that are being gathered into a block
        self._start_run()

    def extend(self, pings: Iterable[Ping | PingBlock]) -> Iterator[Placed]:
        """Takes the next pings, and gives the blocks that they complete. Each ping of a block must have an echo."""
        for given in pings:
            if isinstance(given, PingBlock):
                self.counts.used += len(given)
                yield from self._take_singles()
                yield from self._take(given)
                continue
            ping = with_checked_echoes(given)
            if not ping.echoes:
                self.counts.skipped += 1
                continue
            self.counts.used += 1
            self._singles.append(ping)
            if self.prompt or len(self._singles) == SHORTEST_BLOCK:
                yield from self._take_singles()

    def finish(self) -> Iterator[Placed]:
        """The pings that were waiting for more."""
        yield from self._take_singles()
        yield from self._end_run(Ending.NOTHING)

    def _take_singles(self) -> Iterator[Placed]:
        singles, self._singles = self._singles, []
        if singles:
            yield from self._take(PingBlock.of(singles))

    def _take(self, pings: PingBlock) -> Iterator[Placed]:
        block = with_checked_readings(pings)
        self.counts.without_fix += int(np.count_nonzero(np.isnan(block.facts["lon"])))
        intervals = self._intervals(block.facts["time"])
        start = 0
        for after_gap in np.flatnonzero(np.abs(intervals) > GAP_SECONDS).tolist():
            yield from self._add(block[start:after_gap], intervals[start:after_gap])
            yield from self._end_run(Ending.GAP)
            self.counts.gaps += 1
            start = after_gap
        yield from self._add(block[start:], intervals[start:])

    def _start_run(self) -> None:
        """A run is a stretch of pings with no gap."""
        self._track = Track(self._live)
        self._waiting = PingQueue()
        self._arrivals = np.zeros(0, np.int64)  # of the waiting pings, in milliseconds since the last placed one
        self._behind: Facts = np.zeros(0, FACTS)  # the latest placed pings
        self._soundings = np.zeros(0, SOUNDING)  # of those, and of the waiting ones that have been looked at

    def _end_run(self, ending: Ending) -> Iterator[Placed]:
        if self._waiting:
            yield self._place(len(self._waiting), len(self._waiting), ending)
        self._start_run()

    def _intervals(self, times: Values) -> Values:
        """Seconds from the last ping that had a time to each, or NaN."""
        is_known = np.isfinite(times)
        known = np.append(self.latest_time, times[is_known])
        self.latest_time = float(known[-1])
        intervals = np.full(len(times), np.nan)
        intervals[is_known] = known[1:] - known[:-1]
        return intervals

    def _add(self, block: PingBlock, intervals: Values) -> Iterator[Placed]:
        if not block:
            return
        self._waiting.add(block)
        if self.prompt:
            seconds = np.where(np.abs(intervals) <= GAP_SECONDS, intervals, ASSUMED_INTERVAL)
            milliseconds = np.maximum(np.rint(1000 * seconds), SHORTEST_INTERVAL).astype(np.int64)
            latest = self._arrivals[-1] if len(self._arrivals) else 0
            self._arrivals = np.append(self._arrivals, latest + np.cumsum(milliseconds))
        while True:
            count, seen = self._next_block()
            if seen > len(self._waiting):
                return
            yield self._place(count, seen, Ending.MORE_PINGS)

    def _next_block(self) -> tuple[int, int]:
        """Its number of pings, and how many must be waiting before it is placed."""
        if not self.prompt:
            count = max(min(self._placed // 4, self._longest_block), SHORTEST_BLOCK) if self._placed else FIRST_BLOCK
            return count, count + AFTER
        length = PROMPT_BLOCK if len(self._behind) else PROMPT_FIRST_BLOCK
        count, before_due = np.searchsorted(self._arrivals, [length, length + PROMPT_AFTER]).tolist()
        count = max(count, 1)
        seen_already = len(self._soundings) - len(self._behind)
        return count, max(before_due + 1, count + 1, seen_already)

    def _place(self, count: int, seen: int, ending: Ending) -> Placed:
        """Places the first `count` waiting pings, by the first `seen`."""
        pings = self._waiting.peek(seen)
        start = len(self._behind)
        stop = start + count
        facts = np.concatenate([self._behind, pings.facts], dtype=FACTS)
        new = probed(pings[len(self._soundings) - start :])
        soundings = np.concatenate([self._soundings, new], dtype=SOUNDING)
        poses, findings = self._track.follow(facts, soundings)
        poses = poses[start:stop]
        poses["index"] = self._placed + np.arange(count)
        for finding, holds in findings.items():
            self.counts.note(finding, int(np.count_nonzero(holds[start:stop])))
        self.counts.without_speed += int(poses["guessed"].sum())

        first_kept = max(stop - (BEFORE_ROUNDED if self._track.has_rounded_fixes else BEFORE), 0)
        self._behind = facts[first_kept:stop]
        self._soundings = soundings[first_kept:]
        self._waiting.drop(count)
        self._placed += count
        self._longest_block = min(MOST_SAMPLES // int(pings.facts["count"].sum(1).max()), LONGEST_BLOCK)
        if self.prompt:
            self._arrivals = self._arrivals[count:] - self._arrivals[count - 1]
        return Placed(pings[:count], poses, ending)
