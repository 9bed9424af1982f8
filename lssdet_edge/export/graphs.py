"""A bundle as one checked ONNX graph, in the precision that a deployment asks for."""

from __future__ import annotations

import onnx

from lssdet_edge import models
from lssdet_edge.backends.onnx_fp16 import halve
from lssdet_edge.bundle import GRAPH, Bundle
from lssdet_edge.datasets import Dataset
from lssdet_edge.errors import ExportError
from lssdet_edge.export import verify
from lssdet_edge.export.end_to_end import end_to_end
from lssdet_edge.export.package import calibration_tiles
from lssdet_edge.export.quantise import make_symmetric, quantise
from lssdet_edge.models.arrays import on_arrays

MIN_GENERATED = 20.0  # AP or Dice: below it, a model finds too little in generated scenes for them to show a loss


def checked_graph(bundle: Bundle, precision: str, symmetric: bool, data: Dataset | None) -> tuple[onnx.ModelProto, str]:
    """The graph, and a line on how it was checked. `data` calibrates INT8, and stands in for generated scenes."""
    manifest, tile = bundle.manifest, bundle.manifest.tile
    network = models.load(bundle.folder)
    if precision == "fp16":
        model = onnx.load_from_string(halve(bundle.read(GRAPH.format("fp32"))))
    elif precision == "int8" and data:
        model = quantise(_stored(bundle, "fp32"), calibration_tiles(data.samples, tile))
    else:
        model = _stored(bundle, precision)
    if symmetric:
        model = make_symmetric(model, _stored(bundle, "fp32"))

    graph, original = verify.runner(model, tile, precision == "int8" and not symmetric), on_arrays(network)
    if precision != "int8":  # single cells of an INT8 graph can move far with no effect on what is found
        verify.check_outputs(graph, original, precision, manifest)
    if precision == "fp32":
        return model, "its outputs match PyTorch's"
    samples = data.samples if data else verify.generated_samples(manifest)
    baseline = verify.figures(original, samples, manifest)
    before = verify.headline(baseline, manifest.threshold)
    if not data and before[baseline.HEADLINE[0]] < MIN_GENERATED:
        if precision == "fp16" and manifest.task == "segment":  # every pixel was compared, found or not
            return model, "its outputs match PyTorch's"
        raise ExportError(f"{bundle.folder} finds too little in generated scenes to check {precision}: add --data")
    after = verify.headline(verify.check_accuracy(graph, baseline, samples, precision, manifest), manifest.threshold)
    ours = " and ".join(f"{name} {value:.1f}" for name, value in after.items())
    theirs = " and ".join(f"{value:.1f}" for value in before.values())
    return (
        model,
        f"{ours}, against PyTorch's {theirs}, on {data.source if data else f'{len(samples)} generated scenes'}",
    )


def with_postprocessing(dense: onnx.ModelProto, bundle: Bundle, max_detections: int) -> onnx.ModelProto:
    """A detector's graph from tiles to detections, once it has been checked against `Detector`'s own way."""
    refiner = models.load_refiner(bundle.folder)
    whole = end_to_end(dense, bundle.manifest.tile, max_detections, refiner)
    verify.check_detections(whole, dense, on_arrays(refiner) if refiner else None, bundle.manifest)
    return whole


def _stored(bundle: Bundle, precision: str) -> onnx.ModelProto:
    if precision not in bundle.precisions:
        raise ExportError(f"{bundle.folder} has no {precision} graph: add --data to calibrate one")
    return onnx.load_from_string(bundle.read(GRAPH.format(precision)))
