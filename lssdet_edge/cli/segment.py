"""`lssdet segment`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lssdet_edge.cli import options
from lssdet_edge.cli.batch import Batch
from lssdet_edge.cli.messages import say
from lssdet_edge.files import files_in
from lssdet_edge.imaging.rasters import SUFFIXES
from lssdet_edge.jobs.job import Job
from lssdet_edge.outputs.writers import MASK_SUFFIXES, PICTURE_SUFFIXES, check_suffix
from lssdet_edge.sonar.readers import formats
from lssdet_edge.sonar.searchers import BOTH
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.sonar.survey import COVERAGE_SUFFIXES, MOSAIC_SUFFIXES, Survey

FORMATS = ("geojson", "csv", "kml", "gpkg", "gpx")
SETTINGS = ("backend", "conf", "precision", "threads", "min_length", "max_length")


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="SOURCE", help="recordings, images, or folders to search")
    add("-o", "--output", type=Path, help="file of contacts: .geojson, .csv, .kml, .gpkg or .gpx (default: print them)")
    add("--format", choices=FORMATS, help="format of the output (default: its suffix's, or geojson)")
    add("--outlines", action="store_true", help="write each contact as its outline, and not as a point")
    add("--every-sighting", action="store_true", help="list a target once for each pass that saw it")
    add("--preview", type=Path, help="picture with the contacts outlined, .png or .jpg; for several sources, a folder")
    add("--mask", type=Path, help="image that is white on the contacts, .png or .tif; for several sources, a folder")
    add("--chips", type=Path, metavar="FOLDER", help="folder for a picture of each contact")
    add("--mosaic", type=Path, metavar="TIF", help="GeoTIFF of the seabed that all the recordings show")
    add("--coverage", type=Path, metavar="GEOJSON", help="file of each recording's track and the swath searched")
    add("--report", type=Path, metavar="HTML", help="one offline page in which to review and print the contacts")
    add("--model", default=BOTH, help=f"{options.MODEL} (default: %(default)s, which runs both sonar models)")
    options.add_lengths(parser)
    options.add_recording(parser)
    options.add_pixel_size(parser, "side of a pixel on the seabed, for images with no georeferencing")
    options.add_archive(parser)
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    if args.output and not args.format:
        check_suffix(args.output, tuple(f".{name}" for name in FORMATS))
    for path, suffixes in ((args.mosaic, MOSAIC_SUFFIXES), (args.coverage, COVERAGE_SUFFIXES)):
        if path:
            check_suffix(path, suffixes)
    model = Segmenter.open_model(args.model)
    batch = Batch(args, lambda folder: _sources_in(folder, args.mosaic), "sonar recording, JPEG, PNG or TIFF")
    batch.add_pictures({"preview": PICTURE_SUFFIXES, "mask": MASK_SUFFIXES, "chips": ()})
    batch.reserve([args.mosaic, args.coverage])
    job = Job(
        Segmenter,
        settings={"model": model.name} | {name: getattr(args, name) for name in SETTINGS},
        options={name: getattr(args, name) for name in ("unit", "pixel_size", "crs", "frequency", "layback")},
    )
    done = {}
    for source, found in batch.run(job, model):
        batch.draw("mask", source, found.save_mask)
        batch.draw("preview", source, found.save_preview)
        batch.draw("chips", source, found.save_chips)
        done[source] = found
    results = batch.in_order(done)
    survey = Survey(results, merge=not args.every_sighting)
    sightings = sum(map(len, done.values()))
    if len(survey.targets) < sightings:
        say(f"{sightings} sightings are of {len(survey.targets)} contacts")
    batch.write(survey.tables())
    for path, save in ((args.coverage, survey.save_coverage), (args.mosaic, survey.save_mosaic)):
        if path and done:
            batch.attempt(save, path)
    if args.report and done:
        from lssdet_edge.sonar import report

        sheets = report.sheets_of(results, survey.targets, batch.attempt)
        batch.write_report(model, report.threshold_of(model), sheets, report.facts_of(results))
    return 1 if batch.problems else 0


def _sources_in(folder: Path, mosaic: Path | None) -> list[Path]:
    """The mosaic that an earlier run wrote there is none."""
    files = [file for file in files_in(folder, (*formats.SUFFIXES, *SUFFIXES)) if not formats.is_stray(file)]
    if mosaic and mosaic.is_file():
        from lssdet_edge.sonar.mosaic import is_mosaic

        return [file for file in files if not (file.resolve() == mosaic.resolve() and is_mosaic(file))]
    return files
