"""Drawing what was found on its image: boxes around ships, and outlines around sonar targets."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lssdet_edge.files import replacing
from lssdet_edge.imaging.boxes import OUTWARD, Floats
from lssdet_edge.imaging.strips import Strip, join, paint
from lssdet_edge.outputs.writers import PICTURE_SUFFIXES, check_suffix

MAX_PIXELS = 2 * 4096**2  # of a waterfall's picture, which is long and thin
COLOUR = (255, 200, 0)
ALERT = (255, 70, 70)
CLEARANCE = 2  # px between a target and its outline, which would otherwise hide a small one
LABEL_HEIGHT = 12  # px
BRIGHTEN = [round(255 * (level / 255) ** 0.7) for level in range(256)]  # sea and seabed are too dark for a screen


class Outlined(Protocol):
    """A target with a mask."""

    @property
    def blob(self) -> Strip:
        """Its part of the image's mask."""

    @property
    def label(self) -> str:
        """What is written beside it."""


def draw_boxes(image: Image.Image, xyxy: Floats, labels: Sequence[str], alerts: Sequence[bool]) -> Image.Image:
    """A colour copy of the image, with a labelled outline around each box, in red for those with an alert."""
    picture = image.convert("RGB")
    draw = ImageDraw.Draw(picture)
    outlines = xyxy + OUTWARD * CLEARANCE
    for outline, label, alert in zip(outlines.tolist(), labels, alerts, strict=True):
        colour = ALERT if alert else COLOUR
        draw.rectangle(outline, outline=colour)
        _label(draw, outline[0], outline[1], label, colour)
    return picture


def draw_outlines(
    strips: Iterable[Strip], shape: tuple[int, int], targets: Iterable[Outlined], least_factor: int
) -> Image.Image:
    """The image that the strips make, reduced so many times or more, with each target outlined."""
    factor = max(least_factor, math.ceil(math.sqrt(math.prod(shape) / MAX_PIXELS)))
    picture = _reduced(strips, shape, factor)
    draw = ImageDraw.Draw(picture)
    for target in targets:
        blob = join([target.blob], factor)
        cells = blob.values.reshape(len(blob.values) // factor, factor, -1, factor).any((1, 3))
        inside = Image.fromarray(np.pad(cells, CLEARANCE).view(np.uint8) * np.uint8(255))
        outer = np.asarray(inside.filter(ImageFilter.MaxFilter(2 * CLEARANCE + 1)))
        inner = np.asarray(inside.filter(ImageFilter.MaxFilter(2 * CLEARANCE - 1)))
        x = blob.left // factor - CLEARANCE
        y = blob.top // factor - CLEARANCE
        draw.bitmap((x, y), Image.fromarray(outer > inner), COLOUR)
        _label(draw, x, y, target.label)
    return picture


def save_picture(picture: Image.Image, path: Path) -> None:
    """As PNG or JPEG, by the name's suffix."""
    check_suffix(path, PICTURE_SUFFIXES)
    with replacing(path) as partial:
        picture.save(partial, compress_level=1, quality=90)


def _reduced(strips: Iterable[Strip], shape: tuple[int, int], factor: int) -> Image.Image:
    height, width = shape
    picture = Image.new("RGB", (math.ceil(width / factor), math.ceil(height / factor)))
    waiting = Strip(0, 0, np.empty((0, width), np.uint8))  # rows that do not yet fill a row of the picture
    for strip in strips:
        waiting = paint([waiting, strip], waiting.top, 0, strip.bottom, width, np.uint8)
        left_over = strip.bottom % factor if strip.bottom < height else 0
        ready = len(waiting.values) - left_over
        if ready:
            picture.paste(Image.fromarray(waiting.values[:ready]).reduce(factor), (0, waiting.top // factor))
            waiting = waiting.rows(ready)
    return picture


def _label(draw: ImageDraw.ImageDraw, left: float, top: float, text: str, colour: tuple[int, ...] = COLOUR) -> None:
    draw.text((max(left, 0), max(top - LABEL_HEIGHT, 0)), text, colour, _font())


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(10)
