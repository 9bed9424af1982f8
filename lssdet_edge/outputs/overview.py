"""A reduced picture of a whole scene, made from the pixels that a search reads anyway."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.imaging.bands import Slices
from lssdet_edge.imaging.scene import Scene
from lssdet_edge.imaging.tiling import READ_ROWS
from lssdet_edge.outputs.report.content import Frame

LONGEST = 4096  # px


class Overview:
    """Each of its pixels is the mean of `factor` by `factor` of the scene's.

    Once it is completed, `frame` says how a georeferenced scene lies on the ground.
    """

    def __init__(self, shape: tuple[int, int]):
        self.factor = math.ceil(max(shape) / LONGEST)
        self.pixels = np.zeros([math.ceil(side / self.factor) for side in shape], np.uint8)
        self.frame: Frame | None = None
        self._seen = np.zeros(self.pixels.shape, bool)

    def watching(self, scene: Scene) -> Scene:
        """The same scene, which adds whatever is read from it to this."""

        def read(slices: Slices) -> NDArray[np.uint8]:
            pixels = scene[slices]
            if pixels.size:
                self._add(pixels, slices[0].start or 0, slices[1].start or 0)
            return pixels

        return replace(scene, read=read)

    def completed(self, scene: Scene) -> Overview:
        """Reads the rows that it has not seen whole."""
        height, width = scene.shape
        rows = math.ceil(READ_ROWS / self.factor)
        for first in range(0, len(self.pixels), rows):
            if not self._seen[first : first + rows].all():
                top = first * self.factor
                self._add(scene[top : min(top + rows * self.factor, height), 0:width], top, 0)
        if scene.locate:
            self.frame = Frame.on_the_ground(scene.locate, np.array([width, height]) / 2)
        return self

    def within(self, longest: int) -> tuple[Image.Image, int]:
        """As a picture of at most so many pixels a side, and how many times smaller that is than the scene."""
        further = math.ceil(max(self.pixels.shape) / longest)
        return Image.fromarray(self.pixels).reduce(further), self.factor * further

    def _add(self, pixels: NDArray[np.uint8], top: int, left: int) -> None:
        """What lies before the first whole square is left to the window before it, which has a part of that square."""
        pixels = pixels[-top % self.factor :, -left % self.factor :]
        row = math.ceil(top / self.factor)
        column = math.ceil(left / self.factor)
        height, width = (math.ceil(side / self.factor) for side in pixels.shape)
        place = np.s_[row : row + height, column : column + width]
        if not self._seen[place].all():
            self.pixels[place] = pixels if self.factor == 1 else np.asarray(Image.fromarray(pixels).reduce(self.factor))
            self._seen[place] = True
