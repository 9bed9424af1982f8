"""The unit of deployment: a folder with ONNX graphs, weights, a golden tile and the manifest that describes them."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lssdet_edge.errors import ModelError
from lssdet_edge.files import write_bytes

FORMAT = 2  # format 1 lacks the last three fields of the manifest, and the captured graph
SHIPPED = Path(__file__).parent / "weights"
MANIFEST = "manifest.json"
WEIGHTS, GOLDEN, GRAPH = "weights.safetensors", "golden.safetensors", "{}.onnx"
CAPTURED = "captured.safetensors"
LOST_AT_SEA = "lost_in_plain_sea"  # a validation figure: the targets that `sar.sea` would pass over
INPUT = "uint8 grey amplitude; the graph scales it"


@dataclass(frozen=True)
class Manifest:
    architecture: str
    classes: list[str]
    tile: int
    threshold: float
    without: list[str] = field(default_factory=list)
    validation: dict[str, Any] = field(default_factory=dict)
    task: str = "detect"
    input: str = INPUT
    options: dict[str, str] = field(default_factory=dict)
    pixel_size: float | None = None  # metres on the ground, of the images that a segmenter learnt from
    min_area: int | None = None  # pixels, of a segmenter's smallest contact


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    checksums: dict[str, str]

    @classmethod
    def open(cls, model: str | os.PathLike[str]) -> Bundle:
        """`model` is a shipped name, a bundle, or the folder of a training run."""
        folders = [SHIPPED / model] if model in shipped() else [Path(model), Path(model) / "model"]
        folder = next((folder for folder in folders if (folder / MANIFEST).is_file()), None)
        if folder is None:
            raise ModelError(
                f"{model}: neither a shipped model ({', '.join(shipped())}) nor a folder with a {MANIFEST}"
            )
        try:
            record = json.loads((folder / MANIFEST).read_bytes())
            version = record.pop("format")
            if version <= FORMAT:
                checksums = record.pop("sha256")
                return cls(folder, Manifest(**record), checksums)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{folder / MANIFEST}: damaged ({error!r})") from error
        raise ModelError(f"{folder}: bundle format {version} needs a newer lssdet-edge")

    @property
    def portable_name(self) -> str | Path:
        """What opens it on another machine that sees the same files."""
        return self.folder.name if self.folder.parent == SHIPPED else self.folder

    @property
    def precisions(self) -> list[str]:
        return [precision for precision in ("fp32", "int8") if GRAPH.format(precision) in self.checksums]

    def read(self, name: str) -> bytes:
        path = self.folder / name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != self.checksums.get(name):
            raise ModelError(f"{path}: damaged, as its checksum is not the manifest's; copy the bundle again")
        return data


def shipped() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest goes last, so a folder that was cut short is refused and never misread."""
    for name, data in files.items():
        write_bytes(folder / name, data)
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    record = {"format": FORMAT, **asdict(manifest), "sha256": checksums}
    write_bytes(folder / MANIFEST, (json.dumps(record, indent=2) + "\n").encode())
