"""`lssdet demo`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from lssdet_edge.files import replacing, write_bytes
from lssdet_edge.imaging.blobs import split
from lssdet_edge.imaging.boxes import centres, iou
from lssdet_edge.imaging.geolocation import locator
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sar import synthetic as sea
from lssdet_edge.sar.ais.api import match_ais
from lssdet_edge.sar.detector import Detector
from lssdet_edge.sonar import synthetic as seabed
from lssdet_edge.sonar.contacts import centroid
from lssdet_edge.sonar.searchers import WRECK
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.sonar.synthetic_xtf import recording

HEIGHT, WIDTH = 750, 1200
PINGS = 680  # with small targets
WRECK_PINGS = 600
SWATH = 1020  # px, from port to starboard
PIXEL = 0.035  # m
NORTH_SEA = {"crs": "EPSG:32631", "transform": rasterio.Affine(5, 0, 500_000, 0, -5, 6_000_000)}
TAKEN = np.datetime64("2024-03-01T06:00:00")
REPORTS = (-150, 30)  # s from then


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("lssdet-demo"), help="folder to write to (default: %(default)s)"
    )


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    _ships(args.output)
    print()
    _targets(args.output)
    return 0


def _ships(folder: Path) -> None:
    scene, ais, picture, contacts = (folder / name for name in ("scene.tif", "ais.csv", "ships.png", "ships.geojson"))
    image, truth = sea.generate(HEIGHT, WIDTH, seed=1)
    with (
        replacing(scene) as partial,
        rasterio.open(partial, "w", "GTiff", WIDTH, HEIGHT, 1, dtype="uint8", **NORTH_SEA) as raster,
    ):
        raster.write(image, 1)
        raster.update_tags(ACQUISITION_START_TIME=f"{TAKEN}Z")
    positions = locator(NORTH_SEA)(centres(truth))
    write_bytes(ais, _ais_of(np.delete(positions, len(truth) // 2, axis=0)).encode())
    with Detector() as detector:
        ships = match_ais(detector(scene), ais)
    ships.save(picture)
    ships.save(contacts)
    matched = (iou(truth[:, None], ships.xyxy) >= 0.5).any(1).sum()
    print(f"Generated {scene} with {len(truth)} ships.")
    print(f"Found {matched} of them, and {len(ships) - matched} other boxes ({detector.backend} {detector.precision}).")
    on_ais = sum(ship.mmsi is not None for ship in ships)
    print(f"Generated {ais} for all but one of them, and matched {on_ais}.")
    for ship in ships:
        if ship.dark and ship.lonlat:
            lon, lat = ship.lonlat
            print(f"Dark ship, boxed in red: {ship.length_m:.0f} m long, at {lat:.4f} N {lon:.4f} E.")
    print(f"Picture: {picture}\nPositions: {contacts}")


def _ais_of(positions: NDArray[np.float64]) -> str:
    """Vessels at anchor, as MarineCadastre's CSV has them."""
    lines = ["MMSI,BaseDateTime,LAT,LON,SOG,COG,VesselName\n"]
    for seconds in REPORTS:
        for number, (lon, lat) in enumerate(positions.tolist(), 1):
            lines.append(f"{200_000_000 + number},{TAKEN + seconds},{lat:.5f},{lon:.5f},0.0,360.0,DEMO {number}\n")
    return "".join(lines)


def _targets(folder: Path) -> None:
    line, picture, contacts = (folder / name for name in ("line.xtf", "targets.png", "targets.geojson"))
    bodies, on_bodies = seabed.generate(PINGS, SWATH, seed=1)
    hull, on_hull = seabed.generate_wreck(WRECK_PINGS, SWATH)
    image = np.vstack([bodies, hull])
    mask = np.vstack([on_bodies, on_hull])
    write_bytes(line, b"".join(recording(image, PIXEL)))
    with Segmenter() as segmenter:
        found = segmenter(line)
    found.save(picture)
    found.save(contacts)
    assert found.line and found.track_column
    from_track = np.array([centroid(blob) for blob in split(Strip(0, -SWATH // 2, mask))])
    truth = from_track * PIXEL / found.line.pixel + (found.track_column, 0)
    matched = np.asarray(((truth[:, None] >= found.xyxy[:, :2]) & (truth[:, None] <= found.xyxy[:, 2:])).all(2))
    hits = np.count_nonzero(matched.any(1))
    others = np.count_nonzero(~matched.any(0))
    print(f"Generated {line} with {len(truth)} targets, one of them a wreck.")
    print(f"Found {hits} of them, and {others} other contacts ({segmenter.backend} {segmenter.precision}).")
    for wreck in found:
        if wreck.kind == WRECK:
            print(f"Wreck {wreck.id}: {wreck.length_m:.0f} by {wreck.width_m:.0f} m, to {wreck.side}.")
    print(f"Picture: {picture}\nPositions: {contacts}")
