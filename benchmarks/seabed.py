"""How many small objects the default sonar run finds in real pings, and how many it imagines in pure speckle.

python -m benchmarks.seabed objects DATA
python -m benchmarks.seabed speckle
"""

from __future__ import annotations

import argparse
import itertools
from pathlib import Path

import numpy as np

from lssdet_edge import Segmenter
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.formats import read_pings
from scripts.seabed_lines import HELD_OUT
from tests.sonar.painting import Survey, contacts_of, speckle

# The pings to paint into on each side. None was trained on, and the Scotsman's wreck is kept clear.
STRETCHES = {"xtf/scotsman-iver2.xtf": {"port": slice(None), "starboard": slice(0, 160)}} | {
    name: {"port": pings, "starboard": pings} for name, pings in HELD_OUT.items()
}
RANGES = (30, 75, 150)
SAMPLES = (512, 1024, 4096)


def objects(segmenter: Segmenter, data: Path, rounds: int, seed: int) -> None:
    """Prints a row for each real line."""
    rng = np.random.default_rng(seed)
    print("| Line | Objects | Found | Median height error |\n|---|---|---|---|")
    for name, sides in STRETCHES.items():
        survey = Survey(read_pings(data / name, PingCounts(), Request()))
        count = 0
        errors: list[float] = []
        for _ in range(rounds):
            painted = [each for side, pings in sides.items() for each in survey.scatter(rng, side, pings)]
            count += len(painted)
            errors += survey.height_errors(segmenter, painted).values()
        print(f"| {name} | {count} | {len(errors) / count:.0%} | {np.median(errors):.0%} |", flush=True)


def imagined(segmenter: Segmenter, metres: float, seed: int) -> None:
    """Prints a row for each setting, which is run in 8 bits with close pings and in 16 with sparse ones."""
    print("| Range, m | Samples | Contacts in 8 bits | In 16 bits |\n|---|---|---|---|")
    for number, (far, samples) in enumerate(itertools.product(RANGES, SAMPLES), seed):
        lines = [
            speckle(far, samples, metres, dtype, step, number)
            for dtype, step in ((np.uint8, 0.15), (np.uint16, 0.1 + far / 400))
        ]
        counts = [len(contacts_of(segmenter, line)) for line in lines]
        print(f"| {far} | {samples} | {counts[0]} | {counts[1]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("objects", "speckle"))
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds xtf/ and humminbird/")
    parser.add_argument("--model", default="sonar-all")
    parser.add_argument("--rounds", type=int, default=8, help="times that each line is painted afresh")
    parser.add_argument("--metres", type=float, default=1000, help="length of each line of speckle")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.what == "objects" and not args.data:
        parser.error("objects needs the folder of real data")
    with Segmenter(args.model, threads=1) as segmenter:
        if args.what == "objects":
            objects(segmenter, args.data, args.rounds, args.seed)
        else:
            imagined(segmenter, args.metres, args.seed)


if __name__ == "__main__":
    main()
