"""A sonar contact among the pings as they were received: its outline in the view's waterfall, and its picture."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.sonar import water_column
from lssdet_edge.sonar.contacts import Contact
from lssdet_edge.stream.log import Entry
from lssdet_edge.stream.view.echoes import SIDE
from lssdet_edge.stream.view.history import Shown
from lssdet_edge.stream.view.waterfall import ROW_HEIGHT, Waterfall, as_jpeg

MARGIN = 96  # px around a contact, and three times as many on the side of its shadow
QUALITY = 85


def shown(entry: Entry, contact: Contact, row_of: Callable[[int], int], waterfall: Waterfall) -> Shown:
    """It has no mark or picture if its pings have left memory. `row_of` gives a ping's row from its place in the line.

    The mark has the outline's `ring` and the picture's `box`, in pixels from the track and rows, the `pixel`'s
    metres of range, and a `row`'s metres of track.
    """
    assert contact.among_pings is not None
    indices, across, along, altitudes = contact.among_pings.T
    rows = np.array([row_of(int(index)) for index in indices])
    margin = MARGIN // ROW_HEIGHT
    cutting = waterfall.cut(int(rows.min()) - margin, int(rows.max()) + margin + 1)
    if cutting is None or rows.max() < cutting.top:
        return Shown(entry.line, entry.contact)
    reaches = cutting.reaches[np.maximum(rows - cutting.top, 0)]
    ranges = across if cutting.on_ground else _slant_ranges(contact, across, altitudes)
    columns = np.clip(ranges / reaches, -1, 1) * SIDE
    is_to_port = contact.side == "port"
    left = max(int(columns.min()) - MARGIN * (3 if is_to_port else 1), -SIDE)
    right = min(int(columns.max()) + MARGIN * (1 if is_to_port else 3), SIDE)
    pixels = np.concatenate([part[:, SIDE + left : SIDE + right] for part in cutting.parts])
    mark = {
        "ring": np.column_stack([columns.round(1), rows + 0.5]).tolist(),
        "box": (left, cutting.top, right, cutting.top + len(pixels)),
        "pixel": float(reaches[0]) / SIDE,
        "row": float(np.ptp(along) / max(np.ptp(rows), 1)),
    }
    return Shown(entry.line, entry.contact, mark, as_jpeg(Image.fromarray(pixels), QUALITY))


def _slant_ranges(contact: Contact, across: NDArray[np.float64], altitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Port's are negative. Around a structure, the outline takes in the water column of its side."""
    if contact.kind == water_column.CLASS:
        return np.asarray(np.sign(across) * np.maximum(altitudes, abs(across)))
    at_the_track = -1 if contact.side == "port" else 1
    return np.asarray(np.where(across == 0, at_the_track, np.sign(across)) * np.hypot(across, altitudes))
