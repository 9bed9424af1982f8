"""`lssdet match`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lssdet_edge.cli import options
from lssdet_edge.cli.batch import Reservations
from lssdet_edge.cli.messages import say
from lssdet_edge.outputs.writers import TableWriter
from lssdet_edge.sar.ais.api import match_ais
from lssdet_edge.sar.ais.files import ais_files


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("ships", type=Path, metavar="SHIPS", help="detections, as a .geojson or .csv file")
    add("-o", "--output", type=Path, help="file of ships: .geojson, .csv, .kml or .gpkg (default: print them)")
    add(
        "--format",
        choices=("geojson", "csv", "kml", "gpkg"),
        help="format of the output (default: that of its suffix, or geojson)",
    )
    options.add_outlines(parser)
    options.add_ais(parser, required=True)


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    writer = TableWriter(args.output, args.format, outlines=args.outlines, has_boxes=False)
    unseen_writer = TableWriter(args.unseen, has_boxes=False) if args.unseen else None
    files = ais_files(args.ais)
    Reservations().reserve([args.output, args.unseen], read=[args.ships, *files])

    ships = match_ais(args.ships, files, time=args.time, orbit_height_km=args.orbit_height, look=args.look)
    say(f"{args.ships}: {ships.account()}")
    writer.write({"": ships})
    if unseen_writer:
        unseen_writer.write({"": ships.unseen})
    return 0
