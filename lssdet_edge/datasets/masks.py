"""Segmentation labels: mask images, and LabelMe JSON. docs/sonar-training.md lists the layouts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from lssdet_edge.datasets.dataset import Dataset, Sample
from lssdet_edge.datasets.frames import Drawing, Frame, find_frames, unknown_frame
from lssdet_edge.datasets.labelme import LabelMeFile
from lssdet_edge.datasets.orientation import UPRIGHT, ImageHeader, Size, read_header
from lssdet_edge.errors import InputError
from lssdet_edge.files import files_in
from lssdet_edge.imaging.blobs import split
from lssdet_edge.imaging.rasters import SUFFIXES, open_raster
from lssdet_edge.imaging.strips import Strip

Mask = NDArray[np.bool_]

MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "segmentationclass")
MASK_ENDINGS = ("_mask", "-mask", "_label", "_gt")
MOST_CLASSES = 16  # more grey levels than this are a soft edge
JPEG_NOISE = 16  # a JPEG that is no brighter than this is black


@dataclass(frozen=True)
class _MaskFile:
    """A mask image, which is taken as a viewer shows it."""

    path: Path
    header: ImageHeader

    def draw(self, size: Size) -> Mask:
        """As `LabelMeFile.draw`, though a mask has its size already."""
        return self.header.shown_pixels(_read_mask(self.path))


def read_masks(folder: Path, images: Path | None = None, masks: Sequence[Path] | None = None) -> Dataset:
    """The images of a folder, each with the mask or LabelMe file of its name.

    Args:
        folder: The set.
        images: The folder of its images. With `masks`, it takes the place of the search for both in `folder`.
        masks: The folders of its label files.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: give the folder that holds the images and their masks or LabelMe files")
    if images is None or masks is None:
        below = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
        images = below.get("images") or below.get("jpegimages", folder)
        masks = [below[name] for name in MASK_FOLDERS if name in below]
    candidates = _label_files(images, masks)
    if not any(candidates.values()):
        raise InputError(f"{folder}: holds no image with a mask or a LabelMe file of the same name")
    # LabelMe saves nothing for an image with nothing on it. Among masks, a missing one is more likely a mistake.
    unlabelled = [image for image, files in candidates.items() if not files]
    if unlabelled and not all(_is_labelme(file) for files in candidates.values() for file in files):
        raise InputError(f"{unlabelled[0]}: has no mask; for an image with no target, add an all-black one")
    blobs = _read_blobs({image: _one_label_file(image, files) for image, files in candidates.items() if files})
    return Dataset([masked_sample(image, blobs.get(image, [])) for image in candidates], ["target"], str(folder))


def is_mask(path: Path) -> bool:
    """Whether an image's name, or that of a folder on its path within a set, marks it as a mask."""
    return path.stem.lower().endswith(MASK_ENDINGS) or any(part.lower() in MASK_FOLDERS for part in path.parts[:-1])


def masked_sample(image: Path | NDArray[np.uint8], blobs: list[Strip]) -> Sample:
    """A sample with one target for each blob of its mask."""
    boxes = np.reshape([(blob.left, blob.top, blob.right, blob.bottom) for blob in blobs], (-1, 4)).astype(float)
    return Sample(image, boxes, np.zeros(len(blobs), int), blobs=blobs)


def _label_files(images: Path, mask_folders: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each image, with the label files of its name that lie beside it or in a mask folder."""
    pictures = []
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in files_in(images, (*SUFFIXES, ".json")):
        if any(folder in path.parents for folder in mask_folders):
            continue
        if _is_labelme(path) or path.stem.lower().endswith(MASK_ENDINGS):
            by_name[_shared_name(path, images)].append(path)
        else:
            pictures.append(path)
    for folder in mask_folders:
        for path in files_in(folder, (*SUFFIXES, ".json")):
            by_name[_shared_name(path, folder)].append(path)
    return {picture: by_name[_shared_name(picture, images)] for picture in pictures}


def _shared_name(path: Path, home: Path) -> str:
    """What an image and its label share: the path with no suffix, so that a.jpg, a.png and a_mask.png all match."""
    name = str(path.relative_to(home).with_suffix("")).lower()
    for ending in (*MASK_ENDINGS, *SUFFIXES):
        name = name.removesuffix(ending)
    return name


def _is_labelme(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _one_label_file(image: Path, files: list[Path]) -> Path:
    if len(files) == 1:
        return files[0]
    masks = [file for file in files if not _is_labelme(file)]  # a mask beside a LabelMe file was made from it
    if len(masks) > 1:  # they belong to images that differ only in suffix
        masks = [file for file in masks if file.name == image.name]
    if len(masks) != 1:
        raise InputError(f"{image}: has more than one label file of its name; keep one")
    return masks[0]


def _read_blobs(label_files: dict[Path, Path]) -> dict[Path, list[Strip]]:
    """The blobs of each image's label file, in the frame of the image's stored pixels."""
    drawings = []
    sources: list[LabelMeFile | _MaskFile] = []
    for image, file in label_files.items():
        if _is_labelme(file):
            shapes = LabelMeFile.read(file)
            sources.append(shapes)
            drawings.append(Drawing(image, read_header(image), file, shapes.size, Frame.SHOWN))
        else:
            mask_header = read_header(file)
            sources.append(_MaskFile(file, mask_header))
            # A mask with an orientation of its own was saved so that it lies over the picture as shown.
            convention = None if mask_header.orientation == UPRIGHT else Frame.SHOWN
            drawings.append(Drawing(image, read_header(image), file, mask_header.shown_size, convention))

    blobs = {}
    for source, drawing, frame in zip(sources, drawings, find_frames(drawings), strict=True):
        header = drawing.header
        if frame is Frame.SHOWN:
            mask = header.stored_pixels(source.draw(header.shown_size))
        else:
            mask = source.draw(header.size)
        if frame is None and mask.any():
            raise unknown_frame(drawing)
        blobs[drawing.image] = list(split(Strip(0, 0, mask)))
    return blobs


def _read_mask(path: Path) -> Mask:
    """Whatever is not black. In a JPEG, or at a soft edge, what is at least half as bright as the brightest."""
    with open_raster(path) as raster:
        bands = raster.read()
        kinds = list(raster.colorinterp)
        lossy = raster.driver == "JPEG"
        if kinds[0] == ColorInterp.palette:
            return _palette_mask(bands[0], np.array(list(raster.colormap(1).values())))
    level = np.nan_to_num(bands[[kind != ColorInterp.alpha for kind in kinds]].max(0))
    if ColorInterp.alpha in kinds:
        alpha = bands[kinds.index(ColorInterp.alpha)]
        if alpha.min() < alpha.max() / 2:  # painted on a transparent layer
            level = alpha * (level > 0) if level.any() else alpha
    if lossy:
        return level > max(level.max() / 2, JPEG_NOISE)
    if len(np.unique(level)) > MOST_CLASSES:
        return level > level.max() / 2
    return level > 0


def _palette_mask(indices: NDArray[Any], rgba: NDArray[Any]) -> Mask:
    """The background is the palette's black and transparent colours or, if it has none, its first."""
    background = (rgba[:, :3].max(1) == 0) | (rgba[:, 3] == 0)
    return ~background.take(indices, mode="clip") if background.any() else indices > 0
