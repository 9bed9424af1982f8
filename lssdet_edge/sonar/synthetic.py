"""Generated side-scan images, for the demo and for checking exports. No model is trained on them."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

# A body of length 1, as strokes: x1, y1, x2, y2 and width.
LIMBS = [
    (-0.5, 0, -0.36, 0, 0.13),
    (-0.36, 0, 0.05, 0, 0.24),
    (0.05, -0.06, 0.5, -0.1, 0.12),
    (0.05, 0.06, 0.5, 0.1, 0.12),
    (-0.28, 0, -0.2, 0.33, 0.09),
    (-0.28, 0, -0.22, -0.33, 0.09),
]
LENGTH = 54  # px, of a body
FRAMES = 15  # of a wreck
SPACING = 170  # px, of the cells that each hold one body or none


def generate(height: int, width: int, seed: int = 0) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Speckled seabed with body-shaped targets that cast shadows to the right, and the targets' mask."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("L", (width, height))
    draw = ImageDraw.Draw(canvas)
    rows, columns = max(height // SPACING, 1), max(width // SPACING, 1)
    for cell in rng.permutation(rows * columns)[: math.ceil(rows * columns / 3)]:
        row, column = divmod(cell, columns)
        centre = ((column, row) + rng.uniform(0.35, 0.65, 2)) * (width / columns, height / rows)
        # Points are complex numbers, so that a product turns and scales them.
        axis = LENGTH * rng.uniform(0.85, 1.15) * np.exp(2j * np.pi * rng.random())
        for x1, y1, x2, y2, thickness in LIMBS:
            ends = [complex(x, y) * axis + complex(*centre) for x, y in ((x1, y1), (x2, y2))]
            draw.line([(end.real, end.imag) for end in ends], 255, round(thickness * abs(axis)))
    return _heard(canvas, rng, shadow_length=16), np.asarray(canvas) > 0


def generate_wreck(height: int, width: int, seed: int = 0) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Likewise with the rim and the frames of an open hull in the right half, and the mask of the whole hull."""
    along = np.linspace(-1, 1, FRAMES)
    half_beams = 0.27j * np.sqrt(1 - np.maximum(along, -0.8 * along) ** 2.5)
    keel = 0.36 * height * np.exp(1.4j)
    middle = complex(0.72 * width, height / 2)
    port, starboard = (
        [(end.real, end.imag) for end in (along + side * half_beams) * keel + middle] for side in (1, -1)
    )
    canvas, hull = Image.new("L", (width, height)), Image.new("L", (width, height))
    ImageDraw.Draw(hull).polygon(port + starboard[::-1], 255)
    draw = ImageDraw.Draw(canvas)
    draw.line([*port, *starboard[::-1], port[0]], 255, 12)
    for frame in zip(port, starboard, strict=True):
        draw.line(frame, 200, 7)
    return _heard(canvas, np.random.default_rng(seed), shadow_length=80), np.asarray(hull) > 0


def _heard(canvas: Image.Image, rng: np.random.Generator, shadow_length: int) -> NDArray[np.uint8]:
    """What is drawn on the canvas, as echoes with shadows on a speckled seabed."""
    width, height = canvas.size
    mask = np.asarray(canvas) > 0
    echo = np.asarray(canvas.filter(ImageFilter.GaussianBlur(1))) / 255
    shadow = np.max([np.pad(echo, ((0, 0), (shift, 0)))[:, :width] for shift in range(2, shadow_length, 2)], 0)
    patches = Image.fromarray(rng.normal(1, 0.12, (height // 48 + 2, width // 48 + 2)).astype(np.float32))
    seabed = np.asarray(patches.resize((width, height), Image.Resampling.BICUBIC)) * (1 - 0.7 * shadow)
    speckle = np.where(mask, rng.gamma(4, 1 / 4, mask.shape), rng.gamma(9, 1 / 9, mask.shape))
    return (55 * (seabed + echo * (3.0 - seabed)) * speckle).clip(1, 255).astype(np.uint8)
