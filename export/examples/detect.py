"""Finds the ships in one image of up to a tile, with nothing of lssdet-edge but an exported file.

    python detect.py model.onnx image.png

It prints a line for each ship: x1, y1, x2, y2, score and class.
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image


def main(model_path: str, image_path: str) -> None:
    session = onnxruntime.InferenceSession(model_path, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    tile = int(metadata["tile"])
    threshold = float(metadata["threshold"])
    names = json.loads(metadata["names"])

    image = Image.open(image_path)
    if image.mode not in ("L", "RGB") or max(image.size) > tile:
        sys.exit(f"{image_path}: this example takes 8-bit images of up to {tile} x {tile} pixels")
    # The image goes at the top left, and the rest of the tile stays black.
    tiles = np.zeros((1, 1, tile, tile), np.uint8)
    tiles[0, 0, : image.height, : image.width] = image.convert("L")

    (detections,) = session.run(["detections"], {"tiles": tiles})
    ships = detections[0][detections[0, :, 4] >= threshold]
    if len(ships) == detections.shape[1]:
        sys.exit("every row is a ship, so there may be more: export with a larger --max-detections")
    for x1, y1, x2, y2, score, label in ships:
        print(f"{x1:.2f} {y1:.2f} {x2:.2f} {y2:.2f} {score:.3f} {names[int(label)]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
