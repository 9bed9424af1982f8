"""Makes sonar-object's training set: objects rendered into pings, which then go through the waterfall.

    python -m scripts.render_objects DATA OUTPUT

Some are in real pings and some in generated ones. All else in those pings is a negative.
Nothing here comes from a set that is for academic use only.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from scripts import seabed_lines
from scripts.seabed_lines import Stretch, smooth_noise, speckle
from scripts.seabed_objects import PEBBLE, Heard, Solid, cast, log_uniform, random_solid
from scripts.wreck_pictures import read

PIXEL = 0.08  # m
SDVD_PIXEL = 0.035
PINGS = 350  # of a stretch
TEXTURE = 220  # px
STRETCHES = {"train": {"real": 90, "generated": 130}, "val": {"real": 4, "generated": 4}}
PIXELS_AN_OBJECT = 130**2
LONGEST_SHADOW = 20.0  # m
FEWEST_ECHOES = 3  # pings or samples along an object
LEAST_EVIDENCE = 14.0  # to be taught a fainter object is to be taught to mark speckle
NADIR = 0.35  # of the altitude: nearer to the track, a waterfall shows little

Pair = tuple[np.ndarray, np.ndarray]  # an image and its mask


def mixed(rng: np.random.Generator, samples: np.ndarray, heard: Heard, beam: float) -> np.ndarray:
    """The samples with an object of some material among them. `beam` is the beam's spread, in pings."""
    level = cv2.blur(samples, (31, 15), borderType=cv2.BORDER_REFLECT)
    # A smooth object is bright only where it faces the sonar, and a rough or overgrown one all over.
    smoothness = rng.choice([0, rng.uniform(0, 1), 1], p=(0.3, 0.45, 0.25))
    strength = log_uniform(rng, 1.8 - 0.8 * smoothness, 7 - 4 * smoothness)
    lit = heard.echo + (1 - smoothness) * heard.extent * (heard.echo == 0) * rng.integers(2)
    echo = np.where(lit > 0, lit.clip(0, 30) ** smoothness, 0) * strength**2
    echo = echo * np.exp(smooth_noise(rng, echo.shape, (3, 6)) * rng.choice([0, rng.uniform(0, 0.9)]))
    seabed = heard.seabed + (1 - heard.seabed) * log_uniform(rng, 0.04, 0.45) ** 2
    echo, seabed = (cv2.GaussianBlur(each, (0, 0), sigmaX=0.4, sigmaY=beam) for each in (echo, seabed))
    grain = samples if rng.random() < 0.5 else level * speckle(rng, echo.shape) ** rng.uniform(0.1, 1)
    return np.sqrt(samples**2 * seabed + grain**2 * echo)


def evidence(before: np.ndarray, after: np.ndarray, line: Stretch) -> float:
    """How much an object shows: the squared change of log amplitude, summed over what a waterfall resolves."""
    floor = 0.2 * before.mean() + 1e-9
    old, new = (np.log(cv2.blur(each.clip(0, line.ceiling).astype(float), (3, 1)) + floor) for each in (before, after))
    return float(np.square(new - old).sum() * np.prod(np.minimum(np.divide(line.resolution, PIXEL), 1)))


def place(rng: np.random.Generator, line: Stretch, solid: Solid, taken: np.ndarray, mask: np.ndarray | None) -> None:
    """Renders it at a random place, unless that is `taken` or it would not show there."""
    spacing, step = line.resolution
    side = rng.integers(2)
    middle = rng.uniform(0, len(line) - 1)
    altitude = float(line.altitudes[int(middle)])
    reach = math.sqrt(max(line.far**2 - altitude**2, 0))
    nearest = 0.5 * altitude + solid.radius
    if nearest > reach - solid.radius:
        return
    ground_range = rng.uniform(nearest, reach - solid.radius)
    solid = solid._replace(height=min(solid.height, altitude * min(LONGEST_SHADOW / ground_range, 1) / 2))
    half = solid.radius / step + 3
    pings = np.arange(max(int(middle - half), 0), min(int(middle + half) + 1, len(line)))
    heard = cast(solid, (pings - middle) * step, ground_range, altitude, spacing)
    window = np.s_[side, pings[0] : pings[-1] + 1, heard.first : heard.first + heard.echo.shape[1]]
    count = taken[window].shape[1]
    if not count or taken[window].any() or (mask is not None and heard.extent.any(1).sum() < FEWEST_ECHOES):
        return
    heard = Heard(heard.first, *(plane[:, :count] for plane in heard[1:]))
    beam = min(ground_range * math.radians(rng.uniform(0, 0.4)), solid.length / 5) / step * rng.integers(2) + 0.01
    samples = mixed(rng, line.samples[window], heard, beam)
    if mask is not None:
        is_under_the_sonar = heard.first * spacing < math.hypot(altitude, NADIR * altitude)
        if is_under_the_sonar or evidence(line.samples[window], samples, line) < LEAST_EVIDENCE:
            return
        mask[window] = heard.extent
    line.samples[window] = samples
    taken[window] = True


