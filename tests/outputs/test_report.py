"""The report, in a browser. Most tests share one of made-up ships, so that they hang on no model."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

from lssdet_edge import datasets, geodesy
from lssdet_edge.imaging.scene import Origin
from lssdet_edge.jobs.job import Job
from lssdet_edge.outputs.report.content import Frame, Outcome, Run
from lssdet_edge.outputs.report.document import write_report
from lssdet_edge.sar.detections import PICTURES, Detections
from lssdet_edge.sar.report import sheet_of
from lssdet_edge.sar.search import TileCounts
from tests.cli.test_scenes import NASTY, write_ships
from tests.samples import picture, sea, write_tiff
from tests.sonar.lines import Bright, Line

NAME = "</script><b>&"  # of a vessel on AIS
# Columns run west and rows south, as in a descending pass: the picture is the ground's mirror image.
MIRRORED = {"crs": "EPSG:32631", "transform": rasterio.Affine(-10, 0, 504_000, 0, -10, 0)}


def ships_in(path, middles, day="2024-03-01", darks=None):
    count = len(middles)
    xyxy = np.tile(middles, 2) + np.array([-6.0, -3, 6, 3])
    scores = np.linspace(0.9, 0.5, count)
    origin = Origin.of(path, None)
    ships = Detections(xyxy, scores, np.zeros(count, int), ["ship"], (300, 400), TileCounts(1, 0, 0), origin=origin)
    ships = replace(
        ships,
        lonlat=np.array([3.036, 0]) - np.array(middles) * 9e-5,
        time=np.datetime64(f"{day}T06:00") + np.arange(count).astype("m8[s]"),
    )
    if darks:
        mmsi = np.array([219000001 if dark is False else None for dark in darks], object)
        names = np.where(mmsi.astype(bool), NAME, None)
        ships = replace(ships, dark=np.array(darks, object), mmsi=mmsi, name=names, ais_distance_m=np.zeros(count))
    return ships.with_pictures(PICTURES)


def write(path, scenes):
    run = Run("detect", "made-up", "0.5", [Outcome(name, ships.account()) for name, ships in scenes.items()])
    write_report(path, run, [sheet_of(name, ships, 1024, None) for name, ships in scenes.items()])
    return path.as_uri()


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Its first 100 columns are bright, and lie to the east."""
    pixels = picture(sea(300, 400))
    pixels[:, :100] = 250
    return write_tiff(tmp_path_factory.mktemp("scenes") / "a.tif", pixels, **MIRRORED)


@pytest.fixture(scope="module")
def address(scene):
    """Ships 1 to 3 are in a.tif, where the first two overlap. 4 and 5 are in b.png, a day earlier."""
    other = scene.with_name("b.png")
    Image.fromarray(picture(sea(300, 400, 1))).save(other)
    first = ships_in(scene, [(200, 100), (204, 100), (330, 250)], "2024-03-02", [False, True, None])
    second = ships_in(other, [(50, 50), (150, 200)], "2024-03-01", [False, True])
    return write(scene.with_name("ships.html"), {str(scene): first, str(other): second})


@pytest.fixture
def report(page, address):
    page.goto(address)
    yield page
    assert page.problems == []


def cells(page, key):
    return page.locator(f"[data-key={key}]").all_text_contents()


def facts(scope):
    return dict(zip(scope.locator("dt").all_text_contents(), scope.locator("dd").all_text_contents(), strict=True))


def chosen(page):
    return page.locator("#detail h2").text_content() if page.locator("#detail").is_visible() else None


def on_screen(page, number):
    x, y = page.evaluate("id => viewer.marks.filter(m => m.id === id).flatMap(m => viewer.toScreen(m.x, m.y))", number)
    corner = page.locator("#viewer").bounding_box()
    return x + corner["x"], y + corner["y"]


def level_at(page, x, y):
    """The red of the viewer's pixel at a place in its content."""
    script = """async point => {
        await viewer.drawNow();
        return viewer.canvas.getContext("2d").getImageData(...viewer.toScreen(...point), 1, 1).data[0];
    }"""
    return page.evaluate(script, [x, y])


