"""Things that stand so tall that they are heard before the seabed. The waterfall leaves those echoes out.

The water is divided into LAYERS, from the seabed up to the sonar. No network is needed: water is nearly silent.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.imaging.blobs import area, split
from lssdet_edge.imaging.strips import Strip, join
from lssdet_edge.sonar.ground import Sides

CLASS = "water column"
LAYERS = 32
EDGES = np.append(np.linspace(0, 1, LAYERS + 1), 1.5).astype(np.float32)  # in altitudes: those, then the nearest seabed
FLOOR = 5  # layers, which a rough or sloping seabed fills too
LOWEST_TOP = 9  # layers that a structure must reach
LOWEST_HEIGHT = 1.0  # m
RINGING = 1.5  # m from the sonar, within which its own pulse is heard
OVER_WATER = 4.0  # times the quiet water's amplitude that an echo must have,
FAINT = 0.06  # and this share of the seabed's. Such echoes hold a structure together,
HARD = 0.2  # and these, which a wake does not give, make it one.
THIN = 3  # layers each way, beyond which the surface's echo has died away
STEP = 0.25  # m along the track, between the rows that are looked at
OVERHANG = 32  # of those rows, by which a structure may reach beyond its roots
LONGEST_SPAN = 160  # rows between two roots of one structure
MOST_HELD = 1200  # rows: a longer structure comes in pieces
WIDEST_GAP = 5.0  # m between two parts of one structure
LEAST_CELLS = 16  # of rows by layers
ONE_SIDED = 0.75  # of a structure's echoes: if one side has fewer, it lies under the track

Strengths = NDArray[np.float32]  # (rows, side, layer): an echo's amplitude over the seabed's, or 0 where there is none


def strengths_of(sides: Sides) -> Strengths:
    """The echoes in the water of some pings, less the sonar's own ringing and the surface."""
    edges = sides.altitude * EDGES
    means = sides.slant_means(edges) * (sides.height > 0)
    water = means[..., -2::-1]
    seabed = means[..., -1:].max(1, keepdims=True, initial=1e-30)
    quiet = np.sort(np.where(water > 0, water, np.inf), 2)[..., LAYERS // 4, None]
    is_echo = (water > OVER_WATER * quiet) & (water > FAINT * seabed) & (edges[..., -3::-1] > RINGING)
    strengths = np.minimum(water, seabed) / seabed * is_echo
    heard = np.flatnonzero(is_echo.any((1, 2)))
    strengths[heard] = _without_surface(strengths[heard])
    return np.asarray(strengths, np.float32)


def _without_surface(strengths: Strengths) -> Strengths:
    """The surface is a thin echo that is much the same on both sides."""
    is_thin = np.maximum(_shifted(strengths, THIN), _shifted(strengths, -THIN)) < strengths / 2
    opposite = np.max([_shifted(strengths[:, ::-1], layers) for layers in (-1, 0, 1)], 0)
    return np.where(is_thin & (opposite > strengths / 2), 0, strengths)


def _shifted(strengths: Strengths, layers: int) -> Strengths:
    """Each layer has the strength of the one so many above it."""
    padded = np.zeros((*strengths.shape[:-1], LAYERS + 2 * THIN), np.float32)
    padded[..., THIN:-THIN] = strengths
    return padded[..., THIN + layers : THIN + layers + LAYERS]


@dataclass(frozen=True)
class Structure:
    """Something that stands on the seabed.

    Attributes:
        blob: The seabed that it may stand on, in the waterfall, with its score. An echo gives no direction.
        height: The least that its nearest echo allows, in metres.
    """

    blob: Strip
    height: float


class Lookout:
    """Takes the water of a waterfall's rows from the top down, and gives each structure once it is well behind.

    A root is an echo that rises from the seabed through the FLOOR. Rows are held only while there has been one lately.
    """

    def __init__(self, pixel: float):
        self._pixel = pixel
        self._step = max(round(STEP / pixel), 1)  # rows of the waterfall
        self._top = 0  # of the rows that are held, which are one in each step
        self._strengths = np.zeros((0, 2, LAYERS), np.float32)
        self._altitudes = np.zeros(0)
        self._bottom = 0  # of the waterfall

    @property
    def settled_row(self) -> int:
        """No structure that is still to come starts above this row of the waterfall."""
        return self._top * self._step

    def push(self, top: int, strengths: Strengths, altitudes: NDArray[np.float64]) -> list[Structure]:
        """The structures that the rows from `top` on complete."""
        self._bottom = top + len(strengths)
        chosen = slice(-top % self._step, None, self._step)
        self._strengths = np.concatenate([self._strengths, strengths[chosen]])
        self._altitudes = np.concatenate([self._altitudes, altitudes[chosen]])
        held = len(self._altitudes)
        roots = np.flatnonzero(_are_roots(self._strengths))
        if not len(roots):
            self._forget(max(held - OVERHANG, 0))
        elif held - roots[-1] > LONGEST_SPAN or held > MOST_HELD:
            return self.finish()
        return []

    def finish(self) -> list[Structure]:
        """Those of the rows that are held."""
        either_side = Strip(self._top, FLOOR, self._strengths[..., FLOOR:].max(1))
        structures: list[Structure] = []
        for structure in filter(None, map(self._structure, split(either_side))):
            if structures and (structure.blob.top - structures[-1].blob.bottom) * self._pixel < WIDEST_GAP:
                structure = _joined(structures.pop(), structure)
            structures.append(structure)
        self._forget(len(self._altitudes))
        return structures

    def _forget(self, rows: int) -> None:
        self._top += rows
        self._strengths = self._strengths[rows:]
        self._altitudes = self._altitudes[rows:]

    def _structure(self, blob: Strip) -> Structure | None:
        """None for fish and wakes, which do not reach down to the seabed, or are faint."""
        if blob.left > FLOOR:
            return None
        are_roots = _are_roots(self._strengths[blob.top - self._top : blob.bottom - self._top])
        roots = np.flatnonzero((blob.values[:, 0] > 0) & are_roots)
        if len(roots) < 2:
            return None
        # What trails far beyond its roots is some other echo that it touches.
        blob = blob.rows(max(int(roots[0]) - OVERHANG, 0), int(roots[-1]) + OVERHANG + 1)
        hard = Strip(blob.top, blob.left, blob.values * (blob.values > HARD)).trimmed()
        if hard is None or area(hard) < LEAST_CELLS:
            return None

        rows = slice(hard.top - self._top, hard.bottom - self._top)
        is_hard = hard.values > 0
        tops = (hard.right - 0.5 - is_hard[:, ::-1].argmax(1)) * is_hard.any(1)  # layers
        heights = tops / LAYERS * self._altitudes[rows]
        # The second highest row counts, as one echo may be a fish's.
        top, height = (float(np.sort(np.append(0, each))[-2]) for each in (tops, heights))
        if top < LOWEST_TOP - 0.5 or height < LOWEST_HEIGHT:
            return None
        by_side = (self._strengths[rows, :, hard.left : hard.right] * is_hard[:, None]).sum((0, 2))
        slant_range = float(np.median((self._altitudes[rows] - heights)[tops > 0]))
        return Structure(self._footprint(hard, by_side / by_side.sum(), slant_range), height)

    def _footprint(self, blob: Strip, shares: NDArray[np.float64], slant_range: float) -> Strip:
        """From the track out to the echoes' range, on each side that has its share of them."""
        port, starboard = (max(round(slant_range / self._pixel), 1) * int(share > 1 - ONE_SIDED) for share in shares)
        top = blob.top * self._step
        rows = min(blob.bottom * self._step, self._bottom) - top
        score = 0.5 + blob.values[blob.values > 0].mean() / 2
        return Strip(top, -port, np.full((rows, port + starboard), score, np.float32))


def _are_roots(strengths: Strengths) -> NDArray[np.bool_]:
    return np.asarray(strengths[..., FLOOR].any(1) & strengths[..., FLOOR - 2 : FLOOR].any((1, 2)))


def _joined(first: Structure, second: Structure) -> Structure:
    both = join([first.blob, second.blob])
    blob = Strip(both.top, both.left, np.full_like(both.values, both.values.max()))
    return Structure(blob, max(first.height, second.height))
