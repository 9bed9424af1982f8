"""Writes the COCO file that the shipped detectors train on.

    python export/ship_labels.py DATA runs/ships.json

It is SSDD's training split with each ship's polygon, and three Sentinel-1 tiles with no ship. The polygons of test
images are left out, and so are the other seven Sentinel-1 tiles, on which false alarms are counted.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np

from lssdet_edge.files import write_bytes
from lssdet_edge.runtime.boxes import iou

EMPTY_TILES = ("01_1_1.jpg", "01_1_2.jpg", "01_2_17.jpg")  # sea with a black border, sea, and an island


def main(data: Path, output: Path) -> None:
    labels = json.loads((data / "ssdd/train.json").read_bytes())
    drawn = json.loads((data / "ssdd/polygons.json").read_bytes())
    names = {image["id"]: image["file_name"] for image in drawn["images"]}
    polygons: dict[str, list[np.ndarray]] = {}
    for entry in drawn["annotations"]:
        polygons.setdefault(names[entry["image_id"]], []).append(np.reshape(entry["segmentation"][0], (-1, 2)))

    names = {image["id"]: image["file_name"] for image in labels["images"]}
    for entry in labels["annotations"]:
        x, y, width, height = entry["bbox"]
        candidates = polygons[names[entry["image_id"]]]
        overlap = iou(np.array([(*p.min(0), *p.max(0)) for p in candidates]), np.array([x, y, x + width, y + height]))
        if overlap.max() > 0.9:
            entry["segmentation"] = [candidates[overlap.argmax()].ravel().tolist()]
    for image in labels["images"]:
        image["file_name"] = str(data.absolute() / "ssdd/images" / image["file_name"])
    for name in EMPTY_TILES:
        labels["images"].append({"id": name, "file_name": str(data.absolute() / "ls_ssdd/images" / name)})
    write_bytes(output, json.dumps(labels).encode())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
