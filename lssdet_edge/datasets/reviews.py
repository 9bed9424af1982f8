"""The GeoJSON file that a report saves: accepted ships are labels, and rejected ones are hard negatives.

Nobody has said what an unreviewed contact is, so it must teach nothing: it is painted over with its surroundings.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.datasets.dataset import MIN_VISIBLE, Dataset, Sample, box, numbers
from lssdet_edge.datasets.scenes import crop, even_windows
from lssdet_edge.errors import InputError
from lssdet_edge.imaging.boxes import OUTWARD, Floats, area, clip, sides
from lssdet_edge.imaging.scene import Scene
from lssdet_edge.sar.places import geojson_features, reading
from lssdet_edge.sar.scene import open_scene

ACCEPTED, REJECTED = "accepted", "rejected"
GLOW = 0.25  # of a contact's length: how far beyond its box it is painted over
SURROUNDINGS = 16  # px beyond that, from which the paint is taken


class Judged(NamedTuple):
    """One contact. `verdict` is None if it was not reviewed."""

    name: str
    box: tuple[float, ...]
    verdict: str | None


def is_review(path: Path) -> bool:
    """Whether it is a GeoJSON file whose features have a box and a `review`."""
    if path.suffix.lower() not in (".geojson", ".json") or not path.is_file():
        return False
    data = path.read_bytes()
    return all(key in data for key in (b'"features"', b'"box"', b'"review"'))


def read_review(path: Path, unit: str | None, task: str) -> Dataset:
    """The parts of the images that hold a reviewed contact. The boxes are a model's own, so they are not exact."""
    with reading(path):
        document = json.loads(path.read_bytes())
        described = {image["name"]: image for image in document.get("images", [])}
        properties = [dict(feature["properties"]) for feature in geojson_features(document)]
    if any("source" in facts and "image" not in facts for facts in properties):
        raise InputError(
            f"{path}: is a review of sonar contacts, and only a review of ships can be trained on; label pictures of"
            " the targets, as docs/sonar-training.md describes"
        )
    by_image: dict[str, list[Judged]] = defaultdict(list)
    for number, facts in enumerate(properties, 1):
        contact = _judged(facts, f"{path}: feature {number}")
        by_image[facts["image"]].append(contact)
    if task != "detect":
        raise InputError(f"{path}: is a review of ships, and cannot train a sonar model")
    reviewed = {name: contacts for name, contacts in by_image.items() if any(each.verdict for each in contacts)}
    if not reviewed:
        raise InputError(f"{path}: has no accepted or rejected contact; review some in the report, and save it again")

    classes = sorted({each.name for contacts in reviewed.values() for each in contacts})
    namesakes = Counter(PureWindowsPath(name).name for name in {*by_image, *described})
    samples: list[Sample] = []
    for name, contacts in reviewed.items():
        image = _find_image(path, name, namesakes)
        facts = described.get(name, {})
        with open_scene(image, unit or facts.get("unit")) as scene:
            height, width = scene.shape
            if (facts.get("width", width), facts.get("height", height)) != (width, height):
                raise InputError(f"{path}: {image} is not the image that was reviewed, which had another size")
            samples += _crops(scene, image, contacts, classes)
    return Dataset(samples, classes, str(path))


def _judged(facts: Mapping[str, Any], where: str) -> Judged:
    if not (isinstance(facts.get("image"), str) and isinstance(facts.get("box"), list) and len(facts["box"]) == 4):
        raise InputError(f"{where} lacks the image and the box that the report gave it")
    verdict = str(facts.get("review") or "").strip().lower() or None
    if verdict not in (ACCEPTED, REJECTED, None):
        raise InputError(f"{where}: its review is {facts['review']!r}, and not {ACCEPTED!r}, {REJECTED!r} or null")
    x1, y1, x2, y2 = numbers(facts["box"], where)
    return Judged(str(facts.get("class") or "ship"), box(x1, y1, x2, y2, where), verdict)


def _find_image(review: Path, name: str, namesakes: Mapping[str, int]) -> Path:
    """By the path that `lssdet detect` was given or else, where no other image has that name, by its last part."""
    given = PureWindowsPath(name)  # which takes either kind of slash
    candidates = [review.parent / given.as_posix(), Path(name)]
    if namesakes[given.name] == 1:
        candidates.append(review.parent / given.name)
    for image in candidates:
        if image.exists():
            return image
    raise InputError(f"{review}: its image {name} is not there; put the review in the folder where detect was run")


def _crops(scene: Scene, image: Path, contacts: Sequence[Judged], classes: list[str]) -> Iterator[Sample]:
    def boxes(verdict: str | None) -> Floats:
        return np.reshape([each.box for each in contacts if each.verdict == verdict], (-1, 4))

    class_numbers = [classes.index(each.name) for each in contacts if each.verdict == ACCEPTED]
    whole = Sample(image, boxes(ACCEPTED), np.array(class_numbers, int))
    rejected, unreviewed = boxes(REJECTED), boxes(None)
    for window in even_windows(*scene.shape):
        shares = area(clip(whole.xyxy, window)) / area(whole.xyxy)
        is_here = area(clip(rejected, window)) > MIN_VISIBLE * area(rejected)
        if not (is_here.any() or (shares > MIN_VISIBLE).any()):
            continue
        sample = crop(whole, scene, window, shares)
        corner = np.tile(window[:2], 2)
        negatives = clip(rejected[is_here], window) - corner
        pixels = _painted_over(np.array(sample.image), unreviewed - corner, np.vstack([sample.xyxy, negatives]))
        yield replace(sample, image=pixels, rejected=negatives, exact=False)


def _painted_over(pixels: NDArray[np.uint8], unreviewed: Floats, reviewed: Floats) -> NDArray[np.uint8]:
    """Each unreviewed contact gets pixels drawn at random from around it. Reviewed ones that it overlaps stay."""
    grown = unreviewed + OUTWARD * (GLOW * sides(unreviewed).max(1, keepdims=True) + 1)
    is_reviewed = _inside(reviewed, pixels.shape)
    is_hidden = _inside(grown, pixels.shape) & ~is_reviewed
    is_plain = ~(is_hidden | is_reviewed)
    rng = np.random.default_rng(0)
    for each in grown:
        own, near = _slices(each), _slices(each + OUTWARD * SURROUNDINGS)
        paint = pixels[near][is_plain[near]]
        count = np.count_nonzero(is_hidden[own])
        pixels[own][is_hidden[own]] = rng.choice(paint, count) if len(paint) else 0
    return pixels


def _inside(xyxy: Floats, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    mask = np.zeros(shape, bool)
    for each in xyxy:
        mask[_slices(each)] = True
    return mask


def _slices(xyxy: Floats) -> tuple[slice, slice]:
    x1, y1, x2, y2 = xyxy.round().clip(0).astype(int).tolist()
    return slice(y1, y2), slice(x1, x2)
