"""A trained network into a bundle."""

from __future__ import annotations

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import safetensors.torch
import torch

from lssdet_edge import models
from lssdet_edge.backends import Backend, golden
from lssdet_edge.backends.refiner import OnnxRefiner
from lssdet_edge.bundle import (
    CAPTURED,
    CHIP,
    CHIP_PREFIX,
    FLOAT_REFINER,
    GOLDEN,
    GRAPH,
    LOST_AT_SEA,
    REFINED,
    REFINER_GOLDEN,
    REFINER_GRAPH,
    REFINER_WEIGHTS,
    WEIGHTS,
    Bundle,
    Manifest,
    write_bundle,
)
from lssdet_edge.datasets import Dataset, Sample
from lssdet_edge.errors import ExportError
from lssdet_edge.evaluation.mask_metrics import smallest_contact
from lssdet_edge.evaluation.scoring import Scored
from lssdet_edge.export import calibration, verify
from lssdet_edge.export.capture import Capture, capture, refiner_to_onnx, to_onnx
from lssdet_edge.export.engine_graph import to_graph
from lssdet_edge.export.lower import lower
from lssdet_edge.export.quantise import Inputs, quantise
from lssdet_edge.export.simplify import simplify
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.models.base import DetectionNetwork, TileNetwork
from lssdet_edge.postprocess.refine import views
from lssdet_edge.sar import sea

log = logging.getLogger(__name__)

CALIBRATION_TILES = 128
CHECKED_IMAGES = 200  # that an INT8 graph is judged on, at least, if the training images make up the number


class CheckedGraph(NamedTuple):
    """An ONNX graph that has passed, loaded, with how it scores on the validation images."""

    model: onnx.ModelProto
    run: Backend
    scored: Scored