def rendered(rng: np.random.Generator, line: Stretch) -> Pair:
    """A stretch with objects, at the scale at which it would be searched."""
    pixel = PIXEL * line.resolution.pooling(PIXEL)
    taken, targets = np.zeros((2, *line.samples.shape), bool)
    count = round(2 * line.far * len(line) * line.resolution.along / pixel**2 / PIXELS_AN_OBJECT)
    for _ in range(count):
        solid = random_solid(rng)
        if solid.length > max(FEWEST_ECHOES * line.resolution.across, 5 * pixel):
            place(rng, line, solid, taken, targets)
    for _ in range(count * rng.choice([0, 0, 2])):
        place(rng, line, random_solid(rng, PEBBLE), taken, None)

    image, pings = line.drawn(pixel)
    across = (np.arange(image.left, image.right) + 0.5) * pixel
    samples = (np.hypot(across, line.altitudes[pings, None]) / line.resolution.across).astype(int)
    mask = targets[(across > 0).astype(int), pings[:, None], samples.clip(0, targets.shape[2] - 1)]
    return image.values, (mask & (image.values > 0)) * np.uint8(255)


def real_lines(data: Path, part: str) -> list[Stretch]:
    lines = []
    for name, held in seabed_lines.HELD_OUT.items():
        line = seabed_lines.recorded(data / name)
        lines += [line[held]] if part == "val" else [line[: held.start], line[held.stop :]]
    return lines


def textures(lines: list[Stretch]) -> list[np.ndarray]:
    """Squares of real seabed, clear of the track, each also turned on its side."""
    squares = []
    for line in lines:
        image, _ = line.drawn(PIXEL)
        for top in range(0, image.bottom - TEXTURE, TEXTURE):
            for left in (-image.left - TEXTURE - 40, -image.left + 40):
                square = image.values[top : top + TEXTURE, left : left + TEXTURE]
                squares += [square, square.T]
    return squares


def reduced_sdvd(data: Path) -> Iterator[Pair]:
    """SDVD's effigy as a waterfall would show it, with the tiles side by side. Its other tiles hold boulders."""
    masks = {path: read(path.parents[1] / "masks" / path.name) for path in sorted(data.glob("sdvd/train/images/*"))}
    pairs = [(read(path), mask) for path, mask in masks.items() if mask.max() > 127]
    for zoom in (SDVD_PIXEL / PIXEL, 1.3 * SDVD_PIXEL / PIXEL):
        for pair in pairs:
            image, mask = (cv2.resize(plane, None, None, zoom, zoom, cv2.INTER_AREA) for plane in pair)
            yield image, (mask > 127) * np.uint8(255)


def write(pairs: Iterable[Pair], folder: Path, prefix: str = "") -> None:
    for number, pair in enumerate(tqdm(pairs, str(folder))):
        for name, plane in zip(("images", "masks"), pair, strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / name / f"{prefix}{number:04}.png"), plane)


def main(data: Path, output: Path) -> None:
    rng = np.random.default_rng(0)
    for part, counts in STRETCHES.items():
        lines = real_lines(data, part)
        floors = textures(lines)
        real = (seabed_lines.varied(rng, lines[number % len(lines)], PINGS) for number in range(counts["real"]))
        generated = (seabed_lines.generated(rng, floors, PINGS) for _ in range(counts["generated"]))
        for name, stretches in {"real": real, "generated": generated}.items():
            write((rendered(rng, stretch) for stretch in stretches), output / part, f"{name}-")
    write(reduced_sdvd(data), output / "train", "sdvd-")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
