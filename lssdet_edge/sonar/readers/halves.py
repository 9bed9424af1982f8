"""Whole pings from a recording that keeps each side in a record of its own."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pairing import Arrival, Pairer
from lssdet_edge.sonar.pings import MAX_SAMPLES, Ping, PingCounts, is_range
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.tuning import BAND, Bands, tuned

HALVES_AT_ONCE = 256
FEW_AT_ONCE = 8  # from a file that is still being written


class Half(NamedTuple):
    """A ping with one side."""

    ping: Ping
    channel: int  # a number that no other side or frequency has
    kilohertz: float  # 0 if it is not known


def joined(halves: Iterator[Half], request: Request, counts: PingCounts) -> Iterator[PingBlock]:
    """The pings of one frequency, with the sides paired by their times, and the layback that was asked for."""
    at_once = FEW_AT_ONCE if request.may_wait else HALVES_AT_ONCE
    batches = iter(lambda: list(itertools.islice(halves, at_once)), [])
    pairer = Pairer(2, patience=math.inf)
    for batch, is_kept in tuned(batches, _bands, request.frequency):
        arrivals: list[Arrival] = []
        for half in itertools.compress(batch, is_kept):
            (echo,) = half.ping.echoes
            if is_range(echo.near, echo.far) and len(echo.samples) <= MAX_SAMPLES and echo.samples.any():
                counts.frequency = half.kilohertz or None
                arrivals += pairer.add(half.ping)
            else:
                counts.skipped += 1
        yield _block(arrivals, request.layback)
    yield _block(pairer.ready(patience=0), request.layback)


def _bands(halves: list[Half]) -> Bands:
    facts = [
        (place, channel, ping.port is not None, kilohertz, ping.far)
        for place, (ping, channel, kilohertz) in enumerate(halves)
    ]
    return np.array(facts, BAND)


def _block(arrivals: Iterable[Arrival], layback: float | None) -> PingBlock:
    block = PingBlock.of([arrival.ping for arrival in arrivals])
    if layback is not None:
        block.facts["layback"] = layback
        block.facts["cable"] = math.nan
    return block


def amplitudes_of_bytes(decibels_a_step: float) -> NDArray[np.float32]:
    """The amplitude that each of 256 logarithmic levels stands for. Level 0 is no echo."""
    amplitudes = 10 ** (np.arange(256) * decibels_a_step / 20)
    amplitudes[0] = 0
    return amplitudes.astype(np.float32)
