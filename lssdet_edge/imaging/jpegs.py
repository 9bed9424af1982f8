"""Decoding a small, plain JPEG directly. Opening it with GDAL would take longer than searching it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.files import sidecars

MOST_BYTES = 2**20
MOST_PIXELS = 2**22
END_OF_IMAGE = b"\xff\xd9"  # GDAL keeps a mask after it


def plain_jpeg(path: Path) -> NDArray[np.uint8] | None:
    """Its grey pixels, or None where GDAL is needed: to place it, to mask it, or to say what is wrong with it."""
    if not path.name.lower().endswith((".jpg", ".jpeg")):
        return None
    import simplejpeg

    try:
        if not 0 < path.stat().st_size <= MOST_BYTES or sidecars(path):
            return None
        content = path.read_bytes()
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        if height * width > MOST_PIXELS or colours not in ("Gray", "YCbCr") or not content.endswith(END_OF_IMAGE):
            return None
        return np.asarray(simplejpeg.decode_jpeg(content, "GRAY", strict=True))[..., 0]
    except (OSError, ValueError):
        return None
