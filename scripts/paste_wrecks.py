"""Makes sonar-wreck's training sets from the pictures and the masks of label_wrecks.py.

    python -m scripts.paste_wrecks DATA MASKS OBJECTS OUTPUT

OUTPUT/sctd and OUTPUT/klsg have the pictures, reduced as one with no scale is when it is searched. Those are filled by
their wreck. In OUTPUT/pasted a wreck is 9 to 80 m long and most of a tile is seabed, as on a survey line. The seabed
is KLSG's, or a waterfall of render_objects.py from the folder OBJECTS, whose small objects are then negatives.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from scripts import wreck_pictures
from scripts.render_objects import Pair, write
from scripts.seabed_objects import log_uniform
from scripts.wreck_pictures import read

TILE = 256
TILES = {"train": 2400, "val": 60}
LENGTHS = (28, 250)  # px, of 0.32 m
PICTURE_ZOOM = 0.5


def smooth_noise(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), (TILE, TILE), interpolation=cv2.INTER_CUBIC)


def zoomed(rng: np.random.Generator, zoom: float, *planes: np.ndarray) -> list[np.ndarray]:
    size = np.maximum(planes[0].shape[::-1] * np.exp(rng.uniform(-0.15, 0.15, 2)) * zoom, 8).astype(int)
    across, down = rng.choice([-1, 1], 2)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return [cv2.resize(plane, size, interpolation=method)[::down, ::across].astype(np.float32) for plane in planes]


def paste(rng: np.random.Generator, tile: np.ndarray, mask: np.ndarray, crop: np.ndarray, target: np.ndarray) -> None:
    """The crop fades out toward its edges, but never over its target. Its seabed gets about the tile's level."""
    if rng.random() < 0.25:
        crop, target = crop.T, target.T
    height, width = crop.shape
    ramps = [
        np.minimum(np.arange(side), np.arange(side)[::-1]) / max(side * rng.uniform(0.04, 0.2), 2)
        for side in crop.shape
    ]
    alpha = np.maximum(np.outer(*(ramp.clip(0, 1) for ramp in ramps)), cv2.GaussianBlur(target, (0, 0), 1.5))
    level = max(np.quantile(crop[target < 0.5], 0.65), np.quantile(crop, 0.98) / 8, 1)
    x, y = (rng.uniform(0.1, 0.9, 2) * TILE - (width / 2, height / 2)).astype(int)
    there = np.s_[max(y, 0) : y + height, max(x, 0) : x + width]
    here = np.s_[max(-y, 0) : TILE - y, max(-x, 0) : TILE - x]
    gain = np.quantile(tile[there], 0.6) / level * np.exp(rng.normal(0, 0.12))
    tile[there] += alpha[here] * (crop[here] * gain - tile[there])
    mask[there] = np.maximum(mask[there] * (alpha[here] < 0.5), target[here])


def seabed(rng: np.random.Generator, floors: list[np.ndarray]) -> np.ndarray:
    """One or two kinds, near 1, with patches of another brightness."""
    kinds = []
    for index in rng.integers(len(floors), size=rng.choice([1, 2])):
        (floor,) = zoomed(rng, np.exp(rng.uniform(-1.3, 0.3)), floors[index])
        floor = np.pad(floor / max(floor.mean(), 1), ((0, TILE), (0, TILE)), "reflect")
        x, y = rng.integers(np.subtract(floor.shape[::-1], TILE))
        kinds.append(1 + (floor[y : y + TILE, x : x + TILE] - 1) * rng.uniform(0.4, 1.0))
    share = (smooth_noise(rng, *rng.integers(2, 7, 2)) * rng.uniform(1, 6) + 0.5).clip(0, 1)
    return (kinds[0] * share + kinds[-1] * (1 - share)) * np.exp(
        smooth_noise(rng, *rng.integers(2, 14, 2)) * rng.uniform(0, 0.3)
    )


