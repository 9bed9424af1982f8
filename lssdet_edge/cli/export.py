"""`lssdet export`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lssdet_edge.cli import options
from lssdet_edge.cli.messages import say
from lssdet_edge.limits import MAX_DETECTIONS


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=options.MODEL)
    add("-o", "--output", type=Path, required=True, help="the file to write; for a bundle, the folder")
    add(
        "--format",
        choices=("onnx", "tensorrt", "bundle"),
        help="what to write (default: tensorrt for a name that ends in .engine or .plan, else onnx)",
    )
    add(
        "--precision",
        choices=("fp32", "fp16", "int8"),
        help="number format of the network (default: fp32 for ONNX, fp16 for TensorRT)",
    )
    add("--raw", action="store_true", help="give every cell's box and scores, for your own post-processing")
    add(
        "--max-detections",
        type=options.limited("max_detections"),
        metavar="K",
        help=f"most ships that the graph gives for one tile (default: {MAX_DETECTIONS})",
    )
    add("--symmetric", action="store_true", help="write INT8 ONNX in the signed form that trtexec needs")
    add("--arch", action="append", default=[], metavar="sm_XX", help="GPU to build the engine for; may be repeated")
    add(
        "--max-batch",
        type=options.limited("max_batch"),
        default=8,
        help="most tiles that the engine takes in one call (default: %(default)s)",
    )
    add("--data", type=Path, help="labels to calibrate INT8 and to check on (default: check on generated scenes)")
    options.add_unit(parser)


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    from lssdet_edge.export.api import export_model

    named = ("format", "precision", "raw", "max_detections", "symmetric", "arch", "max_batch", "data", "unit")
    written = export_model(args.model, args.output, notify=say, **{name: getattr(args, name) for name in named})
    print(written if written.is_dir() else f"{written}: {written.stat().st_size / 1e6:.1f} MB")
    return 0
