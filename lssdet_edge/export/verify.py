"""Checks an ONNX graph against the PyTorch network that it came from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray

from lssdet_edge.backends import Backend, OnnxRuntime, OpenVino, golden
from lssdet_edge.backends.base import Prediction, RunBatch
from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.box_rules import VOTER_SCORE
from lssdet_edge.bundle import Manifest
from lssdet_edge.datasets import Sample
from lssdet_edge.datasets.masks import masked_sample
from lssdet_edge.errors import ExportError
from lssdet_edge.evaluation.metrics import SCORE_FLOOR
from lssdet_edge.evaluation.scoring import Scored, score
from lssdet_edge.export.end_to_end import candidate_count
from lssdet_edge.imaging.blobs import split
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.postprocess.refine import views
from lssdet_edge.postprocess.tiles import TileDetector, disagreement, from_rows
from lssdet_edge.sar import synthetic as sea
from lssdet_edge.sonar import synthetic as seabed

MAX_LOSSES = (1.0, 2.0)  # points of AP and recall, or of Dice and SE
MAX_SHIFT_ERROR = 0.01  # px
GENERATED_SCENES = 48
ENOUGH_TARGETS = 500  # from which the limits stand as they are
CHANCE = 25.0  # points, over the root of the number of targets


def generated_sample(manifest: Manifest, seed: int) -> Sample:
    """One tile of sea or seabed, with its targets."""
    if manifest.task == "segment":
        image, mask = seabed.generate(manifest.tile, manifest.tile, seed)
        return masked_sample(image, list(split(Strip(0, 0, mask))))
    image, boxes = sea.generate(manifest.tile, manifest.tile, seed)
    return Sample(image, boxes, np.zeros(len(boxes), int))


def golden_tile(manifest: Manifest) -> NDArray[np.uint8]:
    """As a batch of one."""
    return generated_sample(manifest, 0).pixels()[None, None]


def generated_samples(manifest: Manifest) -> list[Sample]:
    """What an export is checked on when it is given no labels."""
    return [generated_sample(manifest, seed) for seed in range(1, GENERATED_SCENES + 1)]


def golden_views(manifest: Manifest) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """A refiner's inputs for the ships of the golden tile."""
    sample = generated_sample(manifest, 0)
    return views(sample.pixels(), sample.xyxy)


def figures(
    network: RunBatch, samples: Sequence[Sample], manifest: Manifest, refiner: RunRefiner | None = None
) -> Scored:
    """How a network, in PyTorch or as a graph, scores on the samples."""
    return score(network, samples, manifest.tile, manifest.min_area, refiner, manifest.calibrated(SCORE_FLOOR))


def headline(scored: Scored, threshold: float) -> dict[str, float]:
    """The two figures that `MAX_LOSSES` limit."""
    summary = scored.summary(threshold)
    return {name: summary[name] or 0.0 for name in scored.HEADLINE}


class Simulator(OnnxRuntime):
    """Does what Q/DQ nodes say, in float32. The integer kernels of CPUs without VNNI spoil signed activations."""

    settings = (("session.disable_quant_qdq", "1"),)


class Uncached(OpenVino):
    """For graphs that may never be run again."""

    cached = False


def runner(model: onnx.ModelProto, tile: int, unsigned_int8: bool = False) -> Backend:
    """The unsigned INT8 form runs on the back end that users get for it."""
    onnx.checker.check_model(model, full_check=True)
    for_int8 = Uncached if "int8" in OpenVino.files else OnnxRuntime
    return (for_int8 if unsigned_int8 else Simulator)(model.SerializeToString(), tile)


def check_outputs(graph: RunBatch, original: RunBatch, precision: str, manifest: Manifest) -> None:
    """Raises an ExportError if the graph's outputs on the golden tile are not the original's."""
    pixels = golden_tile(manifest)
    fault = golden.mismatch(graph(pixels), original(pixels), precision, manifest)
    if fault:
        raise ExportError(f"the {precision} graph is refused: against PyTorch, {fault}")


def check_refiner(graph: RunRefiner, original: RunRefiner, manifest: Manifest) -> None:
    """The same for a refiner."""
    inputs = golden_views(manifest)
    error = np.abs(graph(*inputs)[0] - original(*inputs)[0]).max()
    if not error <= MAX_SHIFT_ERROR:
        raise ExportError(f"the refiner's graph is refused: against PyTorch, boxes are off by {error:.2f} px")


def check_detections(
    whole: onnx.ModelProto, dense: onnx.ModelProto, refiner: RunRefiner | None, manifest: Manifest
) -> None:
    """Raises an ExportError if an end-to-end graph's boxes are not those that `Detector` makes of its dense part's."""
    pixels = golden_tile(manifest)
    ((table,),) = runner(whole, manifest.tile)(pixels)
    network = runner(dense, manifest.tile)
    prediction = Prediction.of(network(pixels))
    ranked = np.sort(prediction.scores.max(0))[::-1]
    weakest_seen = ranked[candidate_count(len(table), len(ranked)) - 1]
    conf = max(manifest.threshold, float(weakest_seen) / VOTER_SCORE)  # from which the graph has every voter
    expected = TileDetector(network, refiner).of_prediction(prediction, pixels[0, 0], conf)
    fault = disagreement(from_rows(table[table[:, 4] >= conf]), expected.take(slice(len(table))))
    if fault:
        raise ExportError(f"the end-to-end graph is refused: against Detector, {fault}")


def check_accuracy(
    graph: RunBatch, original: Scored, samples: Sequence[Sample], precision: str, manifest: Manifest
) -> Scored:
    """How the graph scores, or an ExportError if that is too far below the original.

    Recall has its own limit because rounding can lower every score and leave their order, and so AP, alone.
    """
    result = figures(graph, samples, manifest)
    before = headline(original, manifest.threshold)
    after = headline(result, manifest.threshold)
    losses = {name: before[name] - after[name] for name in before}
    limits = [limit + sampling_allowance(samples) for limit in MAX_LOSSES]
    if any(loss > limit for loss, limit in zip(losses.values(), limits, strict=True)):
        lost = " and ".join(f"{loss:.1f} points of {name}" for name, loss in losses.items())
        raise ExportError(
            f"the {precision} graph is refused: it loses {lost} at {manifest.threshold}, "
            f"and the limits are {limits[0]:.1f} and {limits[1]:.1f}"
        )
    return result


def sampling_allowance(samples: Sequence[Sample]) -> float:
    """The points that a figure may lose by chance alone. Among 30 targets, one that slips under the threshold is 3."""
    judged = [sample for sample in samples if sample.exact] or samples
    targets = max(sum(len(sample.xyxy) for sample in judged), 1)
    return CHANCE * max(targets**-0.5 - ENOUGH_TARGETS**-0.5, 0)
