"""A detector's figures for its model card, as Markdown.

    LSSDET_DATA=/path/to/data python -m benchmarks.accuracy MODEL [--validation]

It scores SSDD's test split, once for a model that is to be shipped. `--validation` is for choosing between models.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from lssdet_edge import Detector
from lssdet_edge.train import labels, metrics

# The LS-SSDD tiles with no ship that no shipped model trained on.
EMPTY = [f"01_1_{number}.jpg" for number in range(3, 8)]


def shifted(sample, shift, rng):
    image = sample.pixels()
    if shift == "Half resolution":
        return replace(sample, image=np.asarray(Image.fromarray(image).reduce(2)), xyxy=sample.xyxy / 2)
    gain = {"Doubled gain": 2, "Halved gain": 0.5}.get(shift) or np.sqrt(rng.gamma(4, 1 / 4, image.shape))
    return replace(sample, image=(image * np.float32(gain)).round().clip(0, 255).astype(np.uint8))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("--validation", action="store_true")
    args, data, rng = parser.parse_args(), Path(os.environ["LSSDET_DATA"]), np.random.default_rng(0)
    if args.validation:
        sets = {"All": labels.load(data / "ssdd/train.json", ()).split()[1].samples}
    else:
        files = {"All": "test", "Inshore": "test_inshore", "Offshore": "test_offshore"}
        sets = {name: labels.load(data / f"ssdd/{file}.json", ()).samples for name, file in files.items()}
    for shift in ("Half resolution", "Doubled gain", "Halved gain", "4-look speckle"):
        sets[shift] = [shifted(sample, shift, rng) for sample in sets["All"]]

    detector = Detector(args.model)
    alarms = sum(len(detector(data / "ls_ssdd/images" / name)) for name in EMPTY)
    threshold, detector.conf = detector.conf, metrics.SCORE_FLOOR
    print("| Images | AP | AP50 | AP75 | Small | Medium | Large | Precision | Recall |\n" + "|---" * 9 + "|")
    for name, samples in sets.items():
        figures = metrics.evaluate(samples, lambda sample: detector(sample.image)).summary(threshold)
        print(f"| {name} |", " | ".join("-" if value is None else f"{value:.1f}" for value in figures.values()), "|")
    print(f"\n{detector.backend} {detector.precision}, threshold {threshold}.")
    print(f"{alarms} false alarms in {len(EMPTY)} empty tiles.")


if __name__ == "__main__":
    main()
