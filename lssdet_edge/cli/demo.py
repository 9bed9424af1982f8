"""`lssdet demo`."""

from __future__ import annotations

from argparse import Namespace

import rasterio

from lssdet_edge.files import replacing, write_bytes
from lssdet_edge.runtime.boxes import iou
from lssdet_edge.runtime.detector import Detector
from lssdet_edge.runtime.preview import write_preview
from lssdet_edge.runtime.writers import as_geojson
from lssdet_edge.sar.synthetic import generate

HEIGHT, WIDTH = 750, 1200
NORTH_SEA = {"crs": "EPSG:32631", "transform": rasterio.Affine(5, 0, 500_000, 0, -5, 6_000_000)}


def run(args: Namespace) -> int:
    scene, picture, contacts = (args.output / name for name in ("scene.tif", "ships.png", "ships.geojson"))
    image, truth = generate(HEIGHT, WIDTH, seed=1)
    with (
        replacing(scene) as partial,
        rasterio.open(partial, "w", "GTiff", WIDTH, HEIGHT, 1, dtype="uint8", **NORTH_SEA) as raster,
    ):
        raster.write(image, 1)
    with Detector() as detector:
        ships = detector(scene)
    write_preview(scene, ships, picture)
    write_bytes(contacts, as_geojson({str(scene): ships}).encode())
    matched = (iou(truth[:, None], ships.xyxy) >= 0.5).any(1).sum()
    print(f"Generated {scene} with {len(truth)} ships.")
    print(f"Found {matched} of them, and {len(ships) - matched} other boxes ({detector.backend} {detector.precision}).")
    print(f"Picture: {picture}\nPositions: {contacts}")
    return 0
