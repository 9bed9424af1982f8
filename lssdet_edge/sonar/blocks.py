"""Many pings as a few arrays. They go so from a reader to the waterfall, as work on one ping is mostly overhead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar.findings import Doubt
from lssdet_edge.sonar.pings import Echo, Ping

PORT, STARBOARD = SIDES = (0, 1)  # along every axis of sides
READINGS = ("time", "lon", "lat", "heading", "altitude", "speed", "layback", "cable", "depth")  # in the order of `Ping`
DOUBTS = (None, *Doubt)
FACTS = np.dtype(
    [
        ("number", "i8"),
        *((name, "f8") for name in READINGS),
        ("doubt", "i8"),  # its place in DOUBTS
        # Of each side's `Echo`. All are 0 for a side that is missing.
        ("count", "i8", 2),  # of samples
        ("near", "f8", 2),
        ("far", "f8", 2),
        ("on_ground", "?", 2),
    ],
    align=True,
)
ECHO_FACTS = ("count", "near", "far", "on_ground")

Facts = NDArray[np.void]
Samples = NDArray[Any]  # (pings, samples) of one side, from near to far, and 0 beyond each ping's count

_MISSING = Echo(np.zeros(0, np.uint8), 0.0, 0.0)


class Part(NamedTuple):
    """The samples of some of a block's pings."""

    pings: slice | int | NDArray[np.intp]
    samples: Samples


@dataclass(frozen=True)
class PingBlock:
    """Pings in the order of recording. Indexing it with a slice, a mask or numbers gives a block of those pings.

    Attributes:
        facts: All but the samples, as a row of FACTS a ping.
        samples: Port's and starboard's, which are never changed in place.
    """

    facts: Facts
    samples: tuple[Samples, Samples]

    @classmethod
    def of(cls, pings: Sequence[Ping]) -> PingBlock:
        """With a copy of their samples, which must be arrays."""
        port, starboard = (
            gathered([Part(row, echo.samples) for row, echo in enumerate(echoes) if echo], len(pings))
            for echoes in ([ping.port for ping in pings], [ping.starboard for ping in pings])
        )
        return cls(np.array(list(map(_facts_of, pings)), FACTS), (port, starboard))

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> PingBlock:
        return PingBlock(self.facts[chosen], (self.samples[PORT][chosen], self.samples[STARBOARD][chosen]))

    def pings(self) -> Iterator[Ping]:
        """Each on its own, with a view of its samples."""
        columns = [self.facts[name].tolist() for name in ("number", "doubt", *READINGS)]
        for port, starboard, number, doubt, *readings in zip(*map(self._echoes, SIDES), *columns, strict=True):
            yield Ping(number, port, starboard, **dict(zip(READINGS, readings, strict=True)), doubt=DOUBTS[doubt])

    def _echoes(self, side: int) -> Iterator[Echo | None]:
        columns = [self.facts[name][:, side].tolist() for name in ECHO_FACTS]
        for samples, count, near, far, on_ground in zip(self.samples[side], *columns, strict=True):
            yield Echo(samples[:count], near, far, on_ground) if count else None


def _facts_of(ping: Ping) -> tuple[Any, ...]:
    echoes = [ping.port or _MISSING, ping.starboard or _MISSING]
    of_echoes = zip(*((len(echo.samples), echo.near, echo.far, echo.on_ground) for echo in echoes), strict=True)
    return ping.number, *(getattr(ping, name) for name in READINGS), DOUBTS.index(ping.doubt), *of_echoes


def gathered(parts: Sequence[Part], pings: int) -> Samples:
    """A new array of one side's samples for so many pings, from parts that do not overlap. The rest is 0."""
    kinds = {part.samples.dtype for part in parts if part.samples.size}
    width = max((part.samples.shape[-1] for part in parts), default=0)
    is_full = sum(part.samples.size for part in parts) == pings * width
    samples = (np.empty if is_full else np.zeros)((pings, width), kinds.pop() if len(kinds) == 1 else np.float32)
    for part in parts:
        samples[part.pings, : part.samples.shape[-1]] = part.samples
    return samples


def concatenated(blocks: Sequence[PingBlock]) -> PingBlock:
    """One block after another."""
    if len(blocks) == 1:
        return blocks[0]
    facts = np.empty(sum(map(len, blocks)), FACTS)
    parts: tuple[list[Part], list[Part]] = ([], [])
    start = 0
    for block in blocks:
        rows = slice(start, start + len(block))
        facts[rows] = block.facts
        for side in SIDES:
            # A long echo that has left the block must not keep all later ones wide.
            longest = block.facts["count"][:, side].max(initial=0)
            parts[side].append(Part(rows, block.samples[side][:, :longest]))
        start = rows.stop
    return PingBlock(facts, (gathered(parts[PORT], start), gathered(parts[STARBOARD], start)))


class PingQueue:
    """Takes blocks of any size, and gives them out in the sizes that are asked for. Its length is in pings."""

    def __init__(self) -> None:
        self._blocks: list[PingBlock] = []
        self._pings = 0

    def __len__(self) -> int:
        return self._pings

    def add(self, block: PingBlock) -> None:
        """Puts it at the back."""
        self._blocks.append(block)
        self._pings += len(block)

    def peek(self, count: int) -> PingBlock:
        """The first `count` pings, or all if there are fewer. There must be some."""
        parts = []
        for block in self._blocks:
            if count <= 0:
                break
            parts.append(block if len(block) <= count else block[:count])
            count -= len(block)
        return concatenated(parts)

    def drop(self, count: int) -> None:
        """Removes the first `count` pings."""
        self._pings = max(self._pings - count, 0)
        while self._blocks and len(self._blocks[0]) <= count:
            count -= len(self._blocks.pop(0))
        if self._blocks and count:
            self._blocks[0] = self._blocks[0][count:]
