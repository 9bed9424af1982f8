"""The Python interface: results, `each`, and the three functions behind the commands."""

import io
import itertools
import json
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import shapely
from PIL import Image

import lssdet_edge
from lssdet_edge import Detector, LssDetError
from lssdet_edge.jobs import storing
from lssdet_edge.outputs.drawing import COLOUR
from lssdet_edge.sar.radiometry import Levelled
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.sonar import synthetic as seabed
from lssdet_edge.sonar.synthetic_xtf import recording
from tests.samples import EQUATOR, write_coco, write_tiff


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_line(path, seed=3):
    Path(path).write_bytes(b"".join(recording(seabed.generate(340, 340, seed)[0], 0.035)))
    return path


@pytest.fixture(params=["detect", "segment"])
def job(request, detector, segmenter):
    """A command, its source, and the result of the same in Python."""
    if request.param == "detect":
        source = str(write_tiff(Path("a.tif"), generate(300, 450)[0], **EQUATOR))
        return request.param, source, detector(source)
    return request.param, write_line("a.xtf"), segmenter("a.xtf")


def test_results_are_sequences(job):
    *_, found = job
    assert len(list(found)) == len(found) >= 2
    assert (found[0], found[-1]) == (next(iter(found)), list(found)[-1])
    assert [each.score for each in found] == pytest.approx(found.scores)
    np.testing.assert_allclose([each.lonlat for each in found], found.lonlat)
    np.testing.assert_allclose([each.box for each in found], found.xyxy)
    assert list(found[1:]) == list(found[np.arange(len(found)) > 0]) == list(found)[1:]
    assert list(found[[1, 0]]) == [found[1], found[0]]
    with pytest.raises(IndexError):
        found[len(found)]


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".kml"])
def test_save_writes_what_the_command_does(lssdet, job, suffix):
    command, source, found = job
    assert lssdet(command, source, "-o", f"command{suffix}")[0] == 0
    found.save(f"python{suffix}")
    assert Path(f"python{suffix}").read_bytes() == Path(f"command{suffix}").read_bytes()


def test_save_refuses_an_unknown_suffix_and_its_own_source(job):
    _, source, found = job
    for name, message in (("a.xlsx", "end the name with .geojson"), (source, "would be overwritten")):
        with pytest.raises(LssDetError, match=message):
            found.save(name)


def test_results_are_geographic_and_have_a_picture_from_any_folder(job, monkeypatch):
    *_, found = job
    points = [shapely.geometry.shape(each["geometry"]) for each in found.__geo_interface__["features"]]
    np.testing.assert_allclose(shapely.get_coordinates(points), found.lonlat, atol=1e-7)
    monkeypatch.chdir("..")
    picture = np.asarray(found.plot())
    zoom = found.line.pixel / found.line.resolution if getattr(found, "line", None) else 1
    assert picture.shape == (*(round(side * zoom) for side in found.shape), 3)
    assert (picture == COLOUR).all(2).sum() > 50
    np.testing.assert_array_equal(Image.open(io.BytesIO(found._repr_png_())), picture)


def test_a_stored_result_comes_back_whole(job):
    *_, found = job
    again = storing.load(storing.dump(found))
    assert list(again) == list(found)
    assert (again.account(), again.__geo_interface__) == (found.account(), found.__geo_interface__)
    np.testing.assert_array_equal(again.plot(), found.plot())


def test_segment_resumes_and_still_draws(lssdet):
    command = ["segment", write_line("a.xtf"), write_line("b.xtf", 4), "-o", "a.csv", "--resume"]
    assert lssdet(*command)[2].count("an earlier run") == 0
    first = Path("a.csv").read_text()
    assert lssdet(*command, "--mask", "masks")[2].count("an earlier run") == 2
    assert Path("a.csv").read_text() == first
    assert np.asarray(Image.open("masks/a.xtf.png")).any()
    assert lssdet(*command, "--layback", 20)[2].count("an earlier run") == 0
    assert Path("a.csv").read_text() != first


def test_pictures_level_a_scene_once(lssdet, monkeypatch):
    whole_rows, level = [], Levelled.__getitem__

    def counting(self, slices):
        pixels = level(self, slices)
        whole_rows.append(len(pixels) * (pixels.shape[1] == 1500))  # a chip reads only its own few columns
        return pixels

    monkeypatch.setattr(Levelled, "__getitem__", counting)
    write_tiff(Path("a.tif"), generate(1200, 1500)[0].astype(np.uint16), **EQUATOR)
    assert lssdet("detect", "a.tif", "--preview", "a.png", "--chips", "chips", "--report", "a.html")[0] == 0
    assert sum(whole_rows) == 1200


def test_each_keeps_the_order_and_uses_several_threads(monkeypatch):
    images = [generate(300, 300, seed)[0] for seed in range(40)]
    detector, threads, call = Detector(threads=2), set(), Detector.attempts
    expected = [detector(image).xyxy.tolist() for image in images]
    monkeypatch.setattr(Detector, "attempts", lambda *given: threads.add(threading.get_ident()) or call(*given))
    assert [ships.xyxy.tolist() for ships in detector.each(images)] == expected
    assert len(threads) == 2


def test_each_is_lazy_and_raises_in_turn(detector, segmenter):
    endless = itertools.repeat(generate(150, 150)[0])
    assert [len(ships) for ships in itertools.islice(detector.each(endless), 3)] == [1, 1, 1]
    results = segmenter.each([write_line("a.xtf"), "gone.xtf"])
    assert len(next(results)) == len(segmenter("a.xtf"))
    with pytest.raises(LssDetError, match=r"gone\.xtf"):
        next(results)
    with pytest.raises(LssDetError, match="a list of sources"):
        next(detector.each("a.tif"))


def test_train_evaluate_and_export(lssdet):
    """One set is exact, and in YOLO's format with no names. The other is loose."""
    Path("exact").mkdir()
    for seed in range(10):
        image, boxes = generate(150, 300, seed)
        Image.fromarray(image).save(f"exact/{seed}.png")
        rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / (300, 150, 300, 150)
        Path(f"exact/{seed}.txt").write_text("".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in rows.tolist()))
    loose = write_coco(Path("loose/labels.json").absolute(), 10, first_seed=50)
    bundle = lssdet_edge.train_model("exact", "run", loose=loose, start="lssdet-edge", steps=8, batch=2, tile=160)
    assert (bundle.manifest.classes, bundle.precisions) == (["ship"], ["fp32", "int8"])
    assert Detector(bundle).precision == "int8"

    figures = lssdet_edge.evaluate(bundle, loose)
    assert figures == json.loads(lssdet("eval", "run", loose, "--json")[1])
    assert figures["F1"] > 80
    assert onnx.load(lssdet_edge.export_model(bundle, "model.onnx")).graph.input[0].name == "tiles"


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        ("train_model", ([], "run"), {}, "at least one labelled set"),
        ("train_model", ("a", "run"), {"steps": 0}, "steps must be a whole number from 1"),
        ("train_model", ("a", "run"), {"model": "yolo"}, "model must be one of"),
        ("evaluate", ("lssdet-edge", "a"), {"noise": "salt"}, "for sonar models"),
        ("export_model", ("lssdet-edge", "a.onnx"), {"precision": "int4"}, "precision must be one of"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(function, arguments, options, message):
    with pytest.raises(LssDetError, match=message):
        getattr(lssdet_edge, function)(*arguments, **options)
    assert not list(Path().iterdir())
