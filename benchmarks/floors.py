"""Every interface against its floor, as Markdown.

    LSSDET_DATA=/path/to/data python -m benchmarks.floors FOLDER [ROW ...]

The inputs are built in FOLDER, which needs 2 GB. Everything uses every core, with compiled graphs in the cache.
"""

import functools
import multiprocessing
import os
import sys
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import pyxtf
from rasterio.windows import Window

from benchmarks import inputs
from benchmarks.scenes import timed
from lssdet_edge import Detector, Segmenter, backends
from lssdet_edge.backends import openvino
from lssdet_edge.backends.cpu import cores
from lssdet_edge.bundle import Bundle
from lssdet_edge.imaging.rasters import open_raster
from lssdet_edge.sar.products import open_product
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf

SHIPS = "lssdet-edge"
SONAR = ("sonar-small", "sonar-wreck")  # whose tiles differ in size
# Each row's file, what writes it, and its model.
ROWS = {
    "One chip": ("chip", functools.partial(inputs.write_chips, count=1), SHIPS),
    "2000 chips": ("chips", functools.partial(inputs.write_chips, count=2000), SHIPS),
    "Strip": ("strip.tif", inputs.write_strip, SHIPS),
    "COG": ("cog.tif", inputs.write_cog, SHIPS),
    "Harbour": ("harbour.tif", inputs.write_harbour, SHIPS),
    "Zipped SAFE": ("S1A_IW_GRDH.zip", inputs.write_product, SHIPS),
    "20 minutes of XTF": ("line.xtf", lambda path, _: inputs.write_survey(path, 1200), "sonar-all"),
}


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def command(*arguments):
    return timed("-m", "lssdet_edge", *arguments)[0]


def each(work, files):
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, files))


def read(path):
    """All of its samples, with nothing done to them."""
    if path.suffix == ".xtf":
        return sum(map(len, read_xtf.blocks(path, PingCounts())))

    def rows(place):
        with open_raster(*place, cores()) as raster:
            for top in range(0, raster.height, step := max(2**24 // raster.width // 512, 1) * 512):
                raster.read(window=Window(0, top, raster.width, step))

    return each(rows, product.rasters.values()) if (product := open_product(path)) else rows((path, None))


def run_tiles(backend, tiles):
    deque(backend.predict(tiles), maxlen=0)


def network(model, tiles):
    """The time of so many tiles of each size, at the best throughput."""
    bundles = [Bundle.open(SHIPS), Bundle.open(SHIPS).for_chips()] if model == SHIPS else map(Bundle.open, SONAR)
    by_side = {bundle.manifest.tile: bundle for bundle in bundles}
    total = 0
    for side, count in tiles.items():
        backend = backends.load(by_side[side], throughput=count > 1)
        some, blank = min(count, 400), np.ones((side, side), np.uint8)
        total += seconds(run_tiles, backend, [blank] * some) * count / some
    return total


def in_python(model, files):
    """Seconds with the model loaded, and the tiles that it ran, by size."""
    sides, infer = [], openvino._infer
    with mock.patch.object(openvino, "_infer", lambda run, tile: sides.append(tile.shape[-1]) or infer(run, tile)):
        loaded = Detector(throughput=True) if model == SHIPS else Segmenter(model)
        if files[0].suffix == ".jpg":
            loaded(files[0])
        sides.clear()
        return seconds(list, loaded.each(files)), Counter(sides)


def row(folder, data, name, write, model):
    source = folder / name if (folder / name).exists() else write(folder / name, data)
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    reading, (python, tiles) = seconds(each, read, files), in_python(model, files)
    computing = network(model, tiles)
    cli = command("detect" if model == SHIPS else "segment", source, "--model", model, "-o", folder / "out.geojson")
    for old in folder.glob("log.jsonl*"):
        old.unlink()
    stream = command("stream", source, "--model", model, "--once", "--settle", 0, "--log", folder / "log.jsonl")
    return reading, computing, python, cli, stream


def training_step():
    """A whole step of `lssdet-edge`, and its network's forward and backward passes alone."""
    import torch

    from lssdet_edge import datasets
    from lssdet_edge.train.recipe import Recipe
    from lssdet_edge.train.steppers import Backpropagation
    from lssdet_edge.train.tasks import TASKS

    recipe, task = Recipe(SHIPS, 10**5, 16, 1e-3, 0, 608, start=SHIPS), TASKS["detect"]
    batches = task.batches(datasets.load(Path(os.environ["LSSDET_DATA"], "ssdd/test.json"), ()).samples, recipe)
    stepper = Backpropagation(learner := recipe.network(1).to(memory_format=torch.channels_last), task, recipe)
    whole = [seconds(lambda step=step: stepper(step, *batches[step])) for step in range(30)]
    passes = [seconds(lambda x: sum(map(torch.sum, learner(x))).backward(), batches[step][0]) for step in range(30)]
    return median(whole), median(passes)


def others(folder, data):
    test = data / "ssdd/test.json"
    yield "`--help`", median(command("--help") for _ in range(5)), None
    yield "`demo`", command("demo", "-o", folder / "demo"), None
    yield "`doctor`", command("doctor"), None
    yield "`eval` of SSDD's test split", command("eval", SHIPS, test), network(SHIPS, {608: 232})
    yield "`export` as ONNX", command("export", SHIPS, "-o", folder / "model.onnx"), None
    yield "A training step", *training_step()


def clocks(path, threads):
    """Processor and wall seconds to find the wrecks with a loaded model. With 0 threads, pyxtf only reads."""
    work = Segmenter("sonar-wreck", threads=threads) if threads else lambda path: pyxtf.xtf_read(str(path))
    start = time.process_time()
    wall = seconds(work, path)
    return time.process_time() - start, wall


def against_pyxtf(folder):
    """Medians of five turns. Each run has a process of its own, so that none inherits another's memory."""
    path = folder / "41000.xtf"
    if not path.exists():
        inputs.write_survey(path, 2734)
    jobs = {"`pyxtf.xtf_read`": 0, "Wreck contacts, one thread": 1, "Wreck contacts, every core": cores()}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        turns = [[pool.apply(clocks, (path, threads)) for threads in jobs.values()] for _ in range(5)]
    medians = np.median(turns, 0)
    print("| 41,000 pings of XTF | Processor seconds | Over pyxtf's | Wall seconds |\n|---|---|---|---|")
    for name, (processor, wall) in zip(jobs, medians, strict=True):
        print(f"| {name} | {processor:.2f} | {processor / medians[0, 0]:.1f} | {wall:.2f} |")


def main(folder, *names):
    folder, data = Path(folder), Path(os.environ["LSSDET_DATA"])
    folder.mkdir(exist_ok=True)
    command("doctor")
    print("| Input | Read | Network | Python | Command | Stream |\n" + "|---" * 6 + "|")
    for name in names or ROWS:
        print(f"| {name} |", " | ".join(f"{value:.3g}" for value in row(folder, data, *ROWS[name])), "|", flush=True)
    if not names:
        print("\n| Job | Seconds | Network |\n|---|---|---|")
        for name, taken, floor in others(folder, data):
            print(f"| {name} | {taken:.2f} | {f'{floor:.2f}' if floor else ''} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
