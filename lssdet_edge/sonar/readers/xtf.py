"""An XTF recording as pings: one frequency, near to far on both sides, with fixes in WGS 84."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.blocks import ECHO_FACTS, SIDES, Facts, PingBlock, concatenated
from lssdet_edge.sonar.findings import Correction
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request
from lssdet_edge.sonar.readers.coordinates import in_degrees
from lssdet_edge.sonar.readers.sample_order import near_first
from lssdet_edge.sonar.readers.tuning import tuned
from lssdet_edge.sonar.readers.xtf_channels import bands_of, echoes_of, kilohertz
from lssdet_edge.sonar.readers.xtf_navigation import LAYOUTS, Navigator
from lssdet_edge.sonar.readers.xtf_packets import DEGREES, PORT, STARBOARD, Packets, read_header, read_packets

SAME_PING = 0.02  # seconds between the packets of a ping's two sides


@Reader
def read_xtf(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of an XTF file."""
    with request.open(path) as file:
        header, infos = read_header(file)
        if not np.isin(infos["TypeOfChannel"][: header.channel_count()], (PORT, STARBOARD)).any():
            raise InputError("has no side-scan channel")
        navigator = Navigator(request.layback, counts)
        batches = tuned(read_packets(file, infos, LAYOUTS), bands_of, request.frequency)
        blocks = (_as_pings(packets, is_kept, navigator, counts) for packets, is_kept in batches)
        pings = near_first(_both_sides(filter(None, blocks)), counts)
        yield from in_degrees(pings, lambda: header.NavUnits == DEGREES, request.crs, counts)


def _as_pings(packets: Packets, is_kept: NDArray[np.bool_], navigator: Navigator, counts: PingCounts) -> PingBlock:
    """A ping for each packet that has an echo among the channels that are kept. Fixes are in the file's own units."""
    channels = packets.channels[is_kept]
    used, firsts, rows = np.unique(channels["packet"], return_index=True, return_inverse=True)
    if len(used):
        counts.frequency = float(kilohertz(channels)[firsts[-1]]) or None
    pings = echoes_of(packets.data, channels, rows)
    has_echo = np.asarray(pings.facts["count"].any(1))
    if not has_echo.all():
        pings = pings[has_echo]
    counts.skipped += packets.damaged + len(used) - len(pings)
    counts.note(Correction.MISSING_CHANNELS, int(packets.lack_channels[used[has_echo]].sum()))
    navigator.fill(pings.facts, packets, used[has_echo])
    return pings


def _both_sides(blocks: Iterator[PingBlock]) -> Iterator[PingBlock]:
    """Joins the pings that were written as one packet a side."""
    held: list[PingBlock] = []  # a last ping, whose other side may begin the next block
    for block in blocks:
        pings = _joined(concatenated([*held, block]))
        is_half = not pings.facts["count"][-1].all()
        held = [pings[-1:]] if is_half else []
        yield pings[:-1] if is_half else pings
    yield from held


def _joined(pings: PingBlock) -> PingBlock:
    """Each takes the side that it lacks from the next, if that is its other half."""
    is_taken = np.zeros(len(pings), bool)
    for first in np.flatnonzero(_are_halves(pings.facts[:-1], pings.facts[1:])).tolist():
        is_taken[first + 1] = not is_taken[first]
    if not is_taken.any():
        return pings
    kept = np.flatnonzero(~is_taken)
    has_half = np.append(is_taken[1:], False)[kept]
    facts = pings.facts[kept]
    samples = []
    for side in SIDES:
        sources = kept + (has_half & (facts["count"][:, side] == 0))
        for name in ECHO_FACTS:
            facts[name][:, side] = pings.facts[name][sources, side]
        samples.append(pings.samples[side][sources])
    return PingBlock(facts, (samples[0], samples[1]))


def _are_halves(firsts: Facts, seconds: Facts) -> NDArray[np.bool_]:
    share_a_side = ((firsts["count"] > 0) & (seconds["count"] > 0)).any(1)
    coincide = (firsts["number"] == seconds["number"]) | (np.abs(firsts["time"] - seconds["time"]) < SAME_PING)
    return np.asarray(coincide & ~share_a_side)
