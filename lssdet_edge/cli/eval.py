"""`lssdet eval`."""

from __future__ import annotations

import json
from argparse import Namespace

from lssdet_edge.cli import say
from lssdet_edge.runtime.detector import Detector
from lssdet_edge.train import labels
from lssdet_edge.train.metrics import SCORE_FLOOR, evaluate


def run(args: Namespace) -> int:
    with Detector(args.model, args.backend, args.conf, precision=args.precision, threads=args.threads) as detector:
        threshold, detector.conf = detector.conf, min(detector.conf, SCORE_FLOOR)
        data = labels.load(args.data, ("test", "val"), args.unit).numbered_like(detector.names)
        say(f"{data.source}: {len(data.samples)} images ({detector.backend} {detector.precision})")
        figures = evaluate(data.samples, lambda sample: detector(sample.image, sample.unit)).summary(threshold)
    if args.json:
        print(json.dumps(figures | {"threshold": threshold}))
    else:
        for name, value in figures.items():
            print(f"{name:<10}{'-' if value is None else f'{value:.1f}':>6}")
        print(f"Precision and recall are at score {threshold} and IoU 0.5.")
    return 0
