"""What `detect` and `segment` share: many inputs, pictures for each, and one file of contacts."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lssdet_edge.cli import complain
from lssdet_edge.errors import InputError, LssDetError
from lssdet_edge.files import check_writable, files_in, write_bytes

Writer = Callable[[Mapping[str, Any]], str]

SUFFIXES = {".geojson": "geojson", ".csv": "csv", ".json": "coco"}


class Batch:
    """Checks every name before any work is done.

    `suffixes` are those of inputs, and `pictures` has the suffixes that each picture option, such as "preview", takes.
    """

    def __init__(
        self,
        args: Namespace,
        suffixes: tuple[str, ...],
        writers: Mapping[str, Writer],
        pictures: Mapping[str, tuple[str, ...]],
    ):
        self.output: Path | None = args.output
        kind = args.format or (SUFFIXES.get(self.output.suffix.lower()) if self.output else "geojson")
        if kind is None or kind not in writers:
            known = ", ".join(suffix for suffix, name in SUFFIXES.items() if name in writers)
            raise InputError(f"{self.output}: end the name with {known}, or add --format")
        self.writer, self.failed = writers[kind], False
        targets = {option: target for option in pictures if (target := getattr(args, option))}
        self.inputs = self._gather(args.inputs, suffixes, list(targets.values()))
        self.pictures: dict[str, dict[Path, Path]] = {option: {} for option in pictures}
        for option, target in targets.items() if self.inputs else ():
            self.pictures[option] = _picture_paths(self.inputs, target, option, pictures[option])
        taken = {path.resolve(): "is an input, and would be overwritten" for path in self.inputs}
        for path in filter(None, [self.output, *(path for each in self.pictures.values() for path in each.values())]):
            if path.resolve() in taken:
                raise InputError(f"{path}: {taken[path.resolve()]}")
            taken[path.resolve()] = "is named for two outputs"
            check_writable(path)

    def run(self, work: Callable[[Path], Any]) -> int:
        """An input that fails does not stop the others. Returns the exit status."""
        results = {}
        for path in self.inputs:
            results[str(path)] = self.attempt(work, path)
        results = {name: found for name, found in results.items() if found is not None}
        if results:
            data = self.writer(results).encode(errors="backslashreplace")
            if self.output:
                write_bytes(self.output, data)
            else:
                sys.stdout.buffer.write(data)
        return int(self.failed)

    def draw(self, option: str, source: Path, write: Callable[[Path], None]) -> None:
        """Writes an input's picture, if it was asked for. Its contacts are kept even if that fails."""
        if source in self.pictures[option]:
            self.attempt(write, self.pictures[option][source])

    def attempt(self, work: Callable[[Path], Any], path: Path) -> Any:
        try:
            return work(path)
        except LssDetError as error:
            complain(error)
            self.failed = True

    def _gather(self, inputs: list[Path], suffixes: tuple[str, ...], outputs: list[Path]) -> list[Path]:
        """Each file once. An earlier run's pictures are not inputs."""
        files: dict[Path, Path] = {}
        for path in inputs:
            found = files_in(path, suffixes) if path.is_dir() else [path]
            for output in outputs:
                if path.is_dir() and path.resolve() in output.resolve().parents:
                    found = [file for file in found if output.resolve() not in file.resolve().parents]
            if not found:
                complain(f"{path}: holds no {'XTF, ' if '.xtf' in suffixes else ''}JPEG, PNG or TIFF")
                self.failed = True
            for file in found:
                files.setdefault(file.resolve(), file)
        return list(files.values())


def _picture_paths(images: list[Path], target: Path, option: str, suffixes: tuple[str, ...]) -> dict[Path, Path]:
    if target.suffix.lower() in suffixes:
        if len(images) > 1:
            raise InputError(f"{target}: one picture cannot show {len(images)} images; give --{option} a folder")
        return {images[0]: target}
    if target.suffix and not target.is_dir():
        raise InputError(f"{target}: --{option} takes a {', '.join(suffixes)} file, or a folder")
    # The images' own folders and suffixes keep a.jpg, a.tif and b/a.jpg apart.
    whole = {image: image.parent.resolve() / image.name for image in images}
    top = os.path.commonpath([path.parent for path in whole.values()])
    return {image: target / f"{path.relative_to(top)}.png" for image, path in whole.items()}
