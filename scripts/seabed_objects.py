"""Objects of known shape, and what a side-scan sonar hears of them.

A shape is a height above a flat seabed. Each ping sends a fan of rays at it. A ray gives an echo where it first
lands, by Lambert's law, so the highlight, its layover toward the sonar and the shadow all follow from the geometry.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Profile = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from places along and across a shape, in -1..1, to 0..1
RAYS_A_SAMPLE = 3
GRID = 160  # points across a shape


def block(rng: np.random.Generator) -> Profile:
    slope = rng.choice([0, rng.uniform(0, 0.35)])  # of one that has sunk at one end
    return lambda u, v: (np.maximum(abs(u), abs(v)) < 1) * (1 - slope * (u + 1))


def cylinder(_: np.random.Generator) -> Profile:
    """On its side, as a pipe, a log or a fallen drum lies."""
    return lambda u, v: (np.maximum(abs(u), abs(v)) < 1) * (1 + np.sqrt(np.maximum(1 - v * v, 0))) / 2


def drum(rng: np.random.Generator) -> Profile:
    """Upright, with walls that may taper."""
    taper = rng.choice([0.01, rng.uniform(0.1, 0.6)])
    return lambda u, v: ((1 - np.hypot(u, v)) / taper).clip(0, 1)


def tyre(_: np.random.Generator) -> Profile:
    return lambda u, v: np.sqrt(np.maximum(1 - ((np.hypot(u, v) - 0.72) / 0.28) ** 2, 0))


def pot(rng: np.random.Generator) -> Profile:
    """A frame with hoops, and netting that sags between them."""
    hoops = rng.integers(1, 4)
    arch = cylinder(rng)
    return lambda u, v: arch(u, v) * (0.8 + 0.2 * np.cos(np.pi * hoops * (u + 1)))


def body(rng: np.random.Generator) -> Profile:
    """A head, a trunk and four limbs, each a rounded stroke. Points are complex numbers."""
    strokes = [(-0.9 + 0j, -0.75 + 0j, 0.12), (-0.55 + 0j, 0.05 + 0j, 0.22)]
    for side in (-1j, 1j):
        strokes.append((0.1 * side, 0.9 + rng.uniform(0.05, 0.5) * side, 0.12))
        strokes.append((-0.55 + 0.2 * side, rng.uniform(-0.85, 0.1) + rng.uniform(0.3, 0.85) * side, 0.09))

    def heights(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        places = u + 1j * v
        tops = np.zeros(places.shape)
        for start, end, radius in strokes:
            nearest = start + ((places - start) / (end - start)).real.clip(0, 1) * (end - start)
            tops = np.maximum(tops, np.sqrt(np.maximum(radius**2 - abs(places - nearest) ** 2, 0)) / 0.22)
        return tops

    return heights


def boulder(rng: np.random.Generator) -> Profile:
    waves = rng.normal(0, 2.5, (2, 5))
    phases = rng.uniform(0, 2 * np.pi, 5)

    def heights(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        lumps = np.sin(u[..., None] * waves[0] + v[..., None] * waves[1] + phases).mean(-1)
        return np.sqrt(np.maximum(0.75 + 0.5 * lumps - u * u - v * v, 0)).clip(0, 1)

    return heights


class Kind(NamedTuple):
    """A shape, how often it is drawn, and the ranges of its length in metres and of its proportions."""

    shape: Callable[[np.random.Generator], Profile]
    share: float
    lengths: tuple[float, float]
    widths: tuple[float, float]  # over its length
    heights: tuple[float, float]  # over its width


KINDS = [
    Kind(block, 0.32, (0.7, 4.0), (0.25, 1.0), (0.2, 1.3)),
    Kind(block, 0.05, (3.0, 8.0), (0.25, 0.7), (0.2, 0.9)),  # a car, a skiff or a container
    Kind(block, 0.05, (1.0, 4.0), (0.08, 0.25), (1.0, 4.0)),  # a slab on its edge
    Kind(cylinder, 0.16, (0.9, 5.0), (0.12, 0.6), (0.6, 1.0)),
    Kind(drum, 0.11, (0.6, 3.0), (0.9, 1.0), (0.3, 1.5)),
    Kind(tyre, 0.05, (0.7, 2.5), (0.9, 1.0), (0.2, 0.4)),
    Kind(pot, 0.06, (0.8, 2.0), (0.5, 1.0), (0.4, 0.9)),
    Kind(body, 0.08, (1.4, 2.0), (0.9, 1.0), (0.14, 0.28)),
    Kind(boulder, 0.12, (0.9, 4.0), (0.5, 1.0), (0.3, 0.9)),
]
PEBBLE = Kind(boulder, 0, (0.12, 0.35), (0.6, 1.0), (0.3, 0.8))


class Solid(NamedTuple):
    """One object. Its sizes are in metres, and `bearing` is in radians from the track."""

    profile: Profile
    length: float
    width: float
    height: float
    bearing: float

    @property
    def radius(self) -> float:
        return float(np.hypot(self.length, self.width)) / 2 + 0.02

    def heights(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """At so many metres from its middle."""
        turned = (along + 1j * across) * np.exp(-1j * self.bearing)
        return self.height * self.profile(turned.real / self.length * 2, turned.imag / self.width * 2)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_solid(rng: np.random.Generator, kind: Kind | None = None) -> Solid:
    kind = kind or KINDS[rng.choice(len(KINDS), p=[each.share for each in KINDS])]
    length = log_uniform(rng, *kind.lengths)
    width = length * rng.uniform(*kind.widths)
    is_square_on = rng.random() < 0.3
    bearing = rng.integers(2) * np.pi / 2 if is_square_on else rng.uniform(0, 2 * np.pi)
    return Solid(kind.shape(rng), length, width, width * log_uniform(rng, *kind.heights), bearing)


class Heard(NamedTuple):
    """Each is (pings, samples) from the sample `first` on. Powers are shares of the empty seabed's."""

    first: int
    seabed: np.ndarray  # the power that still comes from the seabed, which is 0 in the shadow
    echo: np.ndarray  # the power from the object, were it of the seabed's stuff
    extent: np.ndarray  # whether any of the object lies at that range


