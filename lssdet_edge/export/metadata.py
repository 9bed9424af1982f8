"""What an exported ONNX file says of itself, so that a program needs nothing else to use it."""

from __future__ import annotations

import json

import onnx

from lssdet_edge import __version__
from lssdet_edge.bundle import Manifest


def describe(model: onnx.ModelProto, manifest: Manifest) -> None:
    """Sets the model's metadata. Numbers and `names` are JSON, and what the model does not have is left out."""
    numbers = {
        "threshold": manifest.threshold,
        "names": manifest.classes,
        "tile": manifest.tile,
        "pixel_size": manifest.pixel_size,
        "min_area": manifest.min_area,
    }
    texts = {"task": manifest.task, "input": manifest.input, "terms": manifest.terms}
    texts |= {name: json.dumps(value) for name, value in numbers.items() if value is not None}
    onnx.helper.set_model_props(model, {name: text for name, text in texts.items() if text is not None})
    model.producer_name = "lssdet-edge"
    model.producer_version = __version__
