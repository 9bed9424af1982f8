"""A wreck's outline, cut back from what the coarse network marks to what the waterfall shows of its hull."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.sonar.series import running_median
from lssdet_edge.sonar.shadows import DARK
from lssdet_edge.sonar.waterfall import SEABED_LEVEL

BRIGHT = 1.6  # times the seabed's level
WIDEST_FRINGE = 1.5  # m of plain seabed that the network may mark before a hull
STEADY_OVER = 1.0  # m along the track, each way, over which an edge is smoothed
LEAST_KEPT = 0.3  # of a blob, or else it stays as it is


def hull_of(blob: Strip, pixels: Strip, pixel: float) -> Strip:
    """A blob less the shadow along its far edge, and the plain seabed along its near one.

    Args:
        blob: The wreck, on the starboard side. Mirror both strips for one to port.
        pixels: The levelled waterfall around it.
        pixel: The side of a pixel in metres.
    """
    under = paint([pixels], blob.top, blob.left, blob.bottom, blob.right, np.uint8).values
    is_known = (blob.values > 0) & (under > 0)
    edges = np.column_stack([_near_edges(under, is_known, pixel), _far_edges(under, is_known)])
    near, far = np.hsplit(running_median(edges.astype(float), round(STEADY_OVER / pixel)), 2)
    columns = np.arange(under.shape[1])
    hull = blob.values * ((columns >= near) & (columns < far))
    if np.count_nonzero(hull) < LEAST_KEPT * np.count_nonzero(blob.values):
        return blob
    return Strip(blob.top, blob.left, hull).trimmed() or blob


def _near_edges(pixels: NDArray[np.uint8], is_known: NDArray[np.bool_], pixel: float) -> NDArray[np.intp]:
    """Each row's first column that is unlike seabed, but no further in than a fringe can reach."""
    level = np.asarray(Image.fromarray(pixels).filter(ImageFilter.BoxBlur(1))) / SEABED_LEVEL
    first = is_known.argmax(1)
    first_unlike = (is_known & ((level > BRIGHT) | (level < DARK))).argmax(1)
    return np.clip(first_unlike, first, first + round(WIDEST_FRINGE / pixel))


def _far_edges(pixels: NDArray[np.uint8], is_known: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each row's column that has the most darkness from it on.

    So a dark hold stays, as the far side of the hull is bright, and a thin spar out in the shadow does not.
    """
    darkness = np.where(is_known, DARK - pixels / np.float32(SEABED_LEVEL), 0)
    from_each_on = np.cumsum(np.pad(darkness, ((0, 0), (0, 1)))[:, ::-1], 1)[:, ::-1]
    return np.asarray(from_each_on.argmax(1))
