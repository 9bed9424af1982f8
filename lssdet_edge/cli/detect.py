"""`lssdet detect`."""

from __future__ import annotations

import functools
from argparse import Namespace
from pathlib import Path

from lssdet_edge.cli import say
from lssdet_edge.cli.batch import Batch, Writer
from lssdet_edge.runtime.detector import COLUMNS, Detections, Detector
from lssdet_edge.runtime.writers import PICTURES, as_coco, as_csv, as_geojson
from lssdet_edge.sar.scene import SUFFIXES

WRITERS: dict[str, Writer] = {"geojson": as_geojson, "csv": functools.partial(as_csv, columns=COLUMNS), "coco": as_coco}


def run(args: Namespace) -> int:
    batch = Batch(args, SUFFIXES, WRITERS, {"preview": PICTURES})

    def detect(image: Path) -> Detections:
        found = detector(image, args.unit)
        if args.preview:
            from lssdet_edge.runtime.preview import write_preview

            batch.draw("preview", image, functools.partial(write_preview, image, found))
        read_as = f", read as {found.unit}" if found.unit else ""
        say(f"{image}: {len(found)} found{read_as} ({detector.backend} {detector.precision})")
        return found

    with Detector(args.model, args.backend, args.conf, precision=args.precision, threads=args.threads) as detector:
        return batch.run(detect)
