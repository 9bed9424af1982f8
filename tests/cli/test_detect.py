import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lssdet_edge.outputs.drawing import ALERT, COLOUR
from lssdet_edge.sar.synthetic import generate
from tests.samples import EQUATOR, assert_same_ships, write_scene, write_tiff


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_demo_finds_its_ships_and_draws_them(lssdet):
    status, out, _ = lssdet("demo")
    assert status == 0
    assert "with 19 ships.\nFound 19 of them, and 0 other boxes" in out
    assert (np.asarray(Image.open("lssdet-demo/ships.png")) == COLOUR).all(2).sum() > 1000
    assert out.count("Dark ship") == 1
    assert (np.asarray(Image.open("lssdet-demo/ships.png")) == ALERT).all(2).sum() > 50
    assert "Found 9 of them, and 0 other contacts" in out
    assert out.count("Wreck ") == 1
    assert (np.asarray(Image.open("lssdet-demo/targets.png")) == COLOUR).all(2).sum() > 1000


def test_the_three_formats_hold_the_same_contacts(lssdet, detector):
    image, truth = generate(300, 450)
    ships = detector(write_tiff(Path("12.tif"), image, **EQUATOR))
    assert_same_ships(ships.xyxy, truth)
    for name in ("a.geojson", "a.csv", "a.json"):
        assert lssdet("detect", "12.tif", "-o", name)[0] == 0

    collection = json.loads(Path("a.geojson").read_text())
    assert collection == json.loads(lssdet("detect", "12.tif")[1])
    np.testing.assert_allclose([f["geometry"]["coordinates"] for f in collection["features"]], ships.lonlat, atol=1e-7)
    np.testing.assert_allclose([f["properties"]["box"] for f in collection["features"]], ships.xyxy, atol=0.01)
    table = [[float(row[key]) for key in ("longitude", "latitude", "score", "size_m")] for row in rows("a.csv")]
    np.testing.assert_allclose(table, np.column_stack([ships.lonlat, ships.scores, ships.size_m]), rtol=1e-3)
    coco = json.loads(Path("a.json").read_text())
    assert coco["images"] == [{"id": 12, "file_name": "12.tif", "height": 300, "width": 450}]
    boxes = np.array([entry["bbox"] for entry in coco["annotations"]])
    np.testing.assert_allclose(boxes[:, :2] + boxes[:, 2:], ships.xyxy[:, 2:], atol=0.01)


def test_bad_files_get_a_line_each_and_the_rest_are_done(lssdet):
    count = len(write_scene(Path("in/a.jpg"))) + len(write_scene(Path("in/z/a.jpg"), seed=1))
    Path("in/empty.png").touch()
    Path("in/text.tif").write_text("not an image")
    Path("in/cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:9000])
    Path("none").mkdir()
    for _ in range(2):  # the first run's pictures are not the second's inputs
        status, _, err = lssdet("detect", "gone.png", "none", "in", "-o", "a.csv", "--preview", "in/drawn")
        assert (status, len(rows("a.csv")), err.count("\n")) == (1, count, 7)
    named = [line.split(": ")[2] for line in err.splitlines() if line.startswith("lssdet: error")]
    assert sorted(named) == ["gone.png", "in/cut.jpg", "in/empty.png", "in/text.tif", "none"]
    assert sorted(path.name for path in Path("in/drawn").rglob("*.png")) == ["a.jpg.png", "a.jpg.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.png", "-o", "old.csv"], "no such file"),
        (["a.png", "--preview", "a.png"], "is an input"),
        (["a.png", "-o", "a.xlsx"], "end the name with"),
        (["a.png", "-o", "old.csv/a.csv"], "cannot be written"),
        (["a.png", "gone.png", "--preview", "p.png"], "give --preview a folder"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(lssdet, arguments, message):
    write_scene(Path("a.png"))
    Path("old.csv").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = lssdet("detect", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_empty_sea_is_a_valid_result(lssdet):
    write_tiff(Path("sea.tif"), generate(140, 400)[0], **EQUATOR)
    status, out, _ = lssdet("detect", "sea.tif", "--preview", "sea.jpg")
    assert (status, json.loads(out)) == (0, {"type": "FeatureCollection", "features": []})


def test_a_file_name_stays_text_in_a_spreadsheet(lssdet):
    write_scene(Path('=SUM(1,"2").png'))
    lssdet("detect", '=SUM(1,"2").png', "-o", "a.csv")
    assert (rows("a.csv")[0]["image"], rows("a.csv")[0]["longitude"]) == ('\'=SUM(1,"2").png', "")


def test_a_long_scene_gets_a_reduced_preview(lssdet):
    write_scene(Path("long.png"), size=(301, 5000))
    assert lssdet("detect", "long.png", "--preview", "p.png")[0] == 0
    assert Image.open("p.png").size == (2500, 151)


def test_a_missing_extra_names_its_install_line():
    program = "import sys; sys.modules['torch'] = None; from lssdet_edge.cli import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", program, "train", "x", "-o", "y"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "pip install 'lssdet-edge[train]'" in result.stderr
