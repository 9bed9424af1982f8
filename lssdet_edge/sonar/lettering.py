"""What the pictures of a sonar line share: their tone, outlines, text and scale bar."""

from __future__ import annotations

import functools
import math

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lssdet_edge.outputs.drawing import BRIGHTEN, CLEARANCE, COLOUR
from lssdet_edge.sonar.contacts import Contact, ring_around

WHITE = (255, 255, 255)


def brightened(picture: Image.Image) -> Image.Image:
    """In colour, and lighter, as levelled seabed is too dark for a screen."""
    return picture.point(BRIGHTEN * len(picture.getbands())).convert("RGB")


def zoomed_ring(contact: Contact, track_column: int, zoom: float) -> NDArray[np.float64]:
    """A contact's outline in a waterfall that is drawn `zoom` times as large, with x from the track."""
    # It is the middle of the first row that lies at the first ping, at any scale.
    return (ring_around(contact.blob) - np.array([track_column, 0.5])) * zoom + np.array([0, 0.5])


class Pen:
    """Draws on a picture, with letters `size` pixels high."""

    def __init__(self, picture: Image.Image, size: int):
        self.size = size
        self._draw = ImageDraw.Draw(picture)

    def write(self, x: float, y: float, text: str, anchor: str = "la", colour: tuple[int, int, int] = WHITE) -> None:
        """With a black rim, so that it shows on any seabed. `anchor` is Pillow's."""
        self._draw.text((x, y), text, colour, font(self.size), anchor, stroke_width=1, stroke_fill=(0, 0, 0))

    def outline(self, ring: NDArray[np.float64]) -> None:
        """A little outside the ring, so as not to hide a small target."""
        around = shapely.get_coordinates(shapely.polygons(ring).buffer(CLEARANCE, 2).exterior)
        self._draw.line(around.ravel().tolist(), COLOUR, max(self.size // 12, 1))

    def scale_bar(self, x: float, y: float, pixel: float, longest: float) -> None:
        """A round number of metres, in at most `longest` pixels from x, with its length written after it."""
        metres = round_down(longest * pixel)
        end = x + metres / pixel
        self._draw.rectangle((x, y - self.size / 6, end, y + self.size / 6), WHITE, (0, 0, 0))
        self.write(end + self.size / 3, y, f"{metres:g} m", "lm")


def round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return max(step * power for step in (1, 2, 5) if step * power <= value * (1 + 1e-9))


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own."""
    return ImageFont.load_default(size)
