"""An image with its detections drawn on it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lssdet_edge.files import replacing
from lssdet_edge.runtime.detector import Detections
from lssdet_edge.sar.scene import Source, open_scene

MAX_SIDE = 4096
STRIP_ROWS = 128  # of the picture, read at a time
COLOUR = (255, 200, 0)
CLEARANCE = 2  # px between a box and its outline, which would otherwise hide a small ship


def write_preview(source: Source, found: Detections, path: Path) -> None:
    """A scene longer than MAX_SIDE is reduced by a whole factor."""
    height, width = found.shape
    factor = -(-max(height, width) // MAX_SIDE)
    step = STRIP_ROWS * factor
    with open_scene(source, found.unit) as scene:
        strips = (Image.fromarray(scene[top : min(top + step, height), :]) for top in range(0, height, step))
        grey = np.vstack([np.asarray(strip.reduce(factor)) for strip in strips])
    picture = Image.fromarray(grey).convert("RGB")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(10)
    outlines = found.xyxy / factor + np.array([-1, -1, 1, 1]) * CLEARANCE
    for outline, score, label in zip(outlines.tolist(), found.scores, found.classes, strict=True):
        draw.rectangle(outline, outline=COLOUR)
        name = f"{found.names[label]} " if len(found.names) > 1 else ""
        draw.text((max(outline[0], 0), max(outline[1] - 12, 0)), f"{name}{score:.2f}", COLOUR, font)
    with replacing(path) as partial:
        picture.save(partial, compress_level=1, quality=90)
