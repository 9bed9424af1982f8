"""Finds ships in SAR imagery. Names load on first use, so that `lssdet --help` and `ops` need no runtime library."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from lssdet_edge.errors import LssDetError

if TYPE_CHECKING:
    from lssdet_edge.runtime.detector import Detections, Detector

__all__ = ["Detections", "Detector", "LssDetError"]
__version__ = "0.1.0"

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("lssdet_edge.runtime.detector"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
