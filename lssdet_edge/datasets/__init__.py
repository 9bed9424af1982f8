"""Finds and reads labels: COCO, VOC, YOLO and GeoJSON for a detector, and those or masks for a segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lssdet_edge.datasets.coco import read_coco
from lssdet_edge.datasets.dataset import Dataset, Sample, read_lines
from lssdet_edge.datasets.masks import MASK_FOLDERS, read_masks
from lssdet_edge.datasets.reviews import is_review, read_review
from lssdet_edge.datasets.scenes import read_scenes
from lssdet_edge.datasets.sonar_boxes import holds_boxes, with_masks
from lssdet_edge.datasets.voc import annotation_files, read_voc
from lssdet_edge.datasets.yolo import folder_names, read_yaml, read_yolo
from lssdet_edge.errors import InputError
from lssdet_edge.files import files_in
from lssdet_edge.imaging.rasters import images_in
from lssdet_edge.sar.products import scenes_in

__all__ = ["Dataset", "Sample", "load", "load_part"]

SPELLINGS = {"train": ("train",), "val": ("val", "valid"), "test": ("test",)}


def load(path: Path, parts: Sequence[str], unit: str | None = None, task: str = "detect") -> Dataset:
    """Reads the first of `parts` that a split data set has, or all of one that is not split.

    Args:
        path: A label file, a data.yaml or a folder. docs/training.md and docs/sonar-training.md list the layouts.
        parts: Some of "train", "val" and "test", with the most wanted first.
        unit: What the images' pixels measure, where that is not to be found from them.
        task: "detect" for boxes, or "segment" for masks, which boxes are turned into.

    Returns:
        The images with their labels, which are in the frame of the pixels as they are stored.

    Raises:
        InputError: If there are no such labels, or one of them cannot be used.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_review(path):
        return read_review(path, unit, task)
    if task == "segment" and holds_boxes(path):
        return with_masks(load(path, parts, unit))
    for part in parts:
        dataset = load_part(path, part, unit, task)
        if dataset is not None:
            return dataset
    others = [part for part in SPELLINGS if part not in parts and load_part(path, part, unit, task)]
    if others:
        raise InputError(f"{path}: has no {' or '.join(parts)} part, only {', '.join(others)}; name the labels to use")
    return _with_unit(_unsplit_boxes(path, unit) if task == "detect" else read_masks(path), unit)


def load_part(path: Path, part: str, unit: str | None = None, task: str = "detect") -> Dataset | None:
    """One part of a split data set, or None if it has no such part. The arguments are as for `load`."""
    if task == "segment" and holds_boxes(path):
        boxed = load_part(path, part, unit)
        return boxed and with_masks(boxed)
    for name in SPELLINGS[part]:
        dataset = _box_part(path, name, unit) if task == "detect" else _mask_part(path, name)
        if dataset is not None:
            return _with_unit(dataset, unit)
    return None


def _with_unit(dataset: Dataset, unit: str | None) -> Dataset:
    """The crops of a scene were read with it already."""
    samples = [replace(each, unit=unit) if isinstance(each.image, Path) else each for each in dataset.samples]
    return replace(dataset, samples=samples)


def _mask_part(path: Path, name: str) -> Dataset | None:
    images = path / "images" / name
    if images.is_dir():
        return read_masks(images, images, [path / each / name for each in MASK_FOLDERS if (path / each).is_dir()])
    return read_masks(path / name) if (path / name).is_dir() else None


def _box_part(path: Path, name: str, unit: str | None) -> Dataset | None:
    if path.is_file():
        return read_yaml(path, name) if path.suffix.lower() in (".yaml", ".yml") else None
    for pattern in (f"{name}.json", f"annotations/{name}.json", f"annotations/instances_{name}*.json"):
        coco_files = list(path.glob(pattern))
        if coco_files:
            return read_coco(min(coco_files))
    if (path / "data.yaml").is_file():
        return read_yaml(path / "data.yaml", name)
    voc_listing = path / "ImageSets" / "Main" / f"{name}.txt"
    if voc_listing.is_file():
        return _voc_part(path, voc_listing)
    yolo_images = path / "images" / name
    if yolo_images.is_dir():
        return read_yolo(images_in(yolo_images), folder_names(path), yolo_images)
    return _unsplit_boxes(path / name, unit) if (path / name).is_dir() else None


def _voc_part(folder: Path, listing: Path) -> Dataset:
    files = {file.stem: file for file in annotation_files(folder)}
    stems = [line.split()[0] for line in read_lines(listing)]
    for stem in stems:
        if stem not in files:
            raise InputError(f"{listing}: {stem} has no XML file")
    return read_voc(folder, [files[stem] for stem in stems], listing)


def _unsplit_boxes(path: Path, unit: str | None) -> Dataset:
    if path.is_file():
        if path.suffix.lower() == ".geojson":
            return read_scenes([path], path, unit)
        if path.suffix.lower() == ".json":
            return read_coco(path)
        raise InputError(
            f"{path}: give a COCO .json file, a .geojson file, a data.yaml with train or val images, or a folder"
        )
    geojson_files = files_in(path, (".geojson",))
    if geojson_files and _label_most_scenes(geojson_files, path):
        review = next(filter(is_review, geojson_files), None)
        if review:
            raise InputError(f"{review}: is a saved review, which is a labelled set of its own; name the file")
        return read_scenes(geojson_files, path, unit)
    voc_files = annotation_files(path)
    if voc_files:
        return read_voc(path, voc_files, path)
    coco_files = [file for file in files_in(path, (".json",)) if b'"annotations"' in file.read_bytes()]
    if len(coco_files) > 1:
        raise InputError(
            f"{path}: holds {len(coco_files)} COCO files, such as {coco_files[0].name}; name the one to use"
        )
    if coco_files:
        return read_coco(coco_files[0])
    return read_yolo(images_in(path), folder_names(path), path)


def _label_most_scenes(geojson_files: list[Path], folder: Path) -> bool:
    """It goes by names, as a run's output may lie among other labels, and a SAFE product holds XML of its own."""
    stems = {scene.with_suffix("") for scene in scenes_in(folder)}
    return sum(file.with_suffix("") in stems for file in geojson_files) > len(stems) / 2
