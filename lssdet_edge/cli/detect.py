"""`lssdet detect`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from lssdet_edge.cli import complain, say
from lssdet_edge.errors import InputError, LssDetError
from lssdet_edge.files import check_writable, write_bytes
from lssdet_edge.runtime import writers
from lssdet_edge.runtime.detector import Detections, Detector
from lssdet_edge.sar.scene import images_in

PICTURES = (".png", ".jpg", ".jpeg")


def run(args: Namespace) -> int:
    kind = args.format or (writers.SUFFIXES.get(args.output.suffix.lower()) if args.output else "geojson")
    if kind is None:
        raise InputError(f"{args.output}: end the name with {', '.join(writers.SUFFIXES)}, or add --format")
    images, failed = _gather(args.inputs, args.preview)
    previews = _preview_paths(images, args.preview) if args.preview and images else {}
    inputs = {image.resolve() for image in images}
    for path in filter(None, [args.output, *previews.values()]):
        if path.resolve() in inputs:
            raise InputError(f"{path}: is an input, and would be overwritten")
        check_writable(path)

    results: dict[str, Detections] = {}
    with Detector(args.model, args.backend, args.conf, precision=args.precision, threads=args.threads) as detector:
        for image in images:
            try:
                found = results[str(image)] = detector(image, args.unit)
                if image in previews:
                    from lssdet_edge.runtime.preview import write_preview

                    write_preview(image, found, previews[image])
            except LssDetError as error:
                complain(error)
                failed = True
                continue
            read_as = f", read as {found.unit}" if found.unit else ""
            say(f"{image}: {len(found)} found{read_as} ({detector.backend} {detector.precision})")
    if results:
        data = writers.FORMATS[kind](results).encode(errors="backslashreplace")
        if args.output:
            write_bytes(args.output, data)
        else:
            sys.stdout.buffer.write(data)
    return int(failed)


def _gather(inputs: list[Path], preview: Path | None) -> tuple[list[Path], bool]:
    """Each image once, and whether a folder had none. An earlier run's previews are not inputs."""
    images: dict[Path, Path] = {}
    failed = False
    for path in inputs:
        found = images_in(path) if path.is_dir() else [path]
        if path.is_dir() and preview and path.resolve() in preview.resolve().parents:
            found = [image for image in found if preview.resolve() not in image.resolve().parents]
        if not found:
            complain(f"{path}: holds no JPEG, PNG or TIFF")
            failed = True
        for image in found:
            images.setdefault(image.resolve(), image)
    return list(images.values()), failed


def _preview_paths(images: list[Path], target: Path) -> dict[Path, Path]:
    if target.suffix.lower() in PICTURES:
        if len(images) > 1:
            raise InputError(f"{target}: one picture cannot show {len(images)} images; give --preview a folder")
        return {images[0]: target}
    if target.suffix and not target.is_dir():
        raise InputError(f"{target}: --preview takes a {', '.join(PICTURES)} file, or a folder")
    # The images' own folders and suffixes keep a.jpg, a.tif and b/a.jpg apart.
    whole = {image: image.parent.resolve() / image.name for image in images}
    top = os.path.commonpath([path.parent for path in whole.values()])
    return {image: target / f"{path.relative_to(top)}.png" for image, path in whole.items()}
