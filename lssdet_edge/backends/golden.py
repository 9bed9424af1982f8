"""The golden tile: a generated input, with the output that each of a bundle's graphs gave when it was made."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from lssdet_edge.backends.base import Backend, Outputs
from lssdet_edge.bundle import GOLDEN, Bundle

NAMES = ("boxes", "scores")  # a segmenter has only the last
BEST_CELLS, PATCH = 32, 16
# Largest change of any score, and median change of the best cells' boxes as a share of their size. Runtimes
# round INT8 differently from each other, and the differences grow through the layers.
TOLERANCES = {"fp32": (0.002, 0.002), "fp16": (0.03, 0.01), "int8": (0.2, 0.05)}


def record(tile: NDArray[np.uint8], outputs: Mapping[str, Outputs]) -> bytes:
    arrays: dict[str, NDArray[np.generic]] = {"tile": tile}
    for precision, values in outputs.items():
        arrays |= {f"{precision}.{name}": value for name, value in zip(NAMES[-len(values) :], values, strict=True)}
    return safetensors.numpy.save(arrays)


def tile_of(bundle: Bundle) -> NDArray[np.uint8]:
    return safetensors.numpy.load(bundle.read(GOLDEN))["tile"]


def fault(backend: Backend, golden: bytes) -> str | None:
    """Float16 is held to the float32 outputs. In a batch the tile comes last, after others that differ from it."""
    arrays, stored = safetensors.numpy.load(golden), "fp32" if backend.precision == "fp16" else backend.precision
    expected = tuple(arrays[key] for name in NAMES if (key := f"{stored}.{name}") in arrays)
    for number, batch in enumerate(backend.trial_batches):
        tiles = np.concatenate([arrays["tile"][:, :, ::-1]] * (batch - 1) + [arrays["tile"]])
        if number:  # or a replay that did nothing would leave the right answer from the call before
            backend(np.zeros_like(tiles))
        if problem := mismatch(tuple(each[-1:] for each in backend(tiles)), expected, backend.precision):
            return problem
    return None


def mismatch(actual: Outputs, expected: Outputs, precision: str) -> str | None:
    """How one tile's output differs from what it should be, or None if it is within the precision's tolerance."""
    if [array.shape for array in actual] != [array.shape for array in expected]:
        return "the outputs have other shapes"
    score_limit, box_limit = TOLERANCES[precision]
    if len(expected) == 1:  # rounding moves an outline by a pixel, so a map is judged by its worst patch
        errors = np.abs(actual[0] - expected[0])[0, 0]
        for _ in range(2):
            errors = np.add.reduceat(errors, np.arange(0, len(errors), PATCH)).T / PATCH
        error = errors.max()
        return None if error <= score_limit else f"scores are off by {error:.3f}"
    best = np.argsort(-expected[1][0].max(0))[:BEST_CELLS]
    boxes, wanted = actual[0][0][:, best], expected[0][0][:, best]
    score_error = np.abs(actual[1] - expected[1]).max()
    box_error = np.median(np.abs(boxes - wanted).max(0) / (wanted[2:] - wanted[:2]).max(0))
    if score_error <= score_limit and box_error <= box_limit:
        return None
    return f"scores are off by {score_error:.3f} and boxes by {box_error:.1%}"
