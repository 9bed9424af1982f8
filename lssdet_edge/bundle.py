"""The unit of deployment: a folder with ONNX graphs, weights, a golden tile and the manifest that describes them."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from lssdet_edge.errors import ModelError
from lssdet_edge.files import write_bytes

# Format 3 has no golden views or float32 form of its refiner, and no calibration.
# Format 2 has no refiner or chip graph. Format 1 also lacks three fields and the captured graph.
FORMAT = 4
SHIPPED = Path(__file__).parent / "weights"
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
GOLDEN = "golden.safetensors"
GRAPH = "{}.onnx"  # by precision
CAPTURED = "captured.safetensors"
REFINER_GRAPH = "refiner.onnx"
FLOAT_REFINER = "refiner.fp32.onnx"  # the same in float32, where that one is in INT8
REFINER_WEIGHTS = "refiner.safetensors"
REFINER_GOLDEN = "refiner.golden.safetensors"
CHIP = 256  # px: the tile of a second graph, for small images
CHIP_PREFIX = "chip."  # of that graph's files
LOST_AT_SEA = "lost_in_plain_sea"  # a validation figure: the targets that `sar.sea` would pass over
REFINED = "refined"  # the validation figures of the fastest graph with the refiner
INPUT = "uint8 grey amplitude; the graph scales it"


@dataclass(frozen=True)
class Manifest:
    """What a bundle says of its model. docs/export.md describes the fields."""

    architecture: str
    classes: list[str]
    tile: int
    threshold: float
    without: list[str] = field(default_factory=list)
    validation: dict[str, Any] = field(default_factory=dict)
    task: str = "detect"
    input: str = INPUT
    options: dict[str, str] = field(default_factory=dict)
    pixel_size: float | None = None  # metres on the ground, of the images that it learnt from
    assumed_pixel_size: float | None = None  # what a segmenter takes an image with no scale to have, if not that
    min_area: int | None = None  # pixels, of a segmenter's smallest contact
    peak_odds: float = 1.0  # how many times the threshold's odds the best pixel of a segmenter's contact must have
    # What calibration did to the logits of a detector's scores. Its weights and graphs have both in them.
    score_slope: float = 1.0
    score_offset: float = 0.0
    terms: str | None = None  # on which the weights may be used, which sonar contacts repeat

    def __post_init__(self) -> None:
        """People edit this file, and no checksum covers it."""
        faults = {
            "threshold": not 0 < self.threshold <= 1,
            "tile": self.tile not in range(32, 4097) or not isinstance(self.tile, int),
            "classes": not self.classes or self.classes != [str(name) for name in self.classes],
            "pixel_size": self.pixel_size is not None and not 0 < self.pixel_size <= 1000,
            "assumed_pixel_size": self.assumed_pixel_size is not None and not 0 < self.assumed_pixel_size <= 1000,
            "min_area": self.min_area is not None and not 0 <= self.min_area < math.inf,
            "peak_odds": not 1 <= self.peak_odds < 1e6,
            "score_slope": not 0 < self.score_slope < 100,
            "score_offset": not abs(self.score_offset) < 100,
            "terms": not isinstance(self.terms, str | None),
            "validation": not isinstance(self.validation, dict),
        }
        for name, is_faulty in faults.items():
            if is_faulty:
                raise ValueError(f"{name} cannot be {getattr(self, name)}")

    @property
    def best_figures(self) -> dict[str, float | None]:
        """The validation figures of the model as it runs by default."""
        return next(self.validation[name] for name in (REFINED, "int8", "fp32") if name in self.validation)

    def calibrated(self, score: float) -> float:
        """What calibration made of a score from training."""
        return 1 / (1 + math.exp(-self.score_offset) * (1 / score - 1) ** self.score_slope)


@dataclass(frozen=True)
class Bundle:
    """An opened bundle. Each file is checked against its checksum when it is read."""

    folder: Path
    manifest: Manifest
    checksums: dict[str, str]
    held: dict[str, bytes] = field(default_factory=dict, repr=False)  # files that were read already

    @classmethod
    def open(cls, model: str | os.PathLike[str]) -> Bundle:
        """`model` is a shipped name, a bundle, or the folder of a training run."""
        model = os.fspath(model)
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
                checksums = dict(record.pop("sha256"))
                return cls(folder, Manifest(**record), checksums)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{folder / MANIFEST}: damaged ({error!r})") from error
        raise ModelError(f"{folder}: bundle format {version} needs a newer lssdet-edge")

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def portable_name(self) -> str | Path:
        """What opens it on another machine that sees the same files."""
        return self.folder.name if self.folder.parent == SHIPPED else self.folder

    @property
    def precisions(self) -> list[str]:
        """Those that it has an ONNX graph for."""
        return [precision for precision in ("fp32", "int8") if GRAPH.format(precision) in self.checksums]

    def for_chips(self) -> Bundle:
        """The graph with the small tile, if any, as a bundle of its own, which no longer needs the folder."""
        names = {name.removeprefix(CHIP_PREFIX): name for name in self.checksums if name.startswith(CHIP_PREFIX)}
        checksums = {short: self.checksums[name] for short, name in names.items()}
        held = {short: self.read(name) for short, name in names.items()}
        return Bundle(self.folder, replace(self.manifest, tile=CHIP), checksums, held)

    def read(self, name: str) -> bytes:
        """One of its files, or a ModelError if that is missing or damaged."""
        if name in self.held:
            return self.held[name]
        path = self.folder / name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != self.checksums.get(name):
            raise ModelError(f"{path}: damaged, as its checksum is not the manifest's; copy the bundle again")
        return data


def shipped() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest goes last, so a folder that was cut short is refused and never misread."""
    for name, data in files.items():
        write_bytes(folder / name, data)
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    record = {"format": FORMAT, **asdict(manifest), "sha256": checksums}
    write_bytes(folder / MANIFEST, (json.dumps(record, indent=2) + "\n").encode())
