"""`lssdet detect`."""

from __future__ import annotations

import functools
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lssdet_edge.cli import options
from lssdet_edge.cli.batch import Batch
from lssdet_edge.cli.status import StatusLine
from lssdet_edge.errors import InputError
from lssdet_edge.jobs.job import Job
from lssdet_edge.outputs.chips import write_chips
from lssdet_edge.outputs.report.content import overview_side
from lssdet_edge.outputs.writers import PICTURE_SUFFIXES, TableWriter
from lssdet_edge.sar import clock
from lssdet_edge.sar.areas import Area, file_or_bounds
from lssdet_edge.sar.detections import Detections
from lssdet_edge.sar.detector import Detector
from lssdet_edge.sar.extents import Extent
from lssdet_edge.sar.products import scenes_in
from lssdet_edge.sar.report import sheet_of
from lssdet_edge.sar.scene import open_scene


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="SCENE", help="images, SAFE folders or zips, or folders to search")
    add("-o", "--output", type=Path, help="file of ships: .geojson, .csv, .kml, .gpkg or COCO .json (default: print)")
    add(
        "--format",
        choices=("geojson", "csv", "kml", "gpkg", "coco"),
        help="format of the output (default: that of its suffix, or geojson)",
    )
    options.add_outlines(parser)
    add("--preview", type=Path, help="picture with the ships boxed, as .png or .jpg; for several images, a folder")
    add("--report", type=Path, metavar="HTML", help="one offline page in which to look at, review and print the ships")
    add("--chips", type=Path, metavar="FOLDER", help="folder that gets a small PNG of each ship")
    add("--dropped", type=Path, metavar="FILE", help="file of what was dropped, and why, in a format of -o")
    add("--model", default="lssdet-edge", help="lssdet-edge (default), lssdet, cfar, a bundle, or a training run")
    options.add_pixel_size(parser, "side of a pixel on the ground, for images with no georeferencing")
    add("--aoi", metavar="AREA", help="search only this area: polygons in a .geojson or .shp file, or W,S,E,N")
    options.add_sifting(parser)
    add("--every-tile", action="store_true", help="also search the tiles of plain sea, and those inland")
    options.add_ais(parser, required=False)
    options.add_archive(parser)
    options.add_runtime(parser)
    options.add_memory(parser)


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    if args.unseen and not args.ais:
        raise InputError("--unseen lists vessels that are on AIS: give that with --ais")
    seconds = clock.given_seconds(args.time) if args.time else None
    model = Detector.open_model(args.model)
    job = _job(args, model.name)
    batch = Batch(args, scenes_in, "JPEG, PNG, TIFF or SAFE product")
    batch.add_pictures({"preview": PICTURE_SUFFIXES, "chips": ()})
    dropped_writer = TableWriter(args.dropped) if args.dropped else None
    unseen_writer = TableWriter(args.unseen, has_boxes=False) if args.unseen else None
    named_files = [value for value in job.settings.values() if isinstance(value, Path)]
    batch.reserve([args.dropped, args.unseen], read=named_files)
    finish = _matcher(args, batch, seconds) if args.ais else functools.partial(Detections.timed, seconds=seconds)

    done = {}
    sheets = {}
    for scene, ships in batch.run(job, model, _showing_progress, finish):
        pictured = batch.attempt(ships.with_pictures, job.options["pictures"])  # which a resumed scene lacks
        if pictured is not None:
            batch.draw("preview", scene, pictured.save)
            batch.draw("chips", scene, functools.partial(write_chips, pictured.chips))
        if args.report:
            shown = ships if pictured is None else pictured
            sheets[scene] = sheet_of(str(scene), shown, overview_side(len(batch.inputs)), args.pixel_size)
        done[scene] = replace(ships, overview=None, chips=None)

    results = batch.in_order(done)
    if results and not any(ships.tiles.total for ships in results.values()):
        raise InputError(f"no scene reaches the area {args.aoi}: is the longitude first?")
    batch.write(results)
    if results and dropped_writer:
        batch.attempt(dropped_writer.write, {name: ships.all_dropped() for name, ships in results.items()})
    if results and unseen_writer:
        batch.attempt(unseen_writer.write, {name: ships.unseen for name, ships in results.items()})
    if results and args.report:
        in_order = list(batch.in_order(sheets).values())
        batch.write_report(model, str(model.manifest.threshold), in_order, {"Area": args.aoi})
    return 1 if batch.problems else 0


def _job(args: Namespace, model: str | Path) -> Job:
    skip: tuple[str, ...] = ("sea", "land")
    if args.every_tile:
        skip = ()
    elif args.dropped:  # a list of what was dropped would not be whole without the inland tiles
        skip = ("sea",)
    named = ("backend", "conf", "precision", "threads", "memory_mb", "land_margin", "structures")
    settings = {name: getattr(args, name) for name in named} | {
        "model": model,
        "land": args.land if args.land in ("coastline", "none") else Path(args.land),
        "aoi": None if args.aoi is None else file_or_bounds(args.aoi),
        "skip": skip,
        "throughput": True,
    }
    wanted = {"overview": args.preview or args.report, "chips": args.chips or args.report}
    pictures = [name for name, is_wanted in wanted.items() if is_wanted]
    return Job(Detector, settings, {"unit": args.unit, "pixel_size": args.pixel_size, "pictures": pictures})


def _matcher(args: Namespace, batch: Batch, seconds: float | None) -> Callable[[Detections], Detections]:
    """Reads the AIS once for all the scenes, and before they are searched. One that cannot be matched is left out."""
    from lssdet_edge.sar.ais import api, files, shift

    def extent_of(source: Path) -> Extent:
        with open_scene(source, args.unit) as scene:
            extent = Extent.of_scene(scene)
        extent = api.usable(extent and extent.timed(seconds), source)
        return area.part_of(extent) if area else extent

    area = None if args.aoi is None else Area(args.aoi)
    orbit = shift.Orbit(args.orbit_height, args.look)
    ais = files.ais_files(args.ais)
    batch.reserve([], read=ais)
    extents = {source: batch.attempt(extent_of, source, source=source) for source in batch.inputs}
    batch.inputs = [source for source in batch.inputs if extents[source]]
    traffic = api.heard(ais if batch.inputs else [], [extents[source] for source in batch.inputs])
    return lambda ships: api.match_detections(ships.timed(seconds), traffic, orbit)


@contextmanager
def _showing_progress(scene: Path) -> Iterator[dict[str, Any]]:
    with StatusLine() as status:
        yield {"progress": lambda done, total: status.show(f"{scene}: {done} of {total} tiles")}
