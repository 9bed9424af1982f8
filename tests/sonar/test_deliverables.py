"""What a surveyor hands on: heights, outlines, pictures, the mosaic, the coverage and one list of targets."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import shapely
from PIL import Image

from lssdet_edge import LssDetError, Segmenter, Survey, geodesy
from lssdet_edge.bundle import SHIPPED, Bundle
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.jobs import storing
from lssdet_edge.outputs.drawing import COLOUR
from lssdet_edge.projections import WGS84, reproject
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.contacts import Contact, Lengths, ring_around
from lssdet_edge.sonar.pings import Echo, Ping
from lssdet_edge.sonar.segmentation import record
from lssdet_edge.sonar.sightings import Sighting, merged
from lssdet_edge.sonar.synthetic import generate
from lssdet_edge.stream.log import ContactLog
from tests.sonar.lines import INTERVAL, LENGTH, PINGS, SPEED, WIDTH, Bright, Line


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """A line to the east with a pause in it, and a target 24 m to the south."""
    line = Line()
    for number, (header, _) in enumerate(line.pings[100:], 100):
        header.update(xtf.navigation(number, number * INTERVAL + 5, SPEED, 90, 10))
    return Bright()(line.write(tmp_path_factory.mktemp("line") / "line.xtf"))


def with_block(samples, far, altitude, foot, width, height):
    """An echo with a block on the seabed: bright from its top's near edge to its far edge, and then its shadow."""
    slant = (np.arange(len(samples)) + 0.5) * far / len(samples)
    near_edge, far_edge = (math.hypot(x, altitude - height) for x in (foot, foot + width))
    is_hidden = (slant >= far_edge) & (slant < far_edge * altitude / (altitude - height))
    return samples * np.where(is_hidden, 0.15, np.where((slant >= near_edge) & (slant < far_edge), 3.5, 1))


@pytest.mark.parametrize(("side", "foot", "height"), [("port", 15, 2.0), ("starboard", 25, 0.6), ("port", 22, 0)])
def test_a_height_comes_from_the_shadow(side, foot, height):
    rng = np.random.default_rng(0)
    seabed = xtf.echo(np.ones(1000), 0.05, 8, 40, 800)
    pings = []
    for number in range(120):
        echoes = {name: seabed * rng.gamma(12, 1 / 12, 800) for name in ("port", "starboard")}
        if 70 <= number < 85:
            echoes[side] = with_block(echoes[side], 40, 8, foot, 1.5, height)
        sides = {name: Echo(samples, 0, 40) for name, samples in echoes.items()}
        pings.append(Ping(number, **sides, time=number * INTERVAL, altitude=8, speed=SPEED))
    stream = Bright().stream(prompt=False)
    (contact,) = stream.extend(pings) + stream.finish()
    assert (contact.side, contact.height_m) == (side, pytest.approx(height, rel=0.1) if height else None)


@pytest.mark.parametrize("seed", range(10))
def test_a_ring_is_valid_and_holds_its_blob(seed):
    rng = np.random.default_rng(seed)
    blob = Strip(5, -7, rng.random(rng.integers(1, 30, 2)) < 0.2).trimmed() or Strip(5, -7, np.ones((1, 1), bool))
    polygon = shapely.polygons(ring_around(blob))
    rows, columns = np.nonzero(blob.values)
    assert polygon.is_valid
    assert shapely.distance(polygon, shapely.points(columns + blob.left + 0.5, rows + blob.top + 0.5)).max() <= 1


def test_an_outline_lies_around_its_contact_and_all_of_it_can_be_stored(found):
    (contact,) = found
    ring = geodesy.offset(np.array(contact.lonlat), contact.outline)
    assert shapely.polygons(ring).exterior.is_ccw
    assert [*ring.min(0), *ring.max(0)] == pytest.approx(np.array([-LENGTH, -WIDTH, LENGTH, WIDTH]) / 2, abs=0.2)
    again = storing.load(storing.dump(found))
    assert list(again.records("a")) == list(found.records("a"))
    assert np.array_equal(again.plot(300), found.plot(300))
    assert Bright()(found.origin.source)[0].id == contact.id


