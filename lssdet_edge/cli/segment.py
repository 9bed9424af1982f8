"""`lssdet segment`."""

from __future__ import annotations

import functools
from argparse import Namespace
from pathlib import Path

from lssdet_edge.cli import say
from lssdet_edge.cli.batch import Batch, Writer
from lssdet_edge.runtime.segmentation import COLUMNS, Segmentation
from lssdet_edge.runtime.segmenter import Segmenter
from lssdet_edge.runtime.writers import MASKS, PICTURES, as_csv, as_geojson
from lssdet_edge.sar.scene import SUFFIXES
from lssdet_edge.sonar.pings import PingCounts

WRITERS: dict[str, Writer] = {"geojson": as_geojson, "csv": functools.partial(as_csv, columns=COLUMNS)}


def run(args: Namespace) -> int:
    batch = Batch(args, (".xtf", *SUFFIXES), WRITERS, {"preview": PICTURES, "mask": MASKS})

    def segment(source: Path) -> Segmentation:
        found = segmenter(source, args.unit, pixel_size=args.pixel_size, crs=args.crs, frequency=args.frequency)
        batch.draw("mask", source, found.save_mask)
        batch.draw("preview", source, found.save_preview)
        pings = _account(found.pings) if found.pings else ""
        say(f"{source}: {len(found)} found{pings} ({segmenter.backend} {segmenter.precision})")
        return found

    with Segmenter(args.model, args.backend, args.conf, precision=args.precision, threads=args.threads) as segmenter:
        return batch.run(segment)


def _account(pings: PingCounts) -> str:
    frequency = f" at {pings.frequency:g} kHz" if pings.frequency else ""
    gaps = f", {pings.gaps} gap{'s' * (pings.gaps > 1)}" if pings.gaps else ""
    return f" in {pings.used} pings{frequency}; {pings.without_fix} with no fix, {pings.skipped} skipped{gaps}"
