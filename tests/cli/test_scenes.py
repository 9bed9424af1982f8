"""`lssdet detect` on georeferenced scenes and archives."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import shapely
from PIL import Image

from lssdet_edge.cli import status
from tests.samples import EQUATOR, add_ship, sea, write_tiff
from tests.sar.test_land import degrees, ring, write_json
from tests.sar.test_safe import write_product, zipped
from tests.stream.simulator import free_port

NASTY = "<img src=x onerror=alert(1)>&\x01.tif"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_ships(path, seed=0):
    amplitude = sea(400, 700, seed)
    for x, length in ((100, 30), (250, 70), (400, 20), (550, 50)):
        add_ship(amplitude, x, 100 + x // 3, length, 4 + length // 7)
    Path(path).parent.mkdir(exist_ok=True)
    return write_tiff(Path(path), (amplitude * 5).astype(np.uint16), **EQUATOR)


@pytest.mark.parametrize("name", ["a.geojson", "a.csv", "a.kml"])
def test_gdal_opens_each_format(lssdet, detector, tmp_path, name):
    product, _ = write_product(tmp_path)
    expected = np.vstack([detector(source).lonlat for source in (product, write_ships(NASTY))])
    status, _, err = lssdet("detect", product, NASTY, "-o", name)
    assert status == 0
    assert "2 found, VV and VH read as amplitude" in err
    options = {"X_POSSIBLE_NAMES": "longitude", "Y_POSSIBLE_NAMES": "latitude"} if name == "a.csv" else {}
    meta, _, points, columns = pyogrio.raw.read(name, **options)
    np.testing.assert_allclose(shapely.get_coordinates(shapely.from_wkb(points)), expected, atol=1e-6)
    table = dict(zip(meta["fields"], columns, strict=True))
    assert str(table["time"][0]).replace("/", "-").startswith("2024-03-01")
    assert sorted(table["length_m"][2:].astype(float)) == pytest.approx([200, 300, 500, 700], rel=0.1)
    assert table["bearing"][2:].astype(float) == pytest.approx([120] * 4, abs=4)


def test_what_is_dropped_is_counted_and_written_with_its_reason(lssdet):
    write_json(Path("land.geojson"), {"type": "Polygon", "coordinates": [ring(0, 0, 300, 400)]})
    Path("rigs.csv").write_text("lon,lat\n{},{}".format(*degrees([(400, 233)])[0]))
    options = ["--land", "land.geojson", "--structures", "rigs.csv", "--dropped", "dropped.geojson"]
    status, out, err = lssdet("detect", write_ships("a.tif"), *options)
    assert (status, len(json.loads(out)["features"])) == (0, 1)
    assert "1 found, read as amplitude; dropped 2 on land and 1 at structures" in err
    dropped = json.loads(Path("dropped.geojson").read_text())["features"]
    assert sorted(each["properties"]["reason"] for each in dropped) == ["land", "land", "structure"]
    assert "is an input" in lssdet("detect", "a.tif", *options, "-o", "land.geojson")[2]


def test_chips_are_centred_on_their_ships_and_are_not_the_next_runs_inputs(lssdet):
    write_ships("in/a.tif")
    Path("in/chips/a.tif.chips").mkdir(parents=True)
    Path("in/chips/a.tif.chips/0009.png").touch()
    assert lssdet("detect", "in", "--chips", "in/chips")[0] == 0
    chips = sorted(Path("in/chips").rglob("*.png"))
    assert [chip.name for chip in chips] == ["0001.png", "0002.png", "0003.png", "0004.png"]
    for chip in map(np.asarray, map(Image.open, chips)):
        assert np.argwhere(chip > 150).mean(0) == pytest.approx([len(chip) / 2] * 2, abs=3)


def test_a_long_scene_shows_its_progress(lssdet, monkeypatch):
    clock = iter(range(0, 1000, 3))
    monkeypatch.setattr(status, "monotonic", lambda: next(clock))
    assert "a.tif: 2 of 2 tiles\n" in lssdet("detect", write_ships("a.tif"))[2]


def test_a_rerun_does_only_what_is_new_or_changed(lssdet, tmp_path):
    write_product(tmp_path / "in")
    write_ships("in/b.tif")

    def run(*more):
        err = lssdet("detect", "in", "-o", "a.csv", "--resume", *more)[2]
        return err.count("an earlier run"), Path("a.csv").read_text()

    (_, first), again = run(), run()
    assert again == (2, first)
    write_ships("in/b.tif", seed=1)
    os.utime("in/b.tif", (1, 1))
    assert run()[0] == 1
    next(Path("a.csv.done").iterdir()).write_text("{")
    assert run()[0] == 1
    assert run("--conf", "0.2")[0] == 0


def test_ray_gives_the_local_output_and_goes_on_past_a_bad_scene(lssdet, tmp_path):
    pytest.importorskip("ray", reason="needs the ray extra")
    zipped(write_product(tmp_path / "in")[0])
    write_ships("in/b.tif")
    Path("in/bad.tif").write_text("not an image")
    assert lssdet("detect", "in", "-o", "local.geojson")[0] == 1

    command = [sys.executable, "-m", "lssdet_edge", "detect", "in", "-o", "ray.geojson", "--ray", "local"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert (result.returncode, result.stderr.count("lssdet: error")) == (1, 1), result.stderr
    assert "bad.tif: not a readable" in result.stderr
    assert Path("ray.geojson").read_bytes() == Path("local.geojson").read_bytes()

    Path("in/bad.tif").unlink()
    Path("ray.geojson").unlink()
    status, _, err = lssdet(*command[3:])
    assert (status, err.count("an earlier run")) == (0, 3)
    assert Path("ray.geojson").read_bytes() == Path("local.geojson").read_bytes()


def test_a_cluster_that_is_not_there_is_one_quick_error(lssdet):
    pytest.importorskip("ray", reason="needs the ray extra")
    status, _, err = lssdet("detect", write_ships("a.tif"), "--ray", f"127.0.0.1:{free_port(socket.SOCK_STREAM)}")
    assert (status, err.count("\n"), "cannot be reached" in err) == (1, 1, True)