def cast(solid: Solid, along: np.ndarray, ground_range: float, altitude: float, spacing: float) -> Heard:
    """What the pings hear that pass `along` metres from the object's middle, with samples `spacing` metres apart."""
    across = np.linspace(-solid.radius, solid.radius, GRID)
    z = solid.heights(along[:, None], across)
    x = np.broadcast_to(ground_range + across, z.shape)
    # A ray is named by where it would land on empty seabed. That of the highest point so far hides all before it.
    horizon = np.maximum.accumulate(x * altitude / (altitude - z), 1)
    nearest = np.hypot(x, altitude - z).min()
    first = max(int(nearest / spacing) - 2, int(altitude / spacing) + 1)
    count = max(int(np.hypot(horizon.max(), altitude) / spacing) + 3 - first, 1)
    slants = (first + (np.arange(count * RAYS_A_SAMPLE) + 0.5) / RAYS_A_SAMPLE) * spacing
    rays = np.sqrt(slants**2 - altitude**2)

    seabed, echo = np.ones((2, len(along), count), np.float32)
    extent = np.zeros((len(along), count), bool)
    slopes_along = np.gradient(z, along, axis=0)
    slopes_across = np.gradient(z, across, axis=1)
    # The cosine of incidence, over that on the flat seabed.
    facing = (1 + slopes_across * x / (altitude - z)).clip(0) / np.sqrt(1 + slopes_across**2 + slopes_along**2 / 4)
    for ping in range(len(along)):
        hit = np.interp(rays, horizon[ping], z[ping], 0, 0)
        is_on_it = hit > 0.02 * solid.height
        samples = (slants * (1 - hit / altitude) / spacing - first).astype(int).clip(0, count - 1)
        power = np.interp(rays, horizon[ping], facing[ping])
        echo[ping] = np.bincount(samples, power * is_on_it, count) / RAYS_A_SAMPLE
        seabed[ping] = 1 - is_on_it.reshape(count, -1).mean(1)
        ranges = np.hypot(x[ping], altitude - z[ping])[z[ping] > 0] / spacing - first
        if len(ranges):
            extent[ping, max(int(ranges.min()), 0) : max(int(ranges.max()), samples[is_on_it].max(initial=0)) + 1] = 1
    return Heard(first, seabed, echo, extent)
