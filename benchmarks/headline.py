"""The headline speeds in one run, each beside its peer, as Markdown.

    LSSDET_DATA=/path/to/data python -m benchmarks.headline FOLDER [--sahi]

The inputs are built in FOLDER, which needs 3 GB. The peer is YOLO26n INT8's network alone, unless a row names another.
"""

import argparse
import functools
import os
import shutil
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import floors, peers, scenes
from lssdet_edge import Detector, datasets
from lssdet_edge.bundle import CHIP

ROUNDS = 3
CHIPS = 2300
SHIPS = 16
# The command's own processor time on one core, and that of the network in it.
ONE_CORE = """
import os, sys, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
from lssdet_edge.backends import openvino
from lssdet_edge.cli import main
infer, spent = openvino._infer, []
def timed(*arguments):
    start = time.process_time()
    outputs = infer(*arguments)
    spent.append(time.process_time() - start)
    return outputs
openvino._infer = timed
main(sys.argv[1:])
print(time.process_time() - sum(spent))
"""


def busy_tile(data):
    """The SSDD image whose number of ships is nearest to SHIPS, on a tile of its own sea."""
    samples = datasets.load(data / "ssdd/train.json", ()).samples
    image = min(samples, key=lambda sample: abs(len(sample.xyxy) - SHIPS)).pixels()[: scenes.TILE, : scenes.TILE]
    rng = np.random.default_rng(0)
    tile = rng.choice(image[image <= np.quantile(image, 0.95)], (scenes.TILE, scenes.TILE))
    tile[: len(image), : image.shape[1]] = image
    return tile


def one_tile(folder, data):
    from benchmarks.sahi_peer import model_in

    tile, detector = busy_tile(data), Detector(threads=1)
    calls = {
        "YOLO26n": peers.runner(model_in(folder), peers.as_colour(tile), 1),
        f"`Detector`, with {len(detector(tile))} ships": functools.partial(detector, tile),
        "Its network alone": functools.partial(detector.network, tile[None, None]),
    }
    turns = [[[floors.seconds(call) for _ in range(5)] for call in calls.values()] for _ in range(30)]
    times = np.median(turns, (0, 2))
    print("| One real tile, one thread | ms | Speed-up |\n|---|---|---|")
    for name, seconds in zip(calls, times, strict=True):
        print(f"| {name} | {1000 * seconds:.1f} | {times[0] / seconds:.1f} |")


def many_chips(folder, data):
    chips = folder / "sar-ship-chips"
    if not chips.exists():
        chips.mkdir()
        for file in sorted(data.glob("sar_ship/images/*.jpg"))[::3][:CHIPS]:
            shutil.copyfile(file, chips / file.name)
    tiles = CHIPS * (CHIP / scenes.TILE) ** 2
    turns = [
        (tiles * scenes.yolo_seconds(folder), floors.command("detect", chips, "-o", folder / "out.geojson"))
        for _ in range(ROUNDS)
    ]
    yolo, ours = np.median(turns, 0)
    print(f"| {CHIPS} JPEG chips | YOLO26n, s | Command, s | Speed-up |\n|---|---|---|---|")
    print(f"| For as many pixels | {yolo:.1f} | {ours:.1f} | {yolo / ours:.1f} |")


def around_the_network(folder):
    arguments = ("detect", folder / "open-sea.tif", "--every-tile", "-o", folder / "out.geojson")
    seconds = median(scenes.printed("-c", ONE_CORE, *arguments) for _ in range(ROUNDS))
    print(f"Every tile of the open sea on one core takes {seconds:.1f} s outside the network.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sahi", action="store_true", help="also run SAHI, which takes minutes and gigabytes")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    data = Path(os.environ["LSSDET_DATA"])
    floors.command("doctor", "lssdet-edge", "sonar-wreck")  # which fills the cache
    jobs = [
        functools.partial(one_tile, args.folder, data),
        functools.partial(scenes.table, args.folder, data, args.sahi),
        functools.partial(around_the_network, args.folder),
        functools.partial(many_chips, args.folder, data),
        functools.partial(floors.against_pyxtf, args.folder),
    ]
    for job in jobs:
        job()
        print(flush=True)


if __name__ == "__main__":
    main()
