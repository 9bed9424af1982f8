"""A trained network into a bundle."""

from __future__ import annotations

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from lssdet_edge import models
from lssdet_edge.backends import golden
from lssdet_edge.bundle import CAPTURED, GOLDEN, GRAPH, LOST_AT_SEA, WEIGHTS, Bundle, Manifest, write_bundle
from lssdet_edge.errors import ExportError
from lssdet_edge.export import verify
from lssdet_edge.export.capture import to_onnx
from lssdet_edge.export.coarse import to_graph
from lssdet_edge.export.lower import lower
from lssdet_edge.export.quantise import quantise
from lssdet_edge.export.simplify import simplify
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.sar import sea
from lssdet_edge.train.labels import Dataset, Sample
from lssdet_edge.train.mask_metrics import smallest_contact
from lssdet_edge.train.scoring import on_arrays

log = logging.getLogger(__name__)

CALIBRATION_TILES = 128


def calibration_tiles(samples: Sequence[Sample], tile: int) -> list[NDArray[np.uint8]]:
    """Tiles from evenly spread samples, each around the first target of its image."""
    tiles = []
    for sample in samples[:: -(-len(samples) // CALIBRATION_TILES)]:
        image = sample.pixels()
        centre = sample.xyxy[0, [1, 0]] if len(sample.xyxy) else np.zeros(2)
        top, left = np.clip(centre - tile // 2, 0, np.maximum(np.subtract(image.shape, tile), 0)).astype(int)
        crop = image[top : top + tile, left : left + tile]
        tiles.append(np.pad(crop, [(0, tile - side) for side in crop.shape])[None, None])
    return tiles


def make_bundle(
    trained: TileNetwork, manifest: Manifest, training: Dataset, validation: Dataset, folder: Path
) -> Manifest:
    """Writes the bundle, with the threshold and figures of `validation`. An INT8 graph that fails is left out."""
    # Convolutions are stored in float16, and everything else is derived from what is stored.
    weights = {name: (v.half() if v.ndim == 4 else v).contiguous() for name, v in trained.state_dict().items()}
    network = copy.deepcopy(trained).eval()
    network.load_state_dict(weights)
    tile, original = manifest.tile, on_arrays(network)
    manifest = replace(manifest, min_area=smallest_contact(training.samples))
    baseline = verify.figures(original, validation.samples, manifest)
    manifest = replace(manifest, threshold=baseline.best_threshold())

    graphs = {"fp32": simplify(to_onnx(lower(network), tile))}
    runners = {"fp32": verify.runner(graphs["fp32"], tile)}
    verify.check_outputs(runners["fp32"], original, "fp32", manifest)
    results = {"fp32": baseline}
    int8 = quantise(graphs["fp32"], calibration_tiles(training.samples, tile))
    runner = verify.runner(int8, tile, unsigned_int8=True)
    try:
        results["int8"] = verify.check_accuracy(runner, baseline, validation.samples, "int8", manifest)
        graphs["int8"], runners["int8"] = int8, runner
    except ExportError as error:
        log.warning("%s; the bundle will run in fp32", error)

    pixels = verify.golden_tile(manifest)
    files = {GRAPH.format(precision): graph.SerializeToString() for precision, graph in graphs.items()}
    files[WEIGHTS] = safetensors.torch.save(weights)
    files[GOLDEN] = golden.record(pixels, {precision: run(pixels) for precision, run in runners.items()})
    figures = {precision: result.summary(manifest.threshold) for precision, result in results.items()}
    lost = {LOST_AT_SEA: lost_at_sea([*training.samples, *validation.samples])} if manifest.task == "detect" else {}
    manifest = replace(manifest, validation={"images": len(validation.samples), **figures, **lost})
    write_bundle(folder, manifest, files | _captured(network))
    return manifest


def lost_at_sea(samples: Sequence[Sample]) -> int:
    """How many labelled targets would not, on their own, keep their tile from being skipped as plain sea."""
    lost = 0
    for sample in samples:
        if len(sample.xyxy):
            cells = sea.stands_out(sea.contrasts(sample.pixels()))
            spans = (sample.xyxy.clip(0) // sea.CELL).astype(int)
            lost += sum(not cells[y1 : y2 + 1, x1 : x2 + 1].any() for x1, y1, x2, y2 in spans)
    return lost


def update_bundle(bundle: Bundle, folder: Path) -> None:
    """Writes the bundle in today's format. Its weights and ONNX graphs stay as they are."""
    files = {name: bundle.read(name) for name in bundle.checksums if name == Path(name).name}
    write_bundle(folder, bundle.manifest, _captured(models.load(bundle.folder)) | files)


def _captured(network: TileNetwork) -> dict[str, bytes]:
    try:
        return {CAPTURED: to_graph(network).dump()}
    except ExportError as error:
        log.warning("%s, so this bundle will not run on backend cuda", error)
        return {}