def test_it_opens_with_the_totals_and_every_files_outcome(lssdet, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("<b>cut.tif").write_bytes(b"II*")
    Path("nothing").mkdir()
    inputs = [write_ships(NASTY), "<b>cut.tif", write_tiff(Path("empty.tif"), sea(200, 200)), "nothing"]
    assert lssdet("detect", *inputs, "--conf", 0.3, "--report", "r.html")[0] == 1
    page.goto(Path("r.html").absolute().as_uri())
    summary = facts(page.locator("#summary"))
    assert (summary["Found"], summary["Model"]) == ("4 ships in 2 files", "lssdet-edge, at a threshold of 0.3")
    assert summary["Made"].startswith(time.strftime("%Y-", time.gmtime()))
    assert page.inner_text("#failures") == "1 file failed, 1 other problem"
    assert page.locator("#summary tbody th").all_text_contents() == ["<b>cut.tif", "Problem", NASTY, "empty.tif"]
    outcomes = [text.split(",")[0] for text in page.locator("#summary td").all_text_contents()]
    assert outcomes == ["Failed: not a readable JPEG", "nothing: holds no JPEG", "4 found", "0 found"]

    page.get_by_role("button", name="Length").click()
    assert list(map(float, cells(page, "length_m"))) == pytest.approx([700, 500, 300, 200], rel=0.1)
    page.get_by_role("button", name="empty.tif").click()
    assert (page.input_value(".views"), page.inner_text(".count")) == ("empty.tif", "0 of 4")
    assert page.problems == []


def test_one_list_over_all_files_is_sorted_and_filtered_by_time_and_dark(report):
    assert cells(report, "dark") == [NAME, "Dark", "Cannot tell", NAME, "Dark"]
    report.get_by_role("button", name="Time").click()
    assert cells(report, "label") == list("45123")
    report.get_by_role("button", name="AIS").click()
    assert cells(report, "label") == list("25314")
    report.get_by_role("combobox", name="AIS").select_option("Dark")
    assert (cells(report, "label"), report.evaluate("viewer.marks.map(mark => mark.id)")) == (["2", "5"], [2])
    report.get_by_role("combobox", name="Time").select_option("2024-03-01")
    assert (cells(report, "label"), report.input_value(".views")) == (["5"], "b.png")


def test_a_click_picks_the_nearest_mark_and_back_and_selecting_text_behave(report, address):
    report.mouse.click(*on_screen(report, 2))
    assert chosen(report) == "Ship 2"
    report.mouse.click(*on_screen(report, 2))
    assert chosen(report) == "Ship 1"

    position = report.locator("#detail dd").first
    position.click(click_count=3)
    assert report.evaluate("getSelection().toString()").strip() == "-0.00900, 3.01800"
    report.locator("[data-key=longitude]").nth(3).dblclick()
    assert (chosen(report), report.evaluate("getSelection().toString()")) == ("Ship 4", "3.03150")

    report.keyboard.press("ArrowDown")  # which takes the place of ship 4 in the history
    report.reload()
    assert (chosen(report), report.input_value(".views")) == ("Ship 5", "b.png")
    for earlier in (1, 2, None):
        report.go_back()
        report.wait_for_function("id => viewer.selected === id", arg=earlier)
    assert (report.url, chosen(report), report.locator("#summary").is_visible()) == (address, None, True)


def test_an_overview_in_radar_geometry_is_shown_as_the_ground_lies(report):
    (x1, y1), (x3, y3) = on_screen(report, 1), on_screen(report, 3)
    assert x3 < x1 and y3 > y1  # to the south-west
    left, top, right, _ = report.evaluate("viewer.bounds")
    assert level_at(report, right - 500, top + 1500) > 230 > 120 > level_at(report, left + 500, top + 1500)
    assert report.get_by_role("img", name="North").is_visible()
    assert report.locator(".legend li").all_text_contents() == ["Ship", "Dark: not on AIS"]

    report.get_by_role("button", name="Zoom in").click()
    report.evaluate("viewer.drawNow()")
    pixels_a_metre = (on_screen(report, 1)[0] - on_screen(report, 3)[0]) / 1300
    assert pixels_a_metre == pytest.approx(2 * (x1 - x3) / 1300)
    assert report.inner_text(".scale-bar") == "200 m"
    assert report.locator(".scale-bar").bounding_box()["width"] == pytest.approx(200 * pixels_a_metre, abs=1)


@pytest.mark.parametrize("seed", range(8))
def test_any_frame_has_east_to_the_right_of_its_north_arrow(seed):
    steps = np.random.default_rng(seed).uniform(-30, 30, (2, 2))  # metres east and north of a pixel along x and y
    frame = Frame.on_the_ground(lambda pixels: geodesy.moved(np.array([179.9, 60.0]), pixels @ steps), np.zeros(2))
    east, north = np.linalg.inv(steps) @ np.reshape(frame.matrix, (2, 2))
    sin, cos = geodesy.toward(frame.north)
    np.testing.assert_allclose([east, north], [(cos, sin), (sin, -cos)], atol=1e-4)
    assert abs(frame.north) <= 45 and min(np.abs(frame.matrix[:2])) < 1e-6


def test_a_review_outlives_a_reload_and_is_saved_as_labels(report, new_page, address, tmp_path):
    report.get_by_role("gridcell").first.click()
    report.get_by_label("Note").fill("a tanker")  # whose letters are no verdicts
    report.get_by_role("button", name="Accept").click()
    for key in "rjaakk":
        report.keyboard.press(key)
    report.reload()
    assert cells(report, "review") == ["accepted", "rejected", "", "accepted", "accepted"]
    with report.expect_download() as download:
        report.get_by_role("button", name="Save review").click()
    saved = tmp_path / download.value.suggested_filename
    download.value.save_as(saved)
    first, _, third, *_ = json.loads(saved.read_text())["features"]
    assert (saved.name, first["geometry"]["coordinates"]) == ("ships-review.geojson", [3.018, -0.009])
    assert [first["properties"][key] for key in ("review", "note", "name")] == ["accepted", "a tanker", NAME]
    assert third["properties"]["review"] is None

    samples = datasets.load(saved, ("train",)).samples
    assert [(len(each.xyxy), each.rejected.tolist()) for each in samples] == [(1, [[198, 97, 210, 103]]), (2, [])]

    elsewhere = new_page(viewport={"width": 390, "height": 760}, is_mobile=True, color_scheme="dark")
    elsewhere.goto(address)
    elsewhere.set_input_files("#open", saved)
    elsewhere.get_by_text("3 accepted, 1 rejected, 1 unreviewed").wait_for()
    elsewhere.on("dialog", lambda dialog: dialog.accept())
    elsewhere.get_by_label("More").select_option("rejected")
    assert elsewhere.inner_text("#progress") == "3 accepted, 2 rejected, 0 unreviewed"
    assert elsewhere.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [390, 760]


def test_5000_ships_and_200_files_open_within_3_seconds_and_every_mark_leads_on(scene, page, tmp_path):
    middles = np.random.default_rng(0).uniform((10, 10), (390, 250), (5000, 2))
    middles[-1] = (200, 280)
    more = dict.fromkeys((f"{number}.tif" for number in range(199)), ships_in(scene, [(50, 50)]))
    address = write(tmp_path / "many.html", {"a.tif": ships_in(scene, middles)} | more)
    clock = page.context.new_cdp_session(page)
    clock.send("Performance.enable", {"timeDomain": "threadTicks"})  # which other work on the machine does not move
    page.goto(address)
    page.evaluate("viewer.drawNow()")
    metrics = {each["name"]: each["value"] for each in clock.send("Performance.getMetrics")["metrics"]}
    assert 0 < metrics["TaskDuration"] < 3
    assert page.evaluate("document.body.scrollHeight") == page.viewport_size["height"]
    page.mouse.click(*on_screen(page, 5000))
    assert (chosen(page), page.inner_text("[aria-selected=true] [data-key=label]")) == ("Ship 5000", "5000")
    assert page.locator("#detail svg image").count() == 1


def test_a_survey_has_its_mosaic_tracks_and_pictures_and_prints_for_a_client(lssdet, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lssdet_edge.cli.segment.Job", lambda _, settings, options: Job(Bright, {}, options))
    for name in ("backend", "precision"):
        monkeypatch.setattr(Bright, name, "plain", raising=False)
    monkeypatch.setattr("lssdet_edge.sonar.shadows.height_of", lambda *_: 1.5)
    monkeypatch.setattr("lssdet_edge.sonar.report.TILE", 512)  # so that the mosaic is in several
    line = Line()
    line.write(Path("a.xtf"))
    line.write(Path("again.xtf"))
    line.set(SensorXcoordinate=0, SensorYcoordinate=0, ShipXcoordinate=0, ShipYcoordinate=0)
    line.write(Path("no-fix.xtf"))
    Path("cut.xtf").write_bytes(b"{")
    assert lssdet("segment", ".", "--report", "survey.html")[0] == 1
    page.goto(Path("survey.html").absolute().as_uri())
    assert (page.inner_text("#totals"), page.inner_text("#failures")) == ("2 contacts in 3 files", "1 file failed")
    assert facts(page.locator("#summary"))["Model"].endswith("for wrecks")
    assert page.locator(".views option").all_text_contents() == ["a.xtf and 1 more", "no-fix.xtf"]
    assert page.locator(".legend li").all_text_contents() == ["Contact", "Track"]

    (mark,), (track, _) = page.evaluate("[viewer.marks, viewer.paths]")
    assert mark["y"] - track["points"][0][1] == pytest.approx(line.across, abs=1)  # to the south of a line to the east
    page.mouse.click(*on_screen(page, 1))
    page.keyboard.press("z")
    assert level_at(page, mark["x"], mark["y"]) > 1.5 * level_at(page, mark["x"], mark["y"] - 3) > 0
    shown = facts(page.locator("#detail"))
    assert (shown["Height"], shown["Sightings"]) == ("1.5 m", "2, within 0.0 m")
    assert page.locator("#detail svg text").all_text_contents()[:2] == ["ground range", "as recorded"]

    for key in "ar":
        page.keyboard.press(key)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert not page.locator("#list").is_visible()
    assert facts(page.locator("#paper > dl"))["Printed"] == "1 contact; left out: 1 rejected"
    assert "Failed" in page.inner_text("#paper .outcomes")
    assert page.locator("#paper .map canvas").is_visible()
    assert facts(page.locator("#paper .card")) == shown | {"Review": "accepted"}
    assert page.locator("#paper .card image").count() == 2
    assert page.problems == []
