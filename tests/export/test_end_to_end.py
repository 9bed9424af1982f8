"""The exported graph alone, against `Detector`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from lssdet_edge import Detector, datasets, export_model, models
from lssdet_edge.backends.base import as_batch
from lssdet_edge.evaluation import metrics
from lssdet_edge.export.end_to_end import Postprocessing
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.postprocess.tiles import disagreement, from_rows
from lssdet_edge.sar.synthetic import generate
from tests.postprocess.crowds import crowd, on_the_host
from tests.samples import add_ship, picture, sea

EXAMPLES = Path(__file__).parents[2] / "export/examples"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export_model("lssdet-edge", tmp_path_factory.mktemp("export") / "model.onnx")


@pytest.fixture(scope="module")
def session(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported, options)


@pytest.fixture(scope="module")
def in_floats():
    return Detector(precision="fp32", threads=1)


def run(session, image, conf):
    (table,) = session.run(["detections"], {"tiles": as_batch(image, 608)})[0]
    return from_rows(table[table[:, 4] >= conf])


def test_the_file_describes_itself(session, in_floats):
    metadata = session.get_modelmeta().custom_metadata_map
    assert {key: json.loads(metadata[key]) for key in ("threshold", "names", "tile", "pixel_size")} == {
        "threshold": in_floats.conf,
        "names": ["ship"],
        "tile": 608,
        "pixel_size": 10,
    }
    assert "uint8" in metadata["input"]
    assert [(each.name, each.shape) for each in session.get_outputs()] == [("detections", ["batch", 128, 6])]


def test_each_tile_of_a_batch_gets_detectors_boxes_best_first(session, in_floats):
    scene, ships = generate(608, 608, seed=5)
    x, y = ((ships[0, :2] + ships[0, 2:]) / 2).astype(int)
    images = [scene, generate(608, 608, seed=6)[0], scene[:, : max(x, 300)], scene[: max(y, 300)], scene * 0]
    (tables,) = session.run(None, {"tiles": np.concatenate([as_batch(image, 608) for image in images])})
    assert (np.diff(tables[:, :, 4]) <= 0).all()
    assert not tables[-1].any()
    for image, table in zip(images[:-1], tables, strict=False):
        expected = in_floats(image)
        assert len(expected)
        assert disagreement(from_rows(table[table[:, 4] >= in_floats.conf]), expected) is None


def test_a_crowd_fills_the_rows_with_the_best_and_detector_loses_none(session, in_floats):
    amplitude = sea(608, 608)
    for y, x in np.ndindex(13, 13):
        add_ship(amplitude, 25 + 46 * x, 25 + 46 * y, 18, 6)
    image = picture(amplitude)
    expected = in_floats(image)
    assert len(expected) == 169
    assert disagreement(run(session, image, in_floats.conf), expected.take(slice(128))) is None


@pytest.mark.parametrize("seed", range(6))
def test_boxes_of_any_size_and_class_are_selected_and_refined_as_on_the_host(seed):
    refiner = models.load_refiner("lssdet-edge")
    tile, prediction = crowd(seed)
    inputs = as_batch(tile, 608), prediction.boxes[None], prediction.scores[None]
    ((table,),) = on_arrays(Postprocessing(128, refiner).eval())(*inputs)
    expected = on_the_host(tile, prediction, on_arrays(refiner))
    assert disagreement(from_rows(table[table[:, 4] >= 0.5]), expected) is None


def test_real_images_get_detectors_boxes_and_ap(session, data):
    samples = [each for each in datasets.load(data / "ssdd", ("test",)).samples if max(each.pixels().shape) <= 608][::4]
    detector = Detector(precision="fp32", conf=metrics.SCORE_FLOOR, threads=1)
    ours = {each.name: run(session, each.pixels(), detector.conf) for each in samples}
    theirs = {each.name: detector(each.pixels()) for each in samples}
    for name, expected in theirs.items():
        assert disagreement(ours[name].take(ours[name].scores > 0.3), expected.take(expected.scores > 0.3)) is None
    graph, whole = (metrics.evaluate(samples, lambda each: found[each.name]).summary(0.5) for found in (ours, theirs))  # noqa: B023
    assert graph["AP"] == pytest.approx(whole["AP"], abs=0.3)
    assert whole["AP"] > 60


def built_example(folder):
    prefix = os.environ.get("LSSDET_ONNXRUNTIME")
    if not prefix or not shutil.which("cmake"):
        pytest.skip("needs CMake, and LSSDET_ONNXRUNTIME to name the folder of ONNX Runtime's C++ library")
    subprocess.run(["cmake", "-S", EXAMPLES, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "detect"


@pytest.mark.parametrize("language", ["Python", "C++"])
def test_an_example_prints_detectors_boxes(exported, in_floats, tmp_path, language):
    program = [sys.executable, EXAMPLES / "detect.py"] if language == "Python" else [built_example(tmp_path / "build")]
    image = generate(500, 600, seed=2)[0]
    Image.fromarray(image).save(tmp_path / "image.pgm")
    printed = subprocess.check_output([*program, exported, tmp_path / "image.pgm"], text=True)
    rows = np.array([[*line.split()[:5], 0] for line in printed.splitlines()], float)
    assert len(rows) > 3
    assert disagreement(from_rows(rows), in_floats(image)) is None

    Image.fromarray(np.tile(image, 2)).save(tmp_path / "wide.pgm")
    refused = subprocess.run([*program, exported, tmp_path / "wide.pgm"], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout, "up to 608" in refused.stderr) == (1, "", True)
