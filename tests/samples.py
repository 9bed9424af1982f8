"""Files for the tests, made from generated scenes."""

import json
import warnings

import numpy as np
import rasterio
from PIL import Image

from lssdet_edge.runtime.boxes import iou
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.sonar import synthetic as seabed

# UTM zone 31 puts easting 500,000 on longitude 3, and northing 0 on the equator.
EQUATOR = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 0)}


def write_tiff(path, *bands, description=None, **profile):
    height, width = bands[0].shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(path, "w", "GTiff", width, height, len(bands), dtype=bands[0].dtype, **profile) as raster:
            raster.write(np.stack(bands))
            raster.set_band_description(1, description)
    return path


def write_scene(path, seed=0, size=(300, 450)):
    image, boxes = generate(*size, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=95)
    return boxes


def write_coco(path, count, size=(150, 300), first_seed=0):
    images, annotations = [], []
    for seed in range(first_seed, first_seed + count):
        images.append({"id": seed, "file_name": f"{seed}.png"})
        for x1, y1, x2, y2 in write_scene(path.parent / "images" / f"{seed}.png", seed, size).tolist():
            annotations.append({"image_id": seed, "category_id": 7, "bbox": [x1, y1, x2 - x1, y2 - y1]})
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "ship"}]})
    )
    return path


def write_masks(folder, count, size=(160, 170), first_seed=0):
    for seed in range(first_seed, first_seed + count):
        for name, plane in zip(("images", "masks"), seabed.generate(*size, seed), strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(plane).save(folder / name / f"{seed}.png")
    return folder


def assert_same_ships(found, truth, overlap=0.5):
    assert len(found) == len(truth)
    assert iou(truth[:, None], found).max(1).min() >= overlap
