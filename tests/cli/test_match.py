"""`lssdet match`, and `lssdet detect --ais`."""

import csv
import json
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import shapely

from lssdet_edge import match_ais
from lssdet_edge.geodesy import offset
from tests.samples import EQUATOR, add_ship, sea, write_tiff
from tests.sar import passes
from tests.sar.passes import Radar, Vessel, detections, reports, write_csv

RADAR = Radar(passes.ASCENDING, (500, 600))
NASTY = "=1+1 <b>&"
SEEN = [
    Vessel(219000001, RADAR.ground(150, 150), 200, speed=8, course=75),
    Vessel(219000002, RADAR.ground(450, 120), 250, course=30),
    Vessel(None, RADAR.ground(300, 330), 180, course=120),
]
UNSEEN = Vessel(219000003, RADAR.ground(560, 460), 12)


@pytest.fixture(autouse=True)
def in_a_folder_with_ais(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [row | {"VesselName": NASTY} for row in reports([*SEEN, UNSEEN], span=(-200, 200))]
    write_csv(Path("early.csv"), rows[:4])
    write_csv(Path("late.csv"), rows[4:])


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    return passes.write_pass(tmp_path_factory.mktemp("pass"), RADAR, passes.image(RADAR, SEEN))


def properties(path):
    return [feature["properties"] for feature in json.loads(Path(path).read_text())["features"]]


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_matching_now_or_later_gives_the_same(lssdet, detector, product):
    ais = ["--ais", "late.csv", "early.csv"]
    status, _, err = lssdet("detect", product, *ais, "-o", "now.geojson", "--unseen", "now.csv", "--report", "r.html")
    assert (status, "2 on AIS, 1 dark; 1 on AIS not detected" in err) == (0, True)
    now = properties("now.geojson")
    expected = {(219000001, NASTY, False), (219000002, NASTY, False), (None, None, True)}
    assert {(ship["mmsi"], ship["name"], ship["dark"]) for ship in now} == expected
    assert {ship["platform_heading"] for ship in now} == {RADAR.heading}
    assert now[0]["incidence"] == pytest.approx(RADAR.incidence(now[0]["box"][0]), abs=0.05)
    assert [row["mmsi"] for row in rows("now.csv")] == ["219000003"]
    page = Path("r.html").read_text()
    assert (NASTY in page, page.count('"dark":true')) == (False, 1)

    for name in ("ships.geojson", "ships.csv"):
        lssdet("detect", product, "-o", name)
        assert lssdet("match", name, *ais, "-o", "later.geojson", "--unseen", f"un{name}")[0] == 0
        for later, ship in zip(properties("later.geojson"), now, strict=True):
            assert later == ship | {"ais_distance_m": pytest.approx(ship["ais_distance_m"], abs=0.5)}
    assert [vessel["mmsi"] for vessel in properties("unships.geojson")] == [219000003]

    ships = match_ais(detector(product), ["early.csv", "late.csv"])
    assert {(ship.mmsi, ship.name, ship.dark) for ship in ships} == expected
    assert (len(ships[ships.dark.astype(bool)]), ships.unseen[0]["mmsi"]) == (1, 219000003)


def test_a_resumed_run_takes_the_new_ais(lssdet, product):
    lssdet("detect", product, "-o", "a.csv", "--resume")
    err = lssdet("detect", product, "-o", "a.csv", "--resume", "--ais", "early.csv", "--ais", "late.csv")[2]
    assert "an earlier run" in err
    assert sorted((row["dark"], row["name"]) for row in rows("a.csv")) == [("false", f"'{NASTY}")] * 2 + [("true", "")]


def test_another_programs_table_keeps_its_columns(lssdet):
    table = [{"id": f"00{number}", "note": "a; b"} | ship for number, ship in enumerate(detections(RADAR, SEEN))]
    text = write_csv(Path("ships.csv"), table, delimiter=";").read_text()
    Path("ships.csv").write_text("Found today\n" + text.replace("longitude;latitude", "Lon;Lat").replace(".", ","))
    assert lssdet("match", "ships.csv", "--ais", "early.csv", "late.csv", "-o", "a.csv")[0] == 0
    assert list(rows("a.csv")[0]) == [*table[0], "mmsi", "name", "ais_distance_m", "dark"]
    found = [(row["id"], row["note"], row["mmsi"]) for row in rows("a.csv")]
    assert found == [("000", "a; b", "219000001"), ("001", "a; b", "219000002"), ("002", "a; b", "")]


def test_a_scene_with_no_time_needs_one(lssdet):
    amplitude = sea(200, 200)
    add_ship(amplitude, 100, 100)
    write_tiff(Path("a.tif"), (amplitude * 5).astype(np.uint16), **EQUATOR)
    Path("ais.csv").write_text("mmsi,time,lat,lon,sog\n7,2024-03-01T06:01:00,-0.009,3.009,0\n")
    status, out, err = lssdet("detect", "a.tif", "--ais", "ais.csv")
    assert (status, out, err.count("\n"), "--time" in err) == (1, "", 1, True)
    out = lssdet("detect", "a.tif", "--ais", "ais.csv", "--time", "2024-03-01 08:00+02:00")[1]
    (ship,) = (feature["properties"] for feature in json.loads(out)["features"])
    assert (ship["mmsi"], ship["time"]) == (7, "2024-03-01T06:00:00.000Z")


def test_a_vessel_where_the_scene_has_no_data_is_not_unseen(lssdet):
    amplitude = sea(200, 400)
    amplitude[:, 200:] = 0
    write_tiff(Path("a.tif"), (amplitude * 5).astype(np.uint16), **EQUATOR)
    Path("ais.csv").write_text("mmsi,time,lat,lon\n7,1709272800,-0.009,3.009\n8,1709272800,-0.009,3.027\n")
    assert lssdet("detect", "a.tif", "--ais", "ais.csv", "--time", "2024-03-01T06:00", "--unseen", "a.csv")[0] == 0
    assert [row["mmsi"] for row in rows("a.csv")] == ["7"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["match", "ships.csv", "--ais", "gone.csv", "-o", "a.csv"], "no such file"),
        (["match", "ships.csv", "--ais", "ships.csv", "-o", "a.csv"], "holds no AIS"),
        (["match", "ships.csv", "--ais", "late.csv", "-o", "late.csv"], "is an input"),
        (["match", "ships.csv", "--ais", "late.csv", "-o", "a.json"], "end the name with"),
        (["match", "ships.csv", "--ais", "late.csv", "-o", "a.csv", "--outlines"], "polygons"),
        (["match", "ships.csv", "--ais", "late.csv", "--orbit-height", "700000"], "height must be"),
        (["detect", "a.tif", "--unseen", "a.csv"], "--ais"),
        (["detect", "a.tif", "--time", "today"], "not a date"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(lssdet, arguments, message):
    write_csv(Path("ships.csv"), detections(RADAR, SEEN))
    status, out, err = lssdet(*arguments)
    assert (status, out, err.count("\n"), message in err) == (1, "", 1, True)
    assert not list(Path().glob("a.*"))


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.kml"])
def test_outlines_lie_along_the_hulls(lssdet, product, name):
    assert lssdet("detect", product, "--ais", "early.csv", "late.csv", "--outlines", "-o", name)[0] == 0
    meta, _, shapes, columns = pyogrio.raw.read(name)
    table = dict(zip(meta["fields"], columns, strict=True))
    ring = shapely.from_wkb(shapes[table["mmsi"].astype(float) == 219000002][0]).exterior
    corners = shapely.get_coordinates(ring)
    east, north = offset(corners[1], corners[2])
    assert ring.is_ccw
    assert np.hypot(east, north) == pytest.approx(250, rel=0.15)
    assert np.degrees(np.arctan2(east, north)) % 180 == pytest.approx(30, abs=5)


def test_a_geopackage_has_typed_columns_even_when_empty(lssdet, product):
    write_tiff(Path("empty.tif"), sea(100, 100), **EQUATOR)
    for scene, count in ((product, 3), ("empty.tif", 0)):
        assert lssdet("detect", scene, "--ais", "late.csv", "--time", "2024-03-01T06:00", "-o", "a.gpkg")[0] == 0
        info = pyogrio.read_info("a.gpkg")
        types = dict(zip(info["fields"], info["dtypes"], strict=True))
        assert (info["features"], info["crs"], info["geometry_type"]) == (count, "EPSG:4326", "Point")
        assert [types[name] for name in ("mmsi", "dark", "length_m", "name")] == ["int64", "bool", "float64", "object"]