def calibration_tiles(samples: Sequence[Sample], tile: int) -> list[Inputs]:
    """Tiles from evenly spread samples, each around the first target of its image."""
    tiles: list[Inputs] = []
    for sample in _spread(samples):
        image = sample.pixels()
        centre = sample.xyxy[0, [1, 0]] if len(sample.xyxy) else np.zeros(2)
        top, left = np.clip(centre - tile // 2, 0, np.maximum(np.subtract(image.shape, tile), 0)).astype(int)
        crop = image[top : top + tile, left : left + tile]
        tiles.append((np.pad(crop, [(0, tile - side) for side in crop.shape])[None, None],))
    return tiles


def _spread(samples: Sequence[Sample], most: int = CALIBRATION_TILES) -> Sequence[Sample]:
    """As many from each set, however large, so that a large one does not drown a small one."""
    origins = sorted({sample.origin for sample in samples})
    chosen: list[Sample] = []
    for origin in origins:
        own = [sample for sample in samples if sample.origin == origin]
        chosen += own[:: math.ceil(len(own) * len(origins) / most)]
    return chosen


def make_bundle(
    trained: TileNetwork,
    manifest: Manifest,
    training: Dataset,
    validation: Dataset,
    folder: Path,
    refiner: TileNetwork | None = None,
    conf: float | None = None,
    calibrate: bool = False,
) -> Manifest:
    """Writes the bundle, with the figures of `validation`, which also chooses the threshold unless `conf` is given.

    With `calibrate`, a detector's scores are fitted to the validation images first. An INT8 graph that fails is left
    out, and so is a refiner that does not help.
    """
    manifest = replace(manifest, min_area=smallest_contact(training.samples))
    trained = copy.deepcopy(trained).eval()
    if calibrate and isinstance(trained, DetectionNetwork):
        manifest = calibration.calibrate(trained, validation.samples, manifest)
    network, weights = _stored(trained)
    baseline = verify.figures(on_arrays(network), validation.samples, manifest)
    manifest = replace(manifest, threshold=conf or baseline.best_threshold())
    captured = capture(lower(network), manifest.tile)
    graphs = _graphs(network, captured, manifest, training, validation, baseline)
    files = {WEIGHTS: weights} | _graph_files(graphs, manifest) | _engine_files(captured)
    figures: dict[str, Any] = {name: graph.scored.summary(manifest.threshold) for name, graph in graphs.items()}

    if refiner is not None:
        refiner_files = _refiner_files(refiner, manifest, training)
        fastest = graphs.get("int8", graphs["fp32"])
        refined = verify.figures(fastest.run, validation.samples, manifest, OnnxRefiner(refiner_files[REFINER_GRAPH]))
        before = verify.headline(fastest.scored, manifest.threshold)["AP"]
        after = verify.headline(refined, manifest.threshold)["AP"]
        if after < before and validation.exact_only().samples:  # loose labels cannot judge it
            log.warning("the refiner lowers validation AP from %.1f to %.1f, and is left out", before, after)
        else:
            files |= refiner_files
            figures[REFINED] = refined.summary(manifest.threshold)
    if manifest.task == "detect":
        figures[LOST_AT_SEA] = lost_at_sea([*training.samples, *validation.samples])
        # It holds the weights once more, which is too much for the larger network.
        if manifest.architecture == "lssdet-edge" and manifest.tile > CHIP and "int8" in graphs:
            files |= _chip_files(network, replace(manifest, tile=CHIP), training, validation)
    manifest = replace(manifest, validation={"images": len(validation.samples), **figures})
    write_bundle(folder, manifest, files)
    return manifest


def _graphs(
    network: TileNetwork,
    captured: Capture,
    manifest: Manifest,
    training: Dataset,
    validation: Dataset,
    baseline: Scored,
) -> dict[str, CheckedGraph]:
    """By precision. `baseline` is how the network itself scores."""
    fp32 = simplify(to_onnx(captured))
    graphs = {"fp32": CheckedGraph(fp32, verify.runner(fp32, manifest.tile), baseline)}
    verify.check_outputs(graphs["fp32"].run, on_arrays(network), "fp32", manifest)

    int8 = quantise(fp32, calibration_tiles(training.samples, manifest.tile))
    run = verify.runner(int8, manifest.tile, unsigned_int8=True)
    # Rounding does the same harm to images that were trained on, so they make up a small validation set.
    missing = CHECKED_IMAGES - len(validation.samples)
    try:
        if missing > 0:
            samples = [*validation.samples, *_spread(training.samples, missing)]
            original = verify.figures(graphs["fp32"].run, samples, manifest)
            verify.check_accuracy(run, original, samples, "int8", manifest)
            scored = verify.figures(run, validation.samples, manifest)
        else:
            scored = verify.check_accuracy(run, baseline, validation.samples, "int8", manifest)
        graphs["int8"] = CheckedGraph(int8, run, scored)
    except ExportError as error:
        log.warning("%s; the bundle goes without it at %d px", error, manifest.tile)
    return graphs


def _graph_files(graphs: dict[str, CheckedGraph], manifest: Manifest) -> dict[str, bytes]:
    pixels = verify.golden_tile(manifest)
    files = {GRAPH.format(precision): graph.model.SerializeToString() for precision, graph in graphs.items()}
    return files | {
        GOLDEN: golden.record(pixels, {precision: graph.run(pixels) for precision, graph in graphs.items()})
    }


def _chip_files(network: TileNetwork, manifest: Manifest, training: Dataset, validation: Dataset) -> dict[str, bytes]:
    baseline = verify.figures(on_arrays(network), validation.samples, manifest)
    captured = capture(lower(network), manifest.tile)
    int8 = _graphs(network, captured, manifest, training, validation, baseline).get("int8")
    return {CHIP_PREFIX + name: data for name, data in _graph_files({"int8": int8}, manifest).items()} if int8 else {}


def _stored(trained: TileNetwork) -> tuple[TileNetwork, bytes]:
    """Convolutions are stored in float16, and everything else is derived from what is stored."""
    weights = {name: (v.half() if v.ndim == 4 else v).contiguous() for name, v in trained.state_dict().items()}
    network = copy.deepcopy(trained).eval()
    network.load_state_dict(weights)
    return network, safetensors.torch.save(weights)


def _refiner_files(trained: TileNetwork, manifest: Manifest, training: Dataset) -> dict[str, bytes]:
    refiner, weights = _stored(trained)
    graph = _float_refiner(refiner, manifest)
    labelled = _spread([sample for sample in training.samples if len(sample.xyxy)])
    int8 = quantise(graph, [views(sample.pixels(), sample.xyxy) for sample in labelled], spare_first=True)
    content = int8.SerializeToString()
    golden_views = OnnxRefiner(content).record(*verify.golden_views(manifest))
    floats = graph.SerializeToString()
    return {REFINER_GRAPH: content, FLOAT_REFINER: floats, REFINER_WEIGHTS: weights, REFINER_GOLDEN: golden_views}


def _float_refiner(refiner: TileNetwork, manifest: Manifest) -> onnx.ModelProto:
    graph = refiner_to_onnx(refiner.to(memory_format=torch.contiguous_format))  # type: ignore[call-overload]
    verify.check_refiner(OnnxRefiner(graph.SerializeToString()), on_arrays(refiner), manifest)
    return graph


def lost_at_sea(samples: Sequence[Sample]) -> int:
    """How many labelled targets would not, on their own, keep their tile from being skipped as plain sea.

    Loose labels count only where there are no others, as some of them lie on nothing.
    """
    lost = 0
    for sample in [sample for sample in samples if sample.exact] or samples:
        if len(sample.xyxy):
            cells = sea.stands_out(sea.contrasts(sample.pixels()))
            spans = (sample.xyxy.clip(0) // sea.CELL).astype(int)
            lost += sum(not cells[y1 : y2 + 1, x1 : x2 + 1].any() for x1, y1, x2, y2 in spans)
    return lost


def update_bundle(bundle: Bundle, folder: Path) -> None:
    """Writes the bundle in today's format. Its weights and ONNX graphs stay as they are."""
    files = {name: bundle.read(name) for name in bundle.checksums if name == Path(name).name}
    captured = capture(lower(models.load(bundle.folder)), bundle.manifest.tile)
    added = _engine_files(captured)
    refiner = models.load_refiner(bundle.folder)
    if refiner and FLOAT_REFINER not in files:
        added[FLOAT_REFINER] = _float_refiner(refiner, bundle.manifest).SerializeToString()
    write_bundle(folder, bundle.manifest, added | files)


def _engine_files(captured: Capture) -> dict[str, bytes]:
    try:
        return {CAPTURED: to_graph(captured).dump()}
    except ExportError as error:
        log.warning("%s, so this bundle will not run on backend cuda", error)
        return {}