def waterfall(rng: np.random.Generator, lines: list[np.ndarray]) -> np.ndarray:
    """Part of one, with its seabed near 1, and 0 beyond it."""
    (line,) = zoomed(rng, log_uniform(rng, 0.22, 0.45), lines[rng.integers(len(lines))])
    down, across = (max(TILE - side, 0) // 2 + 1 for side in line.shape)
    line = np.pad(line / 64, ((down, down), (0, 0)), "reflect")
    line = np.pad(line, ((0, 0), (across, across)), "constant" if rng.random() < 0.4 else "reflect")
    y, x = rng.integers(np.subtract(line.shape, TILE - 1))
    return line[y : y + TILE, x : x + TILE]


def compose(rng: np.random.Generator, floors: list[np.ndarray], lines: list[np.ndarray], wrecks: list[Pair]) -> Pair:
    tile = waterfall(rng, lines) if rng.random() < 0.65 else seabed(rng, floors)
    has_data = tile > 0
    tile[~has_data] = 1
    mask = np.zeros((TILE, TILE), np.float32)
    for index in rng.integers(len(floors), size=rng.integers(2)):  # so that a seam is no sign of a wreck
        (floor,) = zoomed(rng, log_uniform(rng, 0.25, 0.9), floors[index])
        paste(rng, tile, mask, floor, np.zeros_like(floor))
    for index in rng.integers(len(wrecks), size=rng.choice(3, p=(0.35, 0.55, 0.1))):
        image, target = wrecks[index]
        length = max(cv2.minAreaRect(cv2.findNonZero(target))[1])
        crop, target = zoomed(rng, min(log_uniform(rng, *LENGTHS) / length, 1.2), image, target)
        paste(rng, tile, mask, crop, target / 255)
    if rng.random() < 0.15:  # lost pings, or the shadow of a mast
        y, x = rng.integers(TILE, size=2)
        tile[y : y + rng.integers(1, 6), x * rng.integers(2) :] *= rng.uniform(0, 0.4)
    tile *= 1 + rng.uniform(0, 0.1) * rng.standard_normal(tile.shape, np.float32)
    image = (tile * rng.uniform(50, 75)).clip(1, 255).astype(np.uint8)
    return image * has_data, (mask > 0.5) * has_data * np.uint8(255)


def reduced(pairs: list[Pair]) -> Iterator[Pair]:
    for pair in pairs:
        image, mask = (cv2.resize(plane, None, None, PICTURE_ZOOM, PICTURE_ZOOM, cv2.INTER_AREA) for plane in pair)
        yield image, (mask > 127) * np.uint8(255)


def main(data: Path, masks: Path, objects: Path, output: Path) -> None:
    rng = np.random.default_rng(0)
    all_wrecks = wreck_pictures.wrecks(data)
    all_floors = wreck_pictures.seabeds(data)
    for part, count in TILES.items():
        floors = [each.image for each in all_floors if each.is_held_out == (part == "val")]
        lines = [read(path) for path in sorted(objects.glob(f"{part}/images/*.png")) if "sdvd" not in path.stem]
        sctd, klsg = [], []
        for picture in all_wrecks:
            mask = read(masks / f"{picture.name}.png")
            is_labelled = len(picture.boxes) or 0.03 < (mask > 0).mean() < 0.7
            if is_labelled and picture.is_held_out == (part == "val"):
                (sctd if picture.name.startswith("sctd") else klsg).append((picture.image, mask))
        # A body is no wreck. SDVD's other tiles are left out, as some show boats.
        bodies = [path for path in sorted(data.glob(f"sdvd/{part}/masks/*")) if read(path).max() > 127]
        empty = floors[::2] + [read(path.parents[1] / "images" / path.name) for path in bodies]
        write(reduced(sctd), output / "sctd" / part)
        write(reduced(klsg + [(image, np.zeros_like(image)) for image in empty]), output / "klsg" / part)
        write((compose(rng, floors, lines, sctd + klsg) for _ in range(count)), output / "pasted" / part)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
