"""Every command's options. Only the standard library is imported, so that `--help` is quick."""

from __future__ import annotations

import argparse
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lssdet_edge import __version__

DATA = "a COCO file, a YOLO data.yaml, or a folder of COCO, VOC or YOLO labels"
MODEL = "a shipped name (lssdet-edge, lssdet), a bundle, or the folder of a training run"


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("lssdet", description="Finds ships in SAR imagery.")
    kernels = (
        "with CUDA kernels" if importlib.util.find_spec("lssdet_edge._C") else "no CUDA kernels: nvcc was not found"
    )
    root.add_argument("--version", action="version", version=f"lssdet-edge {__version__} ({kernels})")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Callable[..., Any]:
        return commands.add_parser(name, help=summary, description=summary).add_argument

    add = command("demo", "Find the ships in a generated scene, and draw them.")
    add("-o", "--output", type=Path, default=Path("lssdet-demo"), help="folder to write to (default: %(default)s)")

    add = command("detect", "Find ships in JPEG, PNG and GeoTIFF images of any size.")
    add("inputs", nargs="+", type=Path, metavar="IMAGE", help="files, or folders to search")
    add("-o", "--output", type=Path, help=".geojson, .csv or .json (COCO) (default: standard output)")
    add("--format", choices=("geojson", "csv", "coco"), help="default: by the output's suffix, or geojson")
    add("--preview", type=Path, help="annotated .png or .jpg; for several images, a folder")
    add("--model", default="lssdet-edge", help=f"{MODEL} (default: %(default)s)")
    _add_runtime(add)

    add = command("eval", "Score a model on labelled images with the COCO metrics.")
    add("model", metavar="MODEL", help=MODEL)
    add("data", type=Path, metavar="DATA", help=f"{DATA}; of a split set, the test or else the val part")
    add("--json", action="store_true", help="print the figures as JSON")
    _add_runtime(add)

    add = command("train", "Train a detector and make its bundle. The same command resumes a run that was stopped.")
    add("data", type=Path, metavar="DATA", help=f"{DATA}; of a split set, the train part")
    add("-o", "--output", type=Path, required=True, help="folder for the checkpoint, the curves and the bundle")
    add("--model", choices=("lssdet-edge", "lssdet"), default="lssdet-edge", help="default: %(default)s")
    add("--without", action="append", default=[], choices=("csat", "l-pafpn", "focus"), help="leave out of lssdet")
    add("--val", type=Path, help="validation labels (default: the set's val part, or a tenth of the images)")
    add("--steps", type=_within(int, 1, 10**8), default=40_000, help="default: %(default)s")
    add("--batch", type=_within(int, 1, 4096), default=16, help="pixels a step, in 192 px crops (default: %(default)s)")
    add("--lr", type=_within(float, 1e-6, 1), default=4e-3, help="peak learning rate (default: %(default)s)")
    add("--seed", type=_within(int, 0, 2**32), default=0, help="default: %(default)s")
    add("--tile", type=_within(int, 160, 4096), default=608, help="the bundle's tile, a multiple of 32 (default: 608)")
    add("--device", help="cpu, cuda or cuda:N (default: cuda if there is one)")
    _add_threads(add)
    _add_unit(add)

    add = command("export", "Write a model as ONNX or as a TensorRT engine, checked against PyTorch.")
    add("model", metavar="MODEL", help=MODEL)
    add("-o", "--output", type=Path, required=True, help="the file to write")
    add("--format", choices=("onnx", "tensorrt"), help="default: tensorrt for .engine and .plan, else onnx")
    add("--precision", choices=("fp32", "fp16", "int8"), help="default: fp32 for ONNX, fp16 for TensorRT")
    add("--symmetric", action="store_true", help="write INT8 ONNX in the signed form that trtexec needs")
    add("--arch", action="append", default=[], metavar="sm_XX", help="GPU to build the engine for; may be repeated")
    add("--max-batch", type=_within(int, 1, 256), default=8, help="the engine's largest batch (default: %(default)s)")
    add("--data", type=Path, help="labels to calibrate INT8 and to check on (default: check on generated scenes)")
    _add_unit(add)
    return root


def _add_runtime(add: Callable[..., Any]) -> None:
    add("--conf", type=_within(float, 0.001, 1), help="lowest score to report (default: the model's own)")
    add("--backend", default="auto", help="auto, openvino or onnxruntime (default: %(default)s)")
    add("--precision", choices=("auto", "int8", "fp32"), default="auto", help="default: the back end's fastest")
    _add_threads(add)
    _add_unit(add)


def _add_threads(add: Callable[..., Any]) -> None:
    add("--threads", type=_within(int, 1, 1024), help="CPU threads (default: every core)")


def _add_unit(add: Callable[..., Any]) -> None:
    add("--unit", choices=("amplitude", "power", "db"), help="what the values are, where the file does not show it")


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return value

    return number
