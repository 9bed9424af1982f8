"""Stretches of pings with no targets, real or generated, for objects to be rendered into."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from lssdet_edge.imaging.strips import Strip, join
from lssdet_edge.sonar.pings import Echo, Ping
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.formats import read_pings
from lssdet_edge.sonar.resolution import Resolution
from lssdet_edge.sonar.waterfall import Waterfall
from scripts.seabed_objects import log_uniform

# The real lines, with the pings of each that are kept for validation. The Scotsman's line is never trained on.
HELD_OUT = {"xtf/river-chesapeake.xtf": slice(600, 950), "humminbird/test.DAT": slice(1500, 2100)}
SPEED = 1.5  # m/s
SOUND = 1500.0


@dataclass(frozen=True)
class Stretch:
    """Evenly spaced pings. `samples` are (side, pings, samples), port first, each from the sonar outward."""

    samples: np.ndarray
    altitudes: np.ndarray
    resolution: Resolution
    ceiling: float = np.inf  # at which the recorder clips

    def __getitem__(self, pings: slice) -> Stretch:
        return replace(self, samples=self.samples[:, pings], altitudes=self.altitudes[pings])

    def __len__(self) -> int:
        return len(self.altitudes)

    @property
    def far(self) -> float:
        return self.samples.shape[2] * self.resolution.across

    def pings(self) -> list[Ping]:
        interval = self.resolution.along / SPEED
        sides = [[Echo(echo, 0, self.far) for echo in side] for side in self.samples.clip(0, self.ceiling)]
        return [
            Ping(number, port, starboard, number * interval, altitude=altitude, speed=SPEED)
            for number, (port, starboard, altitude) in enumerate(zip(*sides, self.altitudes.tolist(), strict=True))
        ]

    def drawn(self, pixel: float) -> tuple[Strip, np.ndarray]:
        """Its waterfall, and the number of the ping at each row."""
        waterfall = Waterfall(pixel)
        rows = [*waterfall.extend(self.pings()), *waterfall.finish()]
        return join([each.pixels for each in rows]), np.concatenate([each.poses["ping"] for each in rows])


def recorded(path: Path) -> Stretch:
    """A whole real line, with the altitudes that its waterfall has."""
    waterfall = Waterfall(0.25)
    pings = [ping for ping in read_pings(path, waterfall.counts, Request()) if ping.port and ping.starboard]
    poses = np.concatenate([rows.poses for rows in [*waterfall.extend(pings), *waterfall.finish()]])
    count = min(len(echo.samples) for ping in pings for echo in ping.echoes)
    samples = np.array([[echo.samples[:count] for echo in ping.echoes] for ping in pings], np.float32).swapaxes(0, 1)
    altitudes = np.interp(np.arange(len(pings)), poses["index"], poses["altitude"])
    echo = pings[0].echoes[0]
    resolution = Resolution(echo.far / len(echo.samples), float(np.median(poses["step"])))
    return Stretch(samples, altitudes, resolution, float(samples.max()))


def varied(rng: np.random.Generator, line: Stretch, pings: int) -> Stretch:
    """Some of a real line, as if it had been run at another range, speed and rate, or the other way."""
    every = 2 if line.resolution.along < 0.1 and len(line) > 2 * pings and rng.random() < 0.3 else 1
    start = rng.integers(max(len(line) - pings * every, 0) + 1)
    part = line[start : start + pings * every : every][:: rng.choice([-1, 1])]
    thinning = rng.choice([1, 2, 3]) if line.resolution.across < 0.03 else 1
    scale = log_uniform(rng, 0.75, 1.7)
    along = line.resolution.along * every * scale * log_uniform(rng, 0.65, 1.25)
    resolution = Resolution(line.resolution.across * thinning * scale, along)
    samples = part.samples[:: rng.choice([-1, 1]), :, ::thinning].copy()
    return Stretch(samples, part.altitudes * scale, resolution, line.ceiling)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: tuple[float, float]) -> np.ndarray:
    """Of about unit variance, with blotches that are `grain` rows and columns in size."""
    coarse = rng.standard_normal([int(side / size) + 3 for side, size in zip(shape, grain, strict=True)], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def speckle(rng: np.random.Generator, shape: tuple[int, ...], blur: tuple[float, float] = (0, 0)) -> np.ndarray:
    """Rayleigh amplitudes of mean 1. `blur` is how far a grain spreads over pings and samples."""
    field = rng.standard_normal((*shape, 2), np.float32)
    if max(blur) > 0:
        field = cv2.GaussianBlur(field, (0, 0), sigmaX=blur[1] + 0.01, sigmaY=blur[0] + 0.01)
    amplitudes = np.hypot(field[..., 0], field[..., 1])
    return amplitudes / amplitudes.mean()


def _shaded(heights: np.ndarray, across: np.ndarray, altitudes: np.ndarray) -> np.ndarray:
    """The amplitude of an uneven seabed, from how many rays land on each sample. Behind a crest none do."""
    rays = np.maximum.accumulate(across * altitudes / (altitudes - heights), 1)
    density = np.gradient(rays, axis=1) / np.gradient(across, axis=1).clip(1e-3)
    return np.sqrt(density.clip(0.03, 9))


def _seabed(
    rng: np.random.Generator, floors: list[np.ndarray], along: np.ndarray, across: np.ndarray, altitudes: np.ndarray
) -> np.ndarray:
    """The amplitude of a seabed with no speckle, near 1, at some places in metres."""
    level = np.ones(across.shape, np.float32)

    def blotches(metres: float) -> np.ndarray:
        return smooth_noise(rng, level.shape, np.divide(level.shape, (along.max(), across.max())) * metres)

    if rng.random() < 0.3:
        floor = cv2.GaussianBlur(floors[rng.integers(len(floors))].astype(np.float32), (0, 0), 0.7)
        pixel = log_uniform(rng, 0.05, 0.2)
        x, y = (np.broadcast_to(each / pixel, level.shape).astype(np.float32) for each in (across, along))
        texture = cv2.remap(floor / max(floor.mean(), 1), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        level *= (texture + 0.02) ** rng.uniform(0.5, 1.2)
    if rng.random() < 0.45:  # rough ground, in stretches
        grain = log_uniform(rng, 0.3, 3)
        relief = (blotches(grain) + 0.4 * blotches(grain / 2.5)) * (0.6 + 0.5 * blotches(25)).clip(0, 1)
        level *= _shaded(relief * grain * log_uniform(rng, 0.015, 0.08), across, altitudes)
    if rng.random() < 0.3:  # ripples or sand waves
        wavelength = log_uniform(rng, 0.4, 8)
        bearing = rng.uniform(0, np.pi)
        phase = (along * np.sin(bearing) + across * np.cos(bearing)) * 2 * np.pi / wavelength
        phase += rng.uniform(1, 2.5) * blotches(wavelength * 4)
        level *= np.exp(np.sin(phase) * rng.uniform(0.2, 0.9) * (0.7 + 0.5 * blotches(15)).clip(0, 1.2))
    if rng.random() < 0.5:  # patches of another sediment
        edges = np.tanh((blotches(log_uniform(rng, 3, 25)) - rng.uniform(0, 1.2)) * log_uniform(rng, 0.5, 8))
        level *= np.exp(edges * rng.uniform(-0.5, 0.5))
    return level


def _blemish(rng: np.random.Generator, samples: np.ndarray) -> None:
    """Adds what a sonar hears that is not on the seabed."""
    pings, count = samples.shape
    if rng.random() < 0.4:  # fish, and other sonars
        for row, column in rng.integers((pings, count), size=(rng.integers(60), 2)):
            samples[row : row + rng.integers(1, 4), column : column + rng.integers(1, 8)] *= rng.uniform(2, 7)
    if rng.random() < 0.25:  # the surface, or a wake
        columns = rng.uniform(0.1, 0.7) * count + smooth_noise(rng, (pings, 1), (40, 1)) * count / 150
        strength = (rng.uniform(0.5, 3) + smooth_noise(rng, (pings, 1), (log_uniform(rng, 2, 30), 1))).clip(0)
        samples *= 1 + strength * np.exp(-(((np.arange(count) - columns) / (count * rng.uniform(0.001, 0.01))) ** 2))
    if rng.random() < 0.3:  # bubbles and roll
        for row in rng.integers(pings, size=rng.integers(12)):
            samples[row : row + rng.integers(1, 5), rng.integers(count) :] *= log_uniform(rng, 0.1, 2)


def generated(rng: np.random.Generator, floors: list[np.ndarray], pings: int) -> Stretch:
    """A line at any usual setting. One in four is speckle alone, and the rest may take a texture from `floors`."""
    far = log_uniform(rng, 20, 160)
    count = int(rng.choice([512, 1024, 2048, 4096], p=(0.3, 0.35, 0.25, 0.1)))
    step = np.clip(2 * far / SOUND * log_uniform(rng, 1.2, 4.5), 0.04, 0.6) if rng.random() < 0.75 else 0.12
    altitudes = far * rng.uniform(0.08, 0.3) * (1 + 0.03 * smooth_noise(rng, (pings, 1), (150, 1)))
    slant = (np.arange(count, dtype=np.float32) + 0.5) * far / count
    across = np.sqrt(np.maximum(slant**2 - altitudes**2, 0))
    is_plain = rng.random() < 0.25
    blur = (rng.uniform(0, 1.3), rng.uniform(0, 1.5)) if rng.random() < 0.45 else (0, 0)
    sides = []
    for _ in range(2):
        samples = speckle(rng, across.shape, blur) ** (1 if is_plain else rng.choice([1, rng.uniform(0.35, 1.5)]))
        if not is_plain:
            samples *= _seabed(rng, floors, np.arange(pings, dtype=np.float32)[:, None] * step, across, altitudes)
            _blemish(rng, samples)
        sides.append(samples * np.where(across > 0, 1, 0.04))
    ceiling = log_uniform(rng, 2.2, 5) if rng.random() < 0.3 else np.inf
    return Stretch(np.array(sides, np.float32), altitudes[:, 0], Resolution(far / count, float(step)), ceiling)
