"""Options that several commands share."""

from __future__ import annotations

import argparse
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from lssdet_edge.limits import RANGES

DATA = "a COCO file, a YOLO data.yaml, or a folder of COCO, VOC, YOLO, GeoJSON, mask or LabelMe labels"
MODEL = "a shipped name (lssdet-edge, lssdet, sonar-object, sonar-wreck, sonar-small), a bundle, or a training run"


def within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    """An argparse type for a number in a range."""

    def number(text: str) -> float:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return value

    return number


def limited(name: str) -> Callable[[str], float]:
    """An argparse type for the option of that name in `limits.RANGES`."""
    allowed = RANGES[name]
    return within(int if allowed.is_whole else float, allowed.low, allowed.high)


def add_runtime(parser: ArgumentParser) -> None:
    """What every command that searches images takes."""
    parser.add_argument("--conf", type=limited("conf"), help="lowest score to report (default: the model's threshold)")
    add_backend(parser)
    add_unit(parser)


def add_backend(parser: ArgumentParser) -> None:
    """Where and how the network runs."""
    parser.add_argument(
        "--backend",
        default="auto",
        help="what runs the network: auto, cuda, tensorrt, openvino or onnxruntime (default: the fastest that works)",
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "int8", "fp16", "fp32"),
        default="auto",
        help="number format that the network runs in (default: the back end's fastest)",
    )
    add_threads(parser)


def add_threads(parser: ArgumentParser) -> None:
    """--threads."""
    parser.add_argument("--threads", type=limited("threads"), help="number of CPU threads (default: one a core)")


def add_unit(parser: ArgumentParser) -> None:
    """--unit."""
    parser.add_argument(
        "--unit",
        choices=("amplitude", "power", "db"),
        help="what an image's pixel values measure, where the file does not show it",
    )


def add_memory(parser: ArgumentParser) -> None:
    """--memory-mb."""
    parser.add_argument(
        "--memory-mb",
        type=within(int, 128, 2**24),
        metavar="MB",
        help="limit on the working memory, beyond the libraries and the model",
    )


def add_pixel_size(parser: ArgumentParser, meaning: str) -> None:
    """--pixel-size, which means something a little different to each command."""
    parser.add_argument("--pixel-size", type=limited("pixel_size"), metavar="METRES", help=meaning)


def add_archive(parser: ArgumentParser) -> None:
    """How a run over many sources is spread and resumed."""
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        help="spread the inputs over this Ray cluster, and resume as --resume does; local starts a cluster here",
    )
    parser.add_argument(
        "--resume", action="store_true", help="keep each input's result beside the output, and skip those already there"
    )


def add_recording(parser: ArgumentParser) -> None:
    """How a sonar recording is read."""
    parser.add_argument("--crs", help="projection of a recording's positions that are in metres, as an EPSG code")
    parser.add_argument(
        "--frequency",
        type=within(float, 1, 10_000),
        metavar="KHZ",
        help="sonar frequency to use, where a recording has several (default: the longest in range)",
    )
    parser.add_argument(
        "--layback",
        type=within(float, -100, 20_000),
        metavar="METRES",
        help="horizontal distance in metres from the GPS antenna back to the sonar (default: the recorded one)",
    )


def add_lengths(parser: ArgumentParser) -> None:
    """Which sonar contacts are reported."""
    metres = within(float, 0, 100_000)
    parser.add_argument("--min-length", type=metres, metavar="METRES", help="shortest sonar contact to report")
    parser.add_argument("--max-length", type=metres, metavar="METRES", help="longest sonar contact to report")


def add_sifting(parser: ArgumentParser) -> None:
    """What is dropped from the ships."""
    parser.add_argument(
        "--land",
        default="coastline",
        help="where land is: coastline (built in, the default), none, or polygons in a .geojson or .shp file",
    )
    parser.add_argument(
        "--land-margin",
        type=within(float, 0, 50_000),
        metavar="METRES",
        help="how far inland a ship may lie (default: 300 for the coastline, 30 for polygons)",
    )
    parser.add_argument(
        "--structures",
        type=Path,
        metavar="FILE",
        help="positions of platforms, turbines and the like, at which detections are dropped: .csv, .geojson or .shp",
    )


def add_outlines(parser: ArgumentParser) -> None:
    """--outlines."""
    parser.add_argument("--outlines", action="store_true", help="give each ship's hull as a polygon, not as a point")


def add_ais(parser: ArgumentParser, required: bool) -> None:
    """How ships are matched with AIS."""
    add = parser.add_argument
    add(
        "--ais",
        nargs="+",
        action="extend",
        type=Path,
        required=required,
        metavar="FILE",
        help="AIS to match the ships with: NMEA or CSV, plain or compressed, or a folder of such files",
    )
    add("--unseen", type=Path, metavar="FILE", help="file of the vessels on AIS in the scene that were not detected")
    add("--time", help="when the image was taken, where nothing says so, such as 2024-03-01T06:00:00Z")
    add(
        "--orbit-height",
        type=float,
        default=700.0,
        metavar="KM",
        help="height of the satellite, which sets how far moving ships are shifted (default: Sentinel-1's)",
    )
    add("--look", choices=("right", "left"), default="right", help="side to which the radar looks (default: right)")
