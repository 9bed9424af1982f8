"""Whole scenes from file to GeoJSON, beside YOLO26n and SAHI, for `benchmarks.headline`."""

import json
import math
import os
import subprocess
import sys
import time
from statistics import median

import numpy as np
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

HEIGHT, WIDTH = 16_000, 25_600
TILE, OVERLAP = 608, 0.2
# Each row's file, and the command's options.
ROWS = {
    "Open sea": ("open-sea", []),
    "Open sea, searching every tile": ("open-sea", ["--every-tile"]),
    "Crowded": ("crowded", []),
}


def sources(data, kind):
    """Crowded: SSDD's training images, each with a ship or more. Open sea: the LS-SSDD tiles with no land."""
    if kind == "crowded":
        files = [
            f"ssdd/images/{each['file_name']}" for each in json.loads((data / "ssdd/train.json").read_text())["images"]
        ]
    else:
        files = [
            f"ls_ssdd/images/{file.name}" for file in sorted(data.glob("ls_ssdd/images/*")) if file.stem != "01_2_17"
        ]
    return [np.asarray(Image.open(data / file).convert("L")) for file in files]


def build(path, images, height, width):
    """Rows of the images, as uint16 with ground control points, in the one-row strips of a Sentinel-1 GRD."""
    rng, rows = np.random.default_rng(0), int(np.quantile([len(image) for image in images], 0.25))
    images = [image[:rows] for image in images if len(image) >= rows]
    grid = [(y, x) for y in np.linspace(0, height, 10) for x in np.linspace(0, width, 21)]
    points = [GroundControlPoint(y, x, -30 + x / 8500, 41 - y / 11_100) for y, x in grid]
    with rasterio.open(path, "w", "GTiff", width, height, 1, "EPSG:4326", dtype="uint16", gcps=points) as raster:
        for top in range(0, height, rows):
            picks = rng.integers(len(images), size=width // min(image.shape[1] for image in images) + 1)
            band = np.hstack([images[pick] for pick in picks])[: height - top, :width]
            raster.write(band.astype(np.uint16) * 5, 1, window=Window(0, top, width, len(band)))


def timed(*command):
    """Seconds and peak megabytes of a new process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def printed(*command):
    return float(subprocess.check_output([sys.executable, *map(str, command)]).split()[-1])


def slices(height, width):
    return math.prod(math.ceil((side - TILE) / (TILE - int(TILE * OVERLAP))) + 1 for side in (height, width))


def yolo_seconds(folder):
    """Of one tile, at the best throughput of every core."""
    return printed("-m", "benchmarks.sahi_peer", folder)


def table(folder, data, with_sahi):
    print("| Scene | Ships | YOLO26n, s | Command, s | Speed-up | MB | SAHI, s | MB |\n" + "|---" * 8 + "|")
    for row, (name, options) in ROWS.items():
        scene, output = folder / f"{name}.tif", folder / f"{name}.geojson"
        if not scene.exists():
            build(scene, sources(data, name), HEIGHT, WIDTH)
        command = ("-m", "lssdet_edge", "detect", scene, *options, "-o", output)
        # In turns, as a shared machine's speed drifts.
        rounds = [(yolo_seconds(folder) * slices(HEIGHT, WIDTH), *timed(*command)) for _ in range(3)]
        yolo, seconds, megabytes = map(median, zip(*rounds, strict=True))
        figures = [yolo, seconds, yolo / seconds, megabytes]
        if with_sahi and name == "crowded":  # its time does not depend on what the scene shows
            figures += timed("-m", "benchmarks.sahi_peer", folder, scene)
        ships = len(json.loads(output.read_text())["features"])
        print(f"| {row} | {ships} | {' | '.join(f'{value:.1f}' for value in figures)} |", flush=True)
