"""A sonar contact among the pings as they were received: its outline in the view's waterfall, and its picture."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.sonar import water_column
from lssdet_edge.sonar.contacts import Contact
from lssdet_edge.sonar.lettering import Pen
from lssdet_edge.stream.view.echoes import SIDE
from lssdet_edge.stream.view.waterfall import ROW_HEIGHT, Cutting, Waterfall, as_jpeg

MARGIN = 96  # px around a contact, and three times as many on the side of its shadow
LARGEST = 480  # px, of a picture's side
LETTERS = 13  # px
QUALITY = 85


def mark_and_picture(
    contact: Contact, row_of: Callable[[int], int], waterfall: Waterfall
) -> tuple[NDArray[np.float64], bytes] | None:
    """(N, 2) pixels from the track and rows of its outline, and a JPEG. None if its pings have left memory.

    `row_of` gives a ping's row from its place in the contact's line.
    """
    assert contact.among_pings is not None
    indices, across, altitudes = contact.among_pings.T
    rows = np.array([row_of(int(index)) for index in indices])
    margin = MARGIN // ROW_HEIGHT
    cutting = waterfall.cut(rows.min() - margin, rows.max() + margin + 1)
    if cutting is None or rows.max() < cutting.top:
        return None
    reaches = cutting.reaches[np.maximum(rows - cutting.top, 0)]
    ranges = across if cutting.on_ground else _slant_ranges(contact, across, altitudes)
    ring = np.column_stack([np.clip(ranges / reaches, -1, 1) * SIDE, rows + 0.5])
    return ring, _picture(ring, cutting, contact.side == "port", float(np.median(reaches)) / SIDE)


def _slant_ranges(contact: Contact, across: NDArray[np.float64], altitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Port's are negative. Around a structure, the outline takes in the water column of its side."""
    if contact.kind == water_column.CLASS:
        return np.asarray(np.sign(across) * np.maximum(altitudes, abs(across)))
    at_the_track = -1 if contact.side == "port" else 1
    return np.asarray(np.where(across == 0, at_the_track, np.sign(across)) * np.hypot(across, altitudes))


def _picture(ring: NDArray[np.float64], cutting: Cutting, is_to_port: bool, pixel: float) -> bytes:
    """With the newest ping at the top, as in the waterfall. `pixel` is the metres of range in one."""
    left = max(int(ring[:, 0].min()) - MARGIN * (3 if is_to_port else 1), -SIDE)
    right = min(int(ring[:, 0].max()) + MARGIN * (1 if is_to_port else 3), SIDE)
    pixels = cutting.pixels[::-1, SIDE + left : SIDE + right]
    size = np.array([right - left, len(pixels) * ROW_HEIGHT])
    zoom = min(LARGEST / size.max(), 1)
    width, height = np.ceil(size * zoom).astype(int).tolist()
    picture = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR).convert("RGB")
    pen = Pen(picture, LETTERS)
    pen.outline((ring - (left, cutting.top + len(pixels))) * (zoom, -zoom * ROW_HEIGHT))
    pen.scale_bar(LETTERS / 2, height - LETTERS, pixel / zoom, width / 3)
    return as_jpeg(picture, QUALITY)
