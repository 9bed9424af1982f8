"""Large and small inputs to time, which nothing was tuned on. Each function writes one, and gives its path."""

import json
import shutil
import zipfile

import numpy as np
import rasterio.shutil
from PIL import Image

from benchmarks.scenes import build, sources
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.synthetic import generate


def _test_images(data, part="test"):
    names = [each["file_name"] for each in json.loads((data / f"ssdd/{part}.json").read_text())["images"]]
    return [np.asarray(Image.open(data / "ssdd/images" / name).convert("L")) for name in names]


def write_chips(folder, data, count):
    """Crops of 256 px, as JPEG."""
    rng, images = np.random.default_rng(0), [each for each in _test_images(data) if min(each.shape) >= 256]
    folder.mkdir()
    for number in range(count):
        y, x = rng.integers(np.subtract((image := images[number % len(images)]).shape, 255))
        Image.fromarray(image[y : y + 256, x : x + 256]).save(folder / f"{number}.jpg", quality=92)
    return folder


def write_strip(path, data):
    build(path, _test_images(data), 300_000, 400)
    return path


def write_harbour(path, data):
    build(path, _test_images(data, "test_inshore"), 12_000, 12_000)
    return path


def write_cog(path, data):
    build(plain := path.with_name("plain.tif"), _test_images(data, "test_offshore"), 12_000, 12_000)
    rasterio.shutil.copy(plain, path, "COG", compress="DEFLATE", overviews="NONE", level=1)
    plain.unlink()
    return path


def write_product(path, data):
    """A zip of two polarisations of open sea, each half of a real product's."""
    (folder := path.with_suffix(".SAFE") / "measurement").mkdir(parents=True)
    for name in ("vv", "vh"):
        build(folder / f"s1a-iw-grd-{name}-001.tiff", sources(data, "open-sea"), 8000, 25_600)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in folder.iterdir():
            archive.write(file, file.relative_to(path.parent))
    shutil.rmtree(folder.parent)
    return path


def write_survey(path, seconds):
    """A towed survey: 50 m of range a side in 2048 samples, 15 pings a second, and 4 knots."""
    seabed = generate(2000, 1400)[0][::4] * 100.0
    sides = [xtf.echo(row, 0.035, 7, 50, 2048).astype("<u2") for row in seabed]
    with path.open("wb") as file:
        file.write(xtf.file_header([{"TypeOfChannel": side, "BytesPerSample": 2} for side in (1, 2)]))
        for number in range(15 * seconds):
            echoes = sides[(number + 99) % len(sides)][::-1], sides[number % len(sides)]
            channels = [({"ChannelNumber": index, "SlantRange": 50}, samples) for index, samples in enumerate(echoes)]
            file.write(xtf.packet(xtf.navigation(number, number / 15, 4 * xtf.KNOT, 30, 7), channels))
    return path
