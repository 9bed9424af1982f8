"""What `detect` and `segment` share: many inputs, pictures for each, and one file of contacts."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from lssdet_edge.cli import complain
from lssdet_edge.errors import InputError, LssDetError
from lssdet_edge.files import check_writable, write_bytes

Writer = Callable[[Mapping[str, Any]], str]

SUFFIXES = {".geojson": "geojson", ".csv": "csv", ".kml": "kml", ".json": "coco"}
PICTURE_OPTIONS = ("preview", "mask", "chips")


class Batch:
    """Checks every name before any work is done. `find` lists a folder's inputs, and `kinds` says what they are."""

    def __init__(self, args: Namespace, find: Callable[[Path], list[Path]], kinds: str, writers: Mapping[str, Writer]):
        self.failed = False
        self._write = self.writer_for(args.output, writers, args.format)
        self._targets = {option: target for option in PICTURE_OPTIONS if (target := getattr(args, option, None))}
        self._pictures: dict[str, dict[Path, Path]] = {}
        self.inputs = self._gather(args.inputs, find, kinds)
        self._taken: dict[Path, str] = {}
        self.reserve([args.output], read=self.inputs)

    def add_pictures(self, suffixes: Mapping[str, tuple[str, ...]]) -> None:
        """What each picture option, such as "preview", takes. One that takes none gets a folder for each input."""
        for option, target in self._targets.items() if self.inputs else ():
            paths = self._pictures[option] = _picture_paths(self.inputs, target, option, suffixes[option])
            self.reserve(path if suffixes[option] else path / "0001.png" for path in paths.values())

    def reserve(self, outputs: Iterable[Path | None], read: Iterable[Path] = ()) -> None:
        for path in read:
            if self._taken.setdefault(path.resolve(), "is an input, and would be overwritten").endswith("outputs"):
                raise InputError(f"{path}: is an input, and would be overwritten")
        for path in filter(None, outputs):
            if path.resolve() in self._taken:
                raise InputError(f"{path}: {self._taken[path.resolve()]}")
            self._taken[path.resolve()] = "is named for two outputs"
            check_writable(path)

    @staticmethod
    def writer_for(
        output: Path | None, writers: Mapping[str, Writer], kind: str | None = None
    ) -> Callable[[Mapping[str, Any]], None]:
        """What writes results to that file, or to standard output."""
        kind = kind or (SUFFIXES.get(output.suffix.lower()) if output else "geojson")
        if kind is None or kind not in writers:
            known = ", ".join(suffix for suffix, name in SUFFIXES.items() if name in writers)
            raise InputError(f"{output}: end the name with {known}")
        writer = writers[kind]

        def write(results: Mapping[str, Any]) -> None:
            data = writer(results).encode(errors="backslashreplace")
            if output:
                write_bytes(output, data)
            else:
                sys.stdout.buffer.write(data)

        return write

    def write(self, results: Mapping[str, Any]) -> None:
        """If no input could be read, the output stays as it was."""
        if results:
            self._write(results)

    def draw(self, option: str, source: Path, write: Callable[[Path], None]) -> None:
        """Writes an input's picture, if it was asked for. Its contacts are kept even if that fails."""
        if option in self._pictures:
            self.attempt(write, self._pictures[option][source])

    def attempt(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """None if it fails, which does not stop the other inputs."""
        try:
            return work(*arguments)
        except LssDetError as error:
            self.fail(error)

    def fail(self, problem: object) -> None:
        complain(problem)
        self.failed = True

    def _gather(self, inputs: list[Path], find: Callable[[Path], list[Path]], kinds: str) -> list[Path]:
        """Each file once. An earlier run's pictures are not inputs."""
        files: dict[Path, Path] = {}
        for path in inputs:
            found = find(path) if path.is_dir() else [path]
            for output in self._targets.values():
                if path.is_dir() and path.resolve() in output.resolve().parents:
                    found = [file for file in found if output.resolve() not in file.resolve().parents]
            if not found:
                self.fail(f"{path}: holds no {kinds}")
            for file in found:
                files.setdefault(file.resolve(), file)
        return list(files.values())


def _picture_paths(images: list[Path], target: Path, option: str, suffixes: tuple[str, ...]) -> dict[Path, Path]:
    if target.suffix.lower() in suffixes:
        if len(images) > 1:
            raise InputError(f"{target}: one picture cannot show {len(images)} images; give --{option} a folder")
        return {images[0]: target}
    if suffixes and target.suffix and not target.is_dir():
        raise InputError(f"{target}: --{option} takes a {', '.join(suffixes)} file, or a folder")
    # The images' own folders and suffixes keep a.jpg, a.tif and b/a.jpg apart.
    whole = {image: image.parent.resolve() / (image.name or image.resolve().name) for image in images}
    top = os.path.commonpath([path.parent for path in whole.values()])
    ending = ".png" if suffixes else f".{option}"
    return {image: target / f"{path.relative_to(top)}{ending}" for image, path in whole.items()}
