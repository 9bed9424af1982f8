"""The real pictures that the sonar models learn from: KLSG's crops, and SCTD's training part."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lssdet_edge.datasets.coco import read_coco

BLOCK, HELD_OUT = 25, 8  # KLSG's neighbouring numbers are often one wreck, so validation takes every eighth run of 25.
HELD_OUT_OF_SCTD = 5  # one picture in so many


class Picture(NamedTuple):
    """Grey pixels, with the boxes of its wrecks and aircraft. Most of KLSG's have none drawn."""

    name: str
    image: np.ndarray
    boxes: np.ndarray
    is_held_out: bool


def read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def _of_klsg(path: Path) -> Picture:
    image = read(path)
    boxes = np.empty((0, 4))
    if path.with_suffix(".txt").exists() and path.with_suffix(".txt").stat().st_size:
        centres, sizes = np.hsplit(np.loadtxt(path.with_suffix(".txt"), ndmin=2)[:, 1:], 2)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) * np.tile(image.shape[::-1], 2)
    return Picture(path.stem, image, boxes, int(path.stem.split("-")[-1]) // BLOCK % HELD_OUT == 1)


def seabeds(data: Path) -> list[Picture]:
    return [_of_klsg(path) for path in sorted(data.glob("klsg/seafloor/*.jpg"))]


def wrecks(data: Path) -> list[Picture]:
    pictures = [_of_klsg(path) for path in sorted([*data.glob("klsg/ship/*.jpg"), *data.glob("klsg/plane/*.jpg")])]
    sctd = read_coco(data / "sctd" / "train.json")
    for number, sample in enumerate(sctd.samples):
        boxes = sample.xyxy[sample.classes != sctd.classes.index("human")]
        if len(boxes):
            name = f"sctd-{sample.image.stem}"
            pictures.append(Picture(name, read(sample.image), boxes, number % HELD_OUT_OF_SCTD == 2))
    return pictures
