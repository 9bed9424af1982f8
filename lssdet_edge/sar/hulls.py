"""A ship's length, width and axis, from the bright pixels in its box."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

BRIGHT = 0.4  # of the way from the box's darkest pixel to its brightest
ENOUGH = 24  # px across a box: a wider one is sampled
BEAM = 3.6  # standard deviations across the axis: 3.46 for a rectangle, and 4 for an ellipse


def measure(pixels: NDArray[np.uint8]) -> tuple[float, float, float]:
    """The length and width in pixels, and the axis's angle from x toward y. `pixels` are those of the box."""
    step = max(min(pixels.shape) // ENOUGH, 1)
    pixels = pixels[::step, ::step]
    low, high = int(pixels.min()), int(pixels.max())
    y, x = np.nonzero(pixels >= math.ceil(low + BRIGHT * (high - low)))
    points = x + 1j * y
    # Sidelobes run along the image's axes, and would turn the hull's. A second pass leaves out what lies far abeam.
    for again in (True, False):
        points = points - complex(points.sum()) / len(points)
        moment = complex((points * points).sum())
        angle = math.atan2(moment.imag, moment.real) / 2
        turned = points * complex(math.cos(angle), -math.sin(angle))
        abeam = turned.imag**2
        variance = float(abeam.sum()) / len(points)
        if not again or len(points := points[abeam <= 4.5 * variance + 0.25]) == len(abeam):
            break
    length = float(turned.real.max() - turned.real.min()) + 1
    return step * length, step * min(BEAM * math.sqrt(variance + 1 / 12), length), angle


def on_ground(hulls: NDArray[np.floating], steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of `measure` as length and width in metres, and a bearing from 0 to 180. `steps` is from `ground_steps`."""
    length, width, angle = hulls.T
    axis = np.cos(angle)[:, None] * steps[:, 0] + np.sin(angle)[:, None] * steps[:, 1]
    along = np.hypot(*axis.T)
    across = np.abs(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0]) / np.maximum(along, 1e-12)
    length, width = length * along, width * across
    bearing = np.degrees(np.arctan2(*axis.T)) + 90 * (width > length)  # as it can be, where pixels are oblong
    return np.column_stack([np.maximum(length, width), np.minimum(length, width), bearing % 180])
