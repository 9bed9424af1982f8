"""Finds ships in SAR imagery, and targets in side-scan sonar.

Names load on first use, so that `lssdet --help` and `ops` need no runtime library.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from lssdet_edge.errors import LssDetError

if TYPE_CHECKING:
    from lssdet_edge.runtime.detections import Detections
    from lssdet_edge.runtime.detector import Detector
    from lssdet_edge.runtime.segmenter import Contact, Segmentation, Segmenter

__all__ = ["Contact", "Detections", "Detector", "LssDetError", "Segmentation", "Segmenter"]
__version__ = "0.3.0"

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name in __all__:
        module = "detector" if name in ("Detections", "Detector") else "segmenter"
        return getattr(importlib.import_module(f"lssdet_edge.runtime.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
