"""`export_model`: a bundle as one file to deploy."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lssdet_edge import datasets
from lssdet_edge.backends import plans
from lssdet_edge.bundle import MANIFEST, Bundle
from lssdet_edge.errors import InputError
from lssdet_edge.export.graphs import checked_graph, with_postprocessing
from lssdet_edge.export.metadata import describe
from lssdet_edge.export.package import update_bundle
from lssdet_edge.files import check_writable, write_bytes
from lssdet_edge.limits import MAX_DETECTIONS, check_choice, check_ranges

log = logging.getLogger(__name__)


def export_model(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str | None = None,
    precision: str | None = None,
    raw: bool = False,
    max_detections: int | None = None,
    symmetric: bool = False,
    arch: str | Sequence[str] = (),
    max_batch: int = 8,
    data: str | os.PathLike[str] | None = None,
    unit: str | None = None,
    notify: Callable[[str], None] = log.info,
) -> Path:
    """Writes a model as ONNX or as a TensorRT engine, once it has been checked against PyTorch.

    It needs the `train` extra, and TensorRT for an engine.

    Args:
        model: A shipped name, or the path of a bundle or a training run.
        output: The file to write or, for a bundle, the folder.
        format: "onnx", "tensorrt" or "bundle". By default a name that ends in .engine or .plan gets an engine.
        precision: "fp32", "fp16" or "int8". The default is fp32 for ONNX, and fp16 for an engine.
        raw: Whether a detector gives the box and scores of every cell, in place of its final detections.
        max_detections: The most detections that the graph gives for one tile. The default is 128.
        symmetric: Whether INT8 ONNX is in the signed form that trtexec needs.
        arch: The GPUs to build an engine for, such as "sm_86".
        max_batch: The most tiles that an engine takes in one call.
        data: Labels to calibrate INT8 and to check on. Without them, generated scenes serve for the check.
        unit: What the values of those images are, where they do not show it.
        notify: Is given a line of progress.

    Returns:
        The path that was written.

    Raises:
        InputError: An argument or the labels cannot be used.
        ModelError: The model is missing or damaged.
        ExportError: The graph failed its check, or the engine could not be built. Nothing is written.
        OutputError: The output cannot be written.
    """
    check_choice("format", format, ("onnx", "tensorrt", "bundle"))
    check_choice("precision", precision, ("fp32", "fp16", "int8"))
    check_ranges(max_batch=max_batch, max_detections=max_detections)
    bundle = Bundle.open(model)
    output = Path(output)
    if format == "bundle":
        if precision or arch or symmetric or data or raw or max_detections:
            raise InputError("--format bundle keeps the model as it is, and takes no other option")
        return _copy_bundle(bundle, output)

    is_engine = format == "tensorrt" if format else output.suffix.lower() in (".engine", ".plan")
    precision = precision or ("fp16" if is_engine else "fp32")
    if arch and not is_engine:
        raise InputError("--arch is for --format tensorrt: an ONNX file is the same for every GPU")
    if symmetric and precision != "int8":
        raise InputError("--symmetric is for --precision int8")
    if max_detections and (raw or bundle.manifest.task != "detect"):
        raise InputError("--max-detections is for a ship detector, without --raw")
    if output.resolve() in [path.resolve() for path in bundle.folder.iterdir()]:
        raise InputError(f"{output}: is part of the bundle, and would be overwritten")
    check_writable(output)
    architectures = [arch] if isinstance(arch, str) else list(dict.fromkeys(arch))
    tensorrt = plans.find_tensorrt(architectures) if is_engine else None
    manifest = bundle.manifest
    labelled = None
    if data:
        labelled = datasets.load(Path(data), ("val", "train"), unit, manifest.task).numbered_like(manifest.classes)

    is_signed = precision == "int8" and (is_engine or symmetric)
    graph, how_checked = checked_graph(bundle, precision, is_signed, labelled)
    notify(f"The {precision} ONNX graph passed: {how_checked}.")
    if manifest.task == "detect" and not raw:
        graph = with_postprocessing(graph, bundle, max_detections or MAX_DETECTIONS)
        notify(f"It gives Detector's boxes, best first. Keep those that score {manifest.threshold} or more.")
    describe(graph, manifest)
    content = graph.SerializeToString()
    if tensorrt:
        notify(f"Building with {tensorrt.__name__} {tensorrt.__version__}. The engine loads only in that runtime.")
        content = plans.build_engine(tensorrt, content, manifest.tile, max_batch, architectures)
    write_bytes(output, content)
    return output


def _copy_bundle(bundle: Bundle, folder: Path) -> Path:
    if folder.is_dir() and any(folder.iterdir()) and not folder.samefile(bundle.folder):
        raise InputError(f"{folder}: is not empty; name a new folder, or the bundle's own")
    check_writable(folder / MANIFEST)
    update_bundle(bundle, folder)
    return folder
