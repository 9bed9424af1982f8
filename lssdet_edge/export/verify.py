"""Checks an ONNX graph against the PyTorch network that it came from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray

from lssdet_edge.backends import Backend, OnnxRuntime, OpenVino, golden
from lssdet_edge.errors import ExportError
from lssdet_edge.runtime.tiling import Network
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.train.labels import Sample
from lssdet_edge.train.metrics import Evaluation
from lssdet_edge.train.scoring import score

MAX_AP_LOSS, MAX_RECALL_LOSS = 1.0, 2.0
GENERATED_SCENES = 48


def golden_tile(tile: int) -> NDArray[np.uint8]:
    return generate(tile, tile)[0][None, None]


def generated_samples(tile: int) -> list[Sample]:
    scenes = (generate(tile, tile, seed) for seed in range(1, GENERATED_SCENES + 1))
    return [Sample(image, boxes, np.zeros(len(boxes), int)) for image, boxes in scenes]


class Simulator(OnnxRuntime):
    """Does what Q/DQ nodes say, in float32. The integer kernels of CPUs without VNNI spoil signed activations."""

    settings = (("session.disable_quant_qdq", "1"),)


def runner(model: onnx.ModelProto, tile: int, unsigned_int8: bool = False) -> Backend:
    """The unsigned INT8 form runs on the back end that users get for it."""
    onnx.checker.check_model(model, full_check=True)
    return (OpenVino if unsigned_int8 else Simulator)(model.SerializeToString(), tile)


def check_outputs(graph: Network, original: Network, precision: str, tile: int) -> None:
    pixels = golden_tile(tile)
    if fault := golden.mismatch(graph(pixels), original(pixels), precision):
        raise ExportError(f"the {precision} graph is refused: against PyTorch, {fault}")


def check_accuracy(
    graph: Network, original: Evaluation, samples: Sequence[Sample], precision: str, tile: int, threshold: float
) -> Evaluation:
    """Recall has its own limit because rounding can lower every score and leave their order, and so AP, alone."""
    result = score(graph, samples, tile)
    ap_loss, recall_loss = original.ap - result.ap, original.recall(threshold) - result.recall(threshold)
    if ap_loss > MAX_AP_LOSS or recall_loss > MAX_RECALL_LOSS:
        raise ExportError(
            f"the {precision} graph is refused: it loses {ap_loss:.1f} AP and {recall_loss:.1f} points of recall at "
            f"{threshold}, and the limits are {MAX_AP_LOSS:g} and {MAX_RECALL_LOSS:g}"
        )
    return result
