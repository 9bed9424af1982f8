"""Which way each side's samples run. Recorders differ, and the water column shows it: it is at the near end."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from lssdet_edge.sonar.altitudes import UNITS, same_seabed
from lssdet_edge.sonar.blocks import PORT, SIDES, STARBOARD, Part, PingBlock, PingQueue, gathered
from lssdet_edge.sonar.findings import Correction
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.series import Values
from lssdet_edge.sonar.soundings import BINS, FAINTEST_BOTTOM, bottoms, mean_where, sounded

CHUNK = 64  # pings that are judged together
ROUND = 8 * CHUNK  # pings. All chunks of the first round are judged, and the last of each later one.
PROBE_EVERY = 8
EDGE_BINS = 6  # of a sounding, within which the seabed's edge rises. An echo fades much more slowly.
CORRECTIONS = {PORT: Correction.PORT_REVERSED, STARBOARD: Correction.STARBOARD_REVERSED}


class _Bottoms(NamedTuple):
    """The range of the seabed's edge in an echo as it is, and turned round. NaN where there is none."""

    as_is: float
    turned: float


def near_first(blocks: Iterator[PingBlock], counts: PingCounts) -> Iterator[PingBlock]:
    """The pings, with a side turned round if its water column is clearly at the far end.

    A line may start on deck, so a side is judged again until its echoes settle it. Only pings that are to be judged
    wait for others.
    """
    is_reversed: dict[int, bool] = {}
    waiting = PingQueue()
    given = 0
    for block in itertools.chain(blocks, [None]):
        if block:
            waiting.add(block)
        while waiting:
            unjudged = len(waiting) if len(is_reversed) == len(SIDES) else _before_next_judgement(given)
            if not unjudged and len(waiting) < CHUNK and block is not None:
                break
            pings = waiting.peek(unjudged or CHUNK)
            waiting.drop(len(pings))
            given += len(pings)
            if not unjudged:
                is_reversed = _judge(pings[::PROBE_EVERY]) | is_reversed
            sides = [side for side, backward in is_reversed.items() if backward]
            for side in sides:
                counts.note(CORRECTIONS[side], int(np.count_nonzero(pings.facts["count"][:, side])))
            yield _turned(pings, sides)


def _before_next_judgement(given: int) -> int:
    """The number of pings until the next chunk that is judged."""
    return 0 if given < ROUND else (ROUND - CHUNK - given) % ROUND


def _judge(probes: PingBlock) -> dict[int, bool]:
    """Whether each side is reversed, for the sides that most of the probes agree on."""
    votes: Counter[tuple[int, bool | None]] = Counter()
    both_ways = np.stack([_sharp_bottoms(probes), _sharp_bottoms(_turned(probes, SIDES))], 2)
    for sides, altitude in zip(both_ways.tolist(), probes.facts["altitude"].tolist(), strict=True):
        port, starboard = map(_Bottoms._make, sides)
        votes[PORT, _is_reversed(port, starboard, altitude)] += 1
        votes[STARBOARD, _is_reversed(starboard, port, altitude)] += 1
    return {side: vote for (side, vote), count in votes.items() if vote is not None and count > len(probes) / 2}


def _is_reversed(side: _Bottoms, other: _Bottoms, altitude: float) -> bool | None:
    """None if the ping does not show it.

    Beyond a bank or a quay the echo is as dark as the water column, so an edge counts only where the altimeter or the
    other side sees the seabed too, or where it is the only edge in the ping.
    """
    for witness in (altitude, other.as_is):
        if _agree(side.as_is, witness):
            return False
        if _agree(side.turned, witness):
            return True
    altimeter_allows = math.isnan(altitude) or any(_agree(side.turned, altitude * unit.metres) for unit in UNITS)
    if _agree(side.turned, other.turned) and altimeter_allows:
        return True
    if not math.isnan(side.as_is):
        return False
    is_alone = math.isnan(other.as_is) and math.isnan(other.turned)
    return True if is_alone and not math.isnan(side.turned) and altimeter_allows else None


def _agree(bottom: float, altitude: float) -> bool:
    return altitude > 0 and bool(same_seabed(np.array(bottom / altitude)))


def _turned(pings: PingBlock, sides: Collection[int]) -> PingBlock:
    samples = list(pings.samples)
    for side in sides:
        counts = pings.facts["count"][:, side]
        rows = {count: np.flatnonzero(counts == count) for count in set(counts.tolist())}
        parts = [Part(alike, samples[side][alike, :count][:, ::-1]) for count, alike in rows.items()]
        samples[side] = gathered(parts, len(pings))
    return PingBlock(pings.facts, (samples[PORT], samples[STARBOARD]))


def _sharp_bottoms(pings: PingBlock) -> Values:
    """(pings, side): the range of the seabed's edge, or NaN unless it is sharp."""
    soundings = sounded(pings)
    past_edge = np.arange(BINS) - soundings["edge"][..., None]
    seabed = mean_where(soundings["level"], (past_edge >= 0) & (past_edge < EDGE_BINS))
    water = mean_where(soundings["level"], (past_edge < 0) & (past_edge >= -EDGE_BINS))
    # Seen from the far end, the transmit pulse is a sharp edge too.
    is_sharp = (seabed - water > FAINTEST_BOTTOM) & (soundings["edge"] <= 0.85 * BINS)
    return np.where(is_sharp, bottoms(soundings), np.nan)