def test_the_preview_has_the_recordings_resolution_and_its_outline_fits_after_a_gap(found):
    picture = np.asarray(found.plot())
    assert picture.shape[1] == pytest.approx(2 * math.sqrt(40**2 - 10**2) / 0.05, abs=3)
    below_the_lettering = picture[100:]
    rows, columns = np.nonzero((below_the_lettering > 220).all(2))
    x1, y1, x2, y2 = np.quantile(columns, 0.01), np.quantile(rows, 0.01), np.quantile(columns, 0.99), rows.max()
    is_outline = (below_the_lettering == COLOUR).all(2)
    assert np.flatnonzero(is_outline.any(1))[-1] == pytest.approx(y2 + 2, abs=2)
    assert np.flatnonzero(is_outline[int(y1 + y2) // 2])[[0, -1]] == pytest.approx((x1 - 2, x2 + 2), abs=3)
    assert max(found.plot(200).size) <= 200


def test_a_chip_shows_the_target_twice_and_only_old_chips_are_removed(found, tmp_path):
    for name in ("0002-AB12CD.png", "REPORT.png"):
        (tmp_path / name).touch()
    found.save_chips(tmp_path)
    chip = tmp_path / f"0001-{found[0].id}.png"
    assert set(tmp_path.iterdir()) == {chip, tmp_path / "REPORT.png"}
    middle = np.asarray(Image.open(chip))[105:125].mean((0, 2))
    starts, stops = np.flatnonzero(np.diff(middle > 190)).reshape(-1, 2).T
    assert stops - starts == pytest.approx([WIDTH / 0.05] * 2, abs=4)


def test_an_image_has_chips_too(tmp_path):
    image = np.full((200, 300), 50, np.uint8)
    image[:20, -30:] = 250
    Bright()(image, pixel_size=0.1).save_chips(tmp_path)
    assert len(list(tmp_path.glob("0001-*.png"))) == 1


def on_map(raster, lonlat):
    return raster.index(*reproject(np.array([lonlat]), WGS84, raster.crs)[0])


def test_the_mosaic_has_the_target_where_its_contact_is(found, tmp_path):
    Survey([found]).save_mosaic(tmp_path / "mosaic.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["mosaic.tif"]
    with rasterio.open(tmp_path / "mosaic.tif") as raster:
        assert (raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], raster.nodata, raster.res) == ("COG", 0, (0.05, 0.05))
        assert raster.crs.to_epsg() == 32631 + xtf.ORIGIN[0] // 6
        assert np.mean(np.nonzero(raster.read(1) > 150), 1) == pytest.approx(on_map(raster, found[0].lonlat), abs=4)


def test_a_turn_leaves_no_hole_and_the_coverage_is_the_mosaics(tmp_path):
    line = Line(count=200)
    radius = 15
    for number, (header, _) in enumerate(line.pings):
        angle = number * INTERVAL * SPEED / radius
        lon, lat = geodesy.moved(xtf.ORIGIN, radius * np.array([-math.cos(angle), math.sin(angle)]))
        header.update(SensorXcoordinate=lon, SensorYcoordinate=lat, SensorHeading=math.degrees(angle) + 0.01)
    survey = Survey([Bright()(line.write(tmp_path / "turn.xtf"))])
    survey.save_mosaic(tmp_path / "mosaic.tif")
    survey.save_coverage(tmp_path / "coverage.geojson")
    track, swath = json.loads((tmp_path / "coverage.geojson").read_text())["features"]
    assert track["properties"]["length_m"] == pytest.approx(200 * INTERVAL * SPEED, rel=0.03)
    assert shapely.geometry.shape(swath["geometry"]).is_valid
    with rasterio.open(tmp_path / "mosaic.tif") as raster:
        searched = shapely.geometry.shape(rasterio.warp.transform_geom(WGS84, raster.crs, swath["geometry"]))
        has_data = raster.read(1) > 0
        assert has_data[
            rasterio.features.geometry_mask([searched.buffer(-0.5)], raster.shape, raster.transform, invert=True)
        ].all()
    assert swath["properties"]["area_m2"] == pytest.approx(has_data.sum() * 0.05**2, rel=0.06)


def test_overlapping_lines_show_the_better_range_and_give_one_contact(tmp_path):
    """The second line has the target at a better range, and a metre from where the first has it."""
    far, near = Line(across=35), Line(across=14)
    for header, _ in near.pings:
        header["SensorYcoordinate"] -= 20 / 111_000
    results = [Bright()(line.write(tmp_path / f"{name}.xtf")) for name, line in (("far", far), ("near", near))]
    (target,) = Survey(results).targets
    assert (len(target.sightings), target.spread_m) == (2, pytest.approx(1, abs=0.2))
    assert geodesy.distance(np.array(target.contact.lonlat), results[0].lonlat[0]) == pytest.approx(0.5, abs=0.1)
    assert len(Survey(results, merge=False).targets) == 2
    for order in (results, results[::-1]):
        Survey(order).save_mosaic(tmp_path / "mosaic.tif")
        with rasterio.open(tmp_path / "mosaic.tif") as raster:
            bright = np.mean(np.nonzero(raster.read(1) > 150), 1)
            assert bright == pytest.approx(on_map(raster, results[1][0].lonlat), abs=4)


def sighting(source, east, along=0.0, length=2.0):
    lon, lat = geodesy.moved(np.array([179.99999, 50]), np.array([east, 0]))
    return Sighting(source, Contact(0.5, Strip(0, 0, np.ones((1, 1))), (lon, lat), length), along)


@pytest.mark.parametrize(
    ("sightings", "sizes"),
    [
        ([sighting("a", 0), sighting("a", 2), sighting("b", 1.5)], [1, 2]),
        ([sighting("a", 0), sighting("a", 2, along=300)], [2]),
        ([sighting("a", 0), sighting("b", 4), sighting("c", 8.5)], [2, 1]),
        ([sighting("a", 0), sighting("b", 1, length=20)], [1, 1]),
        ([sighting("a", 0, length=60), sighting("b", 20, length=70)], [2]),
    ],
    ids=["neighbours on one pass", "a second pass", "no chain", "other sizes", "a wreck"],
)
def test_which_sightings_are_one_target(sightings, sizes):
    assert [len(target.sightings) for target in merged(sightings)] == sizes


def test_gdal_reads_the_waypoints(found, tmp_path, caplog):
    unplaced = replace(found, contacts=[replace(found[0], lonlat=None)])
    Survey({"a<b>&\x01.xtf": replace(found, terms="free"), "other": unplaced}).save(tmp_path / "contacts.gpx")
    meta, _, (point,), columns = pyogrio.raw.read(tmp_path / "contacts.gpx", layer="waypoints", datetime_as_string=True)
    fields = {name: column[0] for name, column in zip(meta["fields"], columns, strict=True)}
    assert shapely.from_wkb(point).coords[0] == pytest.approx(found[0].lonlat, abs=1e-7)
    assert (fields["name"], fields["src"], fields["time"][:10]) == (found[0].id, "a<b>& .xtf", "2024-05-01")
    assert ("terms: free" in fields["desc"], "1 targets have no position" in caplog.text) == (True, True)


def test_lengths_filter_and_what_is_left_out_is_counted(found):
    segmenter = Bright()
    segmenter.lengths = Lengths(4)
    assert segmenter(found.origin.source).account().startswith(f"0 found and 1 left out by length in {PINGS} pings")
    assert [Lengths(*limits).admit(found[0]) for limits in ((2, 4), (None, 2))] == [True, False]
    with pytest.raises(LssDetError, match="no contact can be from 5 to 2 m long"):
        Segmenter(min_length=5, max_length=2)


@pytest.mark.parametrize("name", ["sonar-object", "sonar-small", "sonar-wreck"])
def test_shipped_weights_state_their_terms(name):
    assert ("academic use" in Bundle.open(name).manifest.terms) == (
        "academic use" in (SHIPPED / name / "README.md").read_text()
    )


@pytest.mark.parametrize("provisional", [None, "after 300 pings"])
def test_a_log_of_an_older_release_does_not_get_its_contacts_again(found, tmp_path, provisional):
    point, properties = record(found[0], "line.xtf", "target", None)
    older = {name: value for name, value in properties.items() if name not in ("id", "height_m", "outline", "terms")}
    log = ContactLog(tmp_path / "log")
    log.add([(point, older | {"score": 0.9})], provisional)
    log.close()
    log = ContactLog(tmp_path / "log")
    other = (point, properties | {"side": "port"})
    log.begin("line.xtf")
    entries = log.add([(point, properties), other], provisional)
    assert [each.contact["properties"]["side"] for each in entries if each.is_new] == ["port"]
    log.close()


def test_one_command_delivers_a_survey_and_can_be_resumed(lssdet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.xtf", "b.xtf"):
        (tmp_path / name).write_bytes(b"".join(xtf.recording(generate(170, 340, seed=3)[0], 0.035, heading=90)))
    outputs = ["--mosaic", "mosaic.tif", "--coverage", "coverage.geojson", "--chips", "chips", "--resume"]
    for again in (0, 2):
        status, _, err = lssdet("segment", ".", "-o", "contacts.csv", "--min-length", 1, *outputs)
        assert (status, err.count("an earlier run"), "2 sightings are of 1 contacts" in err) == (0, again, True)
    (row,) = csv.DictReader((tmp_path / "contacts.csv").read_text().splitlines())
    assert (row["sightings"], row["spread_m"], bool(row["x1"])) == ("2", "0.0", True)
    assert ("in b.xtf" in row["also_seen"], "ODbL" in row["terms"]) == (True, True)
    assert (tmp_path / "chips" / "a.xtf.chips" / f"0001-{row['id']}.png").is_file()
    (feature,) = json.loads(lssdet("segment", "a.xtf", "--outlines")[1])["features"]
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.from_wkt(row["outline"]))


def test_a_mosaic_needs_positions(tmp_path):
    with pytest.raises(LssDetError, match="needs a recording with positions"):
        Survey([Bright()(np.full((50, 50), 50, np.uint8))]).save_mosaic(tmp_path / "mosaic.tif")
    assert not list(tmp_path.iterdir())
