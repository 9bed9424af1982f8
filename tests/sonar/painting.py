"""Lines of pure speckle, and objects painted into pings.

It shares nothing with the renderer that sonar-object learnt from. That one casts rays at a shape. This one scales the
recorded samples between three ranges, which follow from a flat-topped object's outline and height.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lssdet_edge import Echo, Ping
from lssdet_edge.sonar.waterfall import Waterfall

APART = 7.0  # m along the track between two objects on one side


def speckle(far, samples, metres, dtype, step=0.2, seed=0):
    """Pings `step` metres apart over a featureless seabed, whose echo fades with range."""
    rng = np.random.default_rng(seed)
    altitude = 0.15 * far
    slant = (np.arange(samples) + 0.5) * far / samples
    ceiling = np.iinfo(dtype).max
    level = np.where(slant > altitude, np.sqrt(altitude / slant), 0.02) * ceiling / 5
    for number in range(round(metres / step)):
        sides = (level * rng.rayleigh(size=(2, samples))).clip(0, ceiling).astype(dtype)
        yield Ping(number, *(Echo(side, 0, far) for side in sides), number * step / 2, altitude=altitude, speed=2.0)


class Painted(NamedTuple):
    """An object, in metres. `along` is from the first ping, and `range` is along the ground."""

    side: str
    along: float
    range: float
    length: float
    width: float
    height: float
    bearing: float
    is_round: bool
    highlight: float
    shadow: float

    def edges(self, along):
        """The nearest and the furthest ground range that it covers there, or None."""
        across = np.linspace(-self.length, self.length, 400)
        turned = (along - self.along + 1j * across) * np.exp(-1j * self.bearing)
        shares = np.array([turned.real / self.length, turned.imag / self.width]) * 2
        covered = across[np.linalg.norm(shares, 2 if self.is_round else np.inf, axis=0) < 1] + self.range
        return (covered[0], covered[-1]) if len(covered) else None


class Survey:
    """A line's pings, with how far along and how high each is."""

    def __init__(self, pings):
        self.pings = list(pings)
        waterfall = Waterfall(0.2)
        poses = np.concatenate([rows.poses for rows in [*waterfall.extend(self.pings), *waterfall.finish()]])
        places = np.arange(len(self.pings))
        self.along = np.cumsum(np.interp(places, poses["index"], poses["step"]))
        self.altitudes = np.interp(places, poses["index"], poses["altitude"])

    def scatter(self, rng, side, pings=slice(None)):
        """Objects of 1 to 3 m beside those pings, from 45 degrees below the sonar out to where a shadow still fits."""
        first, *_, last = self.along[pings]
        for along in np.arange(first + rng.uniform(3, 6), last - 3, APART):
            place = int(np.searchsorted(self.along, along))
            altitude = self.altitudes[place]
            length = rng.uniform(1, 3)
            width = length * rng.uniform(0.4, 1)
            height = min(rng.uniform(0.3, 1.2), width, altitude / 3)
            reach = math.sqrt(self.pings[place].far ** 2 - altitude**2)
            ground = rng.uniform(altitude + length / 2, reach * (1 - height / altitude) - length)
            look = rng.uniform(0, math.pi), rng.random() < 0.4, rng.uniform(2, 4), rng.uniform(0.1, 0.3)
            yield Painted(side, along, ground, length, width, height, *look)

    def painted(self, objects):
        pings = list(self.pings)
        for each in objects:
            for place in np.flatnonzero(abs(self.along - each.along) < each.length):
                edges = each.edges(self.along[place])
                if edges:
                    echo = _paint(getattr(pings[place], each.side), each, *edges, self.altitudes[place])
                    pings[place] = replace(pings[place], **{each.side: echo})
        return pings

    def height_errors(self, segmenter, objects):
        """For each object that is found, the share by which its height is wrong. With no height that is 1."""
        contacts = contacts_of(segmenter, self.painted(objects))
        along = {ping.number: metres for ping, metres in zip(self.pings, self.along, strict=True)}
        errors = {}
        for each in objects:
            for contact in contacts:
                apart = math.hypot(along[contact.ping] - each.along, contact.range_m - each.range)
                if (contact.kind, contact.side) == ("object", each.side) and apart < each.length / 2 + 0.5:
                    errors.setdefault(each, abs((contact.height_m or 0) / each.height - 1))
        return errors


def _paint(echo, each, near, far, altitude):
    above = altitude - each.height
    slant = np.linspace(echo.near, echo.far, 2 * len(echo.samples) + 1)[1::2]
    shadow_start = max(math.hypot(far, above), math.hypot(near, altitude))
    shadow_end = math.hypot(far, above) * altitude / above
    zones = np.searchsorted([math.hypot(near, above), shadow_start, shadow_end], slant)
    samples = echo.samples * np.array([1, each.highlight, each.shadow, 1])[zones]
    if echo.samples.dtype.kind == "u":
        samples = samples.clip(0, np.iinfo(echo.samples.dtype).max)
    return replace(echo, samples=samples.astype(echo.samples.dtype))


def contacts_of(segmenter, pings):
    line = segmenter.stream(live=False, prompt=False)
    return line.extend(pings) + line.finish()
