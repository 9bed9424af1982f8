"""Labelled images, whatever format they came in."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.files import read_text
from lssdet_edge.imaging.boxes import Floats
from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.sar.scene import open_scene
from lssdet_edge.sonar.images import open_image

MIN_VISIBLE = 0.3  # of a target that an edge cuts, for it to stay one
VALIDATION_SHARE = 10  # one image in this many


@dataclass(frozen=True)
class Sample:
    """`crowds` (M, 5) are COCO's crowd regions, each a box and a class: no targets, but no false alarms either.

    `blobs` is the mask inside each box, where the labels are masks. `outlines` is each box's polygon (K, 2), where
    all of them have one. Labels that are not `exact` say where ships are, but not where their edges are, and may miss
    some. `rejected` (R, 4) is None unless a person has reviewed a model's boxes, and then holds the false alarms.
    """

    image: Path | NDArray[np.uint8]
    xyxy: Floats
    classes: NDArray[np.integer]
    crowds: Floats = field(default_factory=lambda: np.empty((0, 5)))
    unit: str | None = None
    blobs: list[Strip] | None = None
    outlines: list[Floats] | None = None
    title: str = ""  # of an image that is no file
    exact: bool = True
    origin: int = 0  # which of several joined sets it came from
    rejected: Floats | None = None

    @property
    def name(self) -> str:
        """The image's file name, or its title."""
        return self.image.name if isinstance(self.image, Path) else self.title

    def pixels(self) -> NDArray[np.uint8]:
        """The image as the runtime would read it."""
        opener = open_scene if self.blobs is None else open_image
        with opener(self.image, self.unit) as scene:
            return scene[:, :]

    def mask(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """All of its blobs in one array."""
        return paint(self.blobs or [], 0, 0, shape[0], shape[1], bool).values


@dataclass(frozen=True)
class Dataset:
    """Samples, and the names of the classes that their labels number."""

    samples: list[Sample]
    classes: list[str]
    source: str  # where the labels are, for messages

    def fingerprint(self) -> str:
        """Text that changes with the labels, by which a checkpoint knows its own."""
        digest = hashlib.sha256(repr(self.classes).encode())
        for sample in self.samples:
            digest.update(sample.name.encode() + np.column_stack([sample.xyxy, sample.classes]).round(2).tobytes())
            for blob in sample.blobs or []:
                digest.update(blob.values.tobytes())
            if sample.rejected is not None:
                digest.update(sample.rejected.round(2).tobytes())
            if sample.origin or not sample.exact:
                digest.update(repr((sample.origin, sample.exact)).encode())
        return digest.hexdigest()[:12]

    def split(self) -> tuple[Dataset, Dataset]:
        """Training and validation parts, chosen by file name alone so that every run and seed holds out the same."""
        order = sorted(self.samples, key=lambda sample: hashlib.sha256(sample.name.encode()).digest())
        labelled = [sample for sample in order if len(sample.xyxy)]
        if len(labelled) < 2:
            raise InputError(f"{self.source}: needs two images with targets, to train on one and validate on the other")
        empty = [sample for sample in order if not len(sample.xyxy)]
        held = labelled[: max(1, len(labelled) // VALIDATION_SHARE)] + empty[: len(empty) // VALIDATION_SHARE]
        held_ids = set(map(id, held))
        return (
            replace(self, samples=[sample for sample in self.samples if id(sample) not in held_ids]),
            replace(self, samples=[sample for sample in self.samples if id(sample) in held_ids]),
        )

    def is_small_review(self) -> bool:
        """Whether it is a review with too few accepted ships to `split`, which may still have false alarms to teach."""
        is_review = all(sample.rejected is not None for sample in self.samples)
        return is_review and sum(len(sample.xyxy) > 0 for sample in self.samples) < 2

    def exact_only(self) -> Dataset:
        """Without the samples whose labels are loose."""
        return replace(self, samples=[sample for sample in self.samples if sample.exact])

    def as_one_class(self, wanted: Sequence[str] = ()) -> Dataset:
        """The labels of the `wanted` classes, or of all, as a segmenter's targets. The others become crowds."""
        known = [name.casefold() for name in self.classes]
        unknown = [name for name in wanted if name.casefold() not in known]
        if unknown:
            raise InputError(f"{self.source}: has no class {', '.join(unknown)}, only {', '.join(self.classes)}")
        numbers = [known.index(name.casefold()) for name in wanted or known]
        samples = []
        for sample in self.samples:
            kept = np.isin(sample.classes, numbers)
            crowds = np.pad(np.vstack([sample.crowds[:, :4], sample.xyxy[~kept]]), ((0, 0), (0, 1)))
            blobs = sample.blobs and list(itertools.compress(sample.blobs, kept))
            classes = np.zeros_like(sample.classes[kept])
            samples.append(replace(sample, xyxy=sample.xyxy[kept], classes=classes, crowds=crowds, blobs=blobs))
        return replace(self, samples=samples, classes=["target"])

    def numbered_like(self, classes: Sequence[str]) -> Dataset:
        """The same labels with the class numbers of a model. One class matches one class, whatever their names."""
        if len(self.classes) <= 1 and len(classes) == 1:
            return replace(self, classes=list(classes))
        known = {name.casefold(): number for number, name in enumerate(classes)}
        unknown = [name for name in self.classes if name.casefold() not in known]
        if unknown:
            raise InputError(f"{self.source}: the model knows {', '.join(classes)}, but not {', '.join(unknown)}")
        numbers = np.array([known[name.casefold()] for name in self.classes], int)
        samples = [
            replace(
                sample,
                classes=numbers[sample.classes],
                crowds=np.column_stack([sample.crowds[:, :4], numbers[sample.crowds[:, 4].astype(int)]]),
            )
            for sample in self.samples
        ]
        return replace(self, samples=samples, classes=list(classes))


def join(sets: Sequence[Dataset], classes: Sequence[str]) -> Dataset:
    """Several sets as one, with those classes. Each sample remembers its set."""
    samples = [
        replace(sample, origin=origin)
        for origin, each in enumerate(sets)
        for sample in each.numbered_like(classes).samples
    ]
    return Dataset(samples, list(classes), " and ".join(each.source for each in sets))


def shared_classes(sets: Sequence[Dataset]) -> list[str]:
    """The classes of all the sets, by name. Sets of one class each are taken to label the same thing."""
    names: dict[str, str] = {}
    for each in sets:
        for name in each.classes:
            names.setdefault(name.casefold(), name)
    classes = list(names.values())
    return classes[:1] if all(len(each.classes) <= 1 for each in sets) else classes


class Label(NamedTuple):
    """One target as a reader found it, with its class by name."""

    name: str
    box: tuple[float, ...]
    crowd: bool = False
    outline: Sequence[float] = ()  # x, y, x, y and so on


def numbers(values: Iterable[Any], where: str) -> list[float]:
    """The values as finite floats. `where` starts the message if they are not."""
    values = list(values)
    try:
        parsed = [float(value) for value in values]
    except (TypeError, ValueError):
        parsed = [math.nan]
    if not all(map(math.isfinite, parsed)):
        raise InputError(f"{where}: {values} are not all numbers")
    return parsed


def box(x1: float, y1: float, x2: float, y2: float, where: str) -> tuple[float, ...]:
    """The four edges, if they enclose anything."""
    if x2 <= x1 or y2 <= y1:
        raise InputError(f"{where}: the box from ({x1:g}, {y1:g}) to ({x2:g}, {y2:g}) has no area")
    return x1, y1, x2, y2


def assemble(images: Mapping[Path, list[Label]], source: Path, order: Iterable[str] = ()) -> Dataset:
    """The classes are those that have a label: first the ones in `order`, then the others by name.

    Names that differ only in letter case are one class.
    """
    if not images:
        raise InputError(f"{source}: holds no labelled image")
    used = {label.name for labels in images.values() for label in labels}
    spellings: dict[str, str] = {}
    for name in [*order, *sorted(used)]:
        if name in used:
            spellings.setdefault(name.casefold(), name)
    keys = list(spellings)
    samples = []
    for path, labels in images.items():
        rows = np.reshape([(*each.box, keys.index(each.name.casefold()), each.crowd) for each in labels], (-1, 6))
        targets, crowds = rows[rows[:, 5] == 0], rows[rows[:, 5] == 1]
        outlines = _outlines([each for each in labels if not each.crowd])
        samples.append(Sample(path, targets[:, :4], targets[:, 4].astype(int), crowds[:, :5], outlines=outlines))
    return Dataset(samples, list(spellings.values()), str(source))


def _outlines(labels: list[Label]) -> list[Floats] | None:
    """Each polygon, stretched to fill its box. Some tools write plain boxes as polygons, which say nothing."""
    outlines = []
    for label in labels:
        points = np.reshape(label.outline[: len(label.outline) // 2 * 2], (-1, 2))
        if len(points) < 3 or not np.ptp(points, axis=0).all():
            return None
        shares = (points - points.min(0)) / np.ptp(points, axis=0)
        if np.isin(shares, (0, 1)).all():
            return None
        outlines.append(label.box[:2] + shares * np.subtract(label.box[2:], label.box[:2]))
    return outlines or None


def read_lines(path: Path) -> list[str]:
    """The entries of a list with one a line."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
