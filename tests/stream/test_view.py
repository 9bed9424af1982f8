"""The live page in a real browser, as an operator uses it."""

import json
import math
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lssdet_edge import geodesy
from lssdet_edge.sonar import navigation
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from lssdet_edge.stream import live, omniscan, recorded
from lssdet_edge.stream.health import status_line
from tests.samples import write_scene
from tests.stream.conftest import logged, until
from tests.stream.simulator import free_port, sentences

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

SENTINEL_1 = "S1A_IW_GRDH_1SDV_20240301T055012_20240301T055037_052777_0662F1_7C3A.png"
RECORD_TEXT = """
    window.written = new Set();
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        written.add(String(text));
        fillText.call(this, text, ...rest);
    };
"""
# The rows of a viewer's canvas, under the range scale, that are mostly picture on its left and on its right.
LIT_ROWS = """selector => {
    const canvas = document.querySelector(`${selector} canvas`);
    const half = Math.floor(canvas.width / 2);
    return [0, half].map(left => {
        const { data, height } = canvas.getContext("2d").getImageData(left, 40, half, canvas.height - 40);
        const greens = row => data.subarray(4 * half * row, 4 * half * (row + 1)).filter((_, at) => at % 4 == 1);
        const isLit = row => greens(row).filter(green => green > 30).length > half / 3;
        return [...Array(height).keys()].filter(isLit).length;
    });
}"""


@pytest.fixture
def page(page):
    page.add_init_script(RECORD_TEXT)
    yield page
    assert [each for each in page.problems if "net::ERR_" not in str(each)] == []  # which a stopped stream gives


@pytest.fixture
def quick_alarms(monkeypatch):
    monkeypatch.setattr(omniscan, "SILENCE", 0.7)
    for module in (navigation, live):
        monkeypatch.setattr(module, "FRESH", 0.7)


def lit_rows(page, viewer="#waterfall"):
    return page.evaluate(LIT_ROWS, viewer)


def has_written(page, pattern):
    return any(re.fullmatch(pattern, text) for text in page.evaluate("[...written]"))


def row_of(page, number):
    return page.locator("#contacts .rows [role=row]").filter(
        has=page.locator("[data-key=line]", has_text=re.compile(f"^{number}$"))
    )


def fact(page, name):
    return page.locator(f"#detail dt:text-is('{name}') + dd")


def picture_loads(page):
    page.locator("#close-up").wait_for()
    until(lambda: min(lit_rows(page, "#close-up")) > 50)


def test_pings_scroll_from_the_first_with_sides_a_scale_and_times(viewed, sonar, pings, page):
    stream = viewed(*sonar.options)
    page.goto(stream.url)
    sonar.accept()
    heights = [0]
    for first, last in [(0, 5), (5, 10), (10, 15), (15, 40)]:
        sonar.play(pings[first:last])
        until(lambda: min(lit_rows(page)) > heights[-1] + 3)
        heights.append(min(lit_rows(page)))
    assert stream.health()["latency_ms"]["p50"] is None  # the detector has not begun
    sonar.play(pings[40:150])
    for text in ("◀ Port", "Starboard ▶", "range in metres.*", "10", r"\d\d:\d\d:\d\d", "Start of omniscan.*"):
        until(lambda text=text: has_written(page, text))


def test_a_replay_shows_its_pings_as_they_are_played(viewed, line, page):
    stream = viewed(line, "--replay")
    page.goto(stream.url)
    until(lambda: min(lit_rows(page)) > 3)
    assert stream.health()["pings"] < 200
    expect(page.locator("#showing")).to_have_text("line.xtf")


def test_the_wreck_is_marked_and_its_true_delay_is_told(viewed, sonar, data, page, monkeypatch):
    """The line ends some 6 s after the wreck, which must be out by then. The pings are sent faster than they came."""
    monkeypatch.setattr(live, "GAP_SECONDS", 600)  # or the silence at the end would force it out
    pings = list(read_xtf(data / "xtf" / "scotsman-iver2.xtf", PingCounts()))
    stream = viewed(*sonar.options, "--model", "sonar-wreck")
    page.goto(stream.url)
    sonar.accept()
    sonar.play(pings, rate=150)
    until(lambda: has_written(page, "1"))
    (wreck,) = logged()
    assert geodesy.distance(np.array(wreck["geometry"]["coordinates"]), np.array([-68.82807, 48.44573])) < 5
    (shown,) = stream.get("contacts")
    across, rows = np.transpose(shown["mark"]["ring"])
    assert across.min() > 0 and rows.min() < 220 < 360 < rows.max() < 420  # where the hull lies among the pings
    delay = stream.health()["delay_s"]["last"]
    assert 0.5 < delay < pings[-1].time - pings[int(rows.max())].time + 5
    expect(page.locator("#figures")).to_contain_text(f"delay {delay:.1f} s")
    expect(page.locator("header")).not_to_contain_text("latency")


def assert_alarms(page, stream, names, keep_going=lambda: None):
    """The page, the health report and the status line must all have them."""

    def agree():
        keep_going()
        report = stream.health()
        start = f"ALARM: {', '.join(names).upper()};" if names else "running"
        in_report = [alarm["name"] for alarm in report["alarms"]]
        on_page = page.locator("#alarms strong").all_text_contents()
        return in_report == on_page == names and status_line(report).startswith(start)

    until(agree)


@pytest.mark.usefixtures("quick_alarms")
def test_a_silent_gps_or_transducer_raises_an_alarm_that_names_it(viewed, sonar, pings, page):
    stream = viewed(*sonar.options)
    page.goto(stream.url)
    sonar.keep_accepting()
    for missing, names in [
        ({}, []),
        ({"lon": math.nan}, ["no position"]),
        ({"port": None}, ["no port pings"]),
        ({"port": None, "starboard": None}, ["no port pings", "no starboard pings"]),
        ({}, []),
    ]:
        with sonar.playing(replace(ping, **missing) for ping in pings * 9):
            assert_alarms(page, stream, names)
            assert page.title().startswith("ALARM") == bool(names)
            if names == ["no port pings"]:
                expect(page.locator("#alarms")).to_contain_text(f"port transducer at {sonar.addresses[0]}")


def test_a_wrong_address_and_no_navigation_raise_alarms(viewed, page, capfd):
    address = f"127.0.0.1:{free_port()}"
    stream = viewed(f"omniscan://{address}", "--side", "starboard", "--health", "health")
    page.goto(stream.url)
    assert_alarms(page, stream, ["no position", "no starboard pings"])
    expect(page.locator("#alarms")).to_contain_text(f"starboard transducer at {address}: Connection refused")
    expect(page.locator("#alarms")).to_contain_text("without --nav")
    stream.stop()
    assert "ALARM: NO POSITION, NO STARBOARD PINGS; stopped" in capfd.readouterr().err
    assert len(json.loads(Path("health").read_text())["alarms"]) == 2
    expect(page.locator("#alarms")).to_contain_text("does not answer")


def test_a_contact_can_be_picked_and_gone_back_to_after_a_pause_and_a_restart(viewed, sonar, pings, page):
    stream = viewed(*sonar.options)
    page.goto(stream.url)
    sonar.accept()
    sonar.play(pings[:700])
    sonar.play([replace(ping, time=ping.time + 60) for ping in pings[700:710]])  # after a minute's pause
    until(lambda: page.evaluate("waterfall.layout?.end") == 704 + 10)  # the line after the pause starts a new block
    row_of(page, 1).click()
    picture_loads(page)
    until(lambda: has_written(page, "1") and min(lit_rows(page)) > 200)

    contact = np.array(logged()[0]["geometry"]["coordinates"])
    lon, lat = geodesy.moved(contact, np.array([-300.0, -400.0])).tolist()
    moments = iter(range(10**6))

    def is_the_way_back():
        sonar.tell(sentences(replace(pings[0], lon=lon, lat=lat, heading=90.0, time=next(moments))))
        way = "(499|500|501) m at 037° true, 53° to port of the bow"
        return any(re.fullmatch(way, text) for text in fact(page, "From here").all_text_contents())

    until(is_the_way_back)
    stream.stop()

    page.evaluate("window.isOfTheFirstRun = true")
    viewed(*sonar.options, port=stream.port)
    page.wait_for_function("() => !window.isOfTheFirstRun")
    expect(page.locator("#figures")).to_contain_text(f"{len(logged())} contacts")
    expect(page.locator("#contacts .count")).to_have_text(f"{len(logged())} of {len(logged())}")
    until(lambda: min(lit_rows(page)) > 200)
    row_of(page, 1).click()
    picture_loads(page)
    expect(fact(page, "From last fix")).to_contain_text("true")
    until(lambda: has_written(page, "1"))


@pytest.mark.parametrize(("size", "scheme"), [((1280, 720), "light"), ((390, 800), "dark")], ids=["desk", "phone"])
def test_each_scene_is_shown_by_name_and_a_bad_file_with_its_cause(viewed, page, size, scheme):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.emulate_media(color_scheme=scheme)
    names = ["<b onclick=alert(1)>.png", "b.png", SENTINEL_1]
    Path("in").mkdir()
    stream = viewed("in", "--settle", "0.1")
    page.goto(stream.url)
    for seed, name in enumerate(names):
        write_scene(Path(name), seed)
        Path(name).rename(Path("in", name))
        expect(page.locator("#showing")).to_have_text(name)
    Path("in/cut.png").write_bytes(Path("in/b.png").read_bytes()[:5000])
    expect(page.locator("#files-tab")).to_have_text("4 files, 1 failed")
    assert_alarms(page, stream, ["bad file"])
    assert page.evaluate("scene.scale * 450") > min(size[0] / 2, 300)
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]
    ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (ground == "rgb(255, 255, 255)") == (scheme == "light")

    for name in names:
        Path("in", name).unlink()
    page.locator("#files-tab").press("Enter")
    files = page.get_by_role("grid", name="Files")
    files.press("ArrowDown")
    expect(fact(page, "Failed")).to_have_text(stream.health()["alarms"][0]["detail"].removeprefix("cut.png: "))
    for name in reversed(names):
        files.press("ArrowDown")
        expect(page.locator("#showing")).to_have_text(name)
        until(lambda: min(lit_rows(page, "#scene")) > 50)
        ships = [number for number, each in enumerate(logged(), 1) if each["properties"]["image"] == name]
        assert page.evaluate("scene.marks.map(mark => mark.id)") == ships != []
    page.keyboard.press("Escape")
    expect(page.locator("#showing")).to_have_text(SENTINEL_1)
    page.locator("#contacts-tab").press("Enter")
    page.get_by_role("grid", name="Contacts").press("End")
    expect(page.locator("#showing")).to_have_text(names[0])
    picture_loads(page)


def test_the_scenes_of_a_backlog_are_drawn_when_they_are_picked_and_then_kept(viewed, page, monkeypatch):
    monkeypatch.setattr(recorded, "PICTURED", 1)
    for seed, name in enumerate("abcd"):
        write_scene(Path(f"in/{name}.png"), seed)
    stream = viewed("in", "--settle", "0")
    page.goto(stream.url)
    expect(page.locator("#showing")).to_have_text("d.png")
    assert [stream.request(f"scene-picture/{serial}")[0] for serial in (1, 2, 3, 4)] == [404, 404, 404, 200]
    page.get_by_role("grid", name="Contacts").press("End")
    expect(page.locator("#showing")).to_have_text("a.png")
    picture_loads(page)
    until(lambda: min(lit_rows(page, "#scene")) > 50)

    for name in "ab":
        Path(f"in/{name}.png").unlink()
    assert "problem" not in stream.get("drawn/1")
    page.locator("#files-tab").click()
    page.locator("#files").get_by_text("b.png").click()
    expect(page.locator("#showing")).to_contain_text("b.png has no picture: the file has changed or gone")
    write_scene(Path("in/c.png"), 9)
    assert "has changed" in stream.get("drawn/3")["problem"]


def write_log(path, count, latitude):
    """As release 0.3 wrote it, with no view."""
    with Path(path).open("w") as file:
        for number in range(count):
            facts = {"image": "a.tif", "class": "ship", "score": 0.8, "box": [number, 0, number + 1, 1], "time": None}
            point = {"type": "Point", "coordinates": [number / 1000, latitude]}
            contact = {"format": 1, "id": f"{number:020}", "type": "Feature", "geometry": point, "properties": facts}
            print(json.dumps(contact), file=file)


def test_every_contact_is_reachable_and_another_log_shows_its_own(viewed, page):
    Path("in").mkdir()
    port = None
    for name, latitude in [("log", 54), ("other", 55), ("log", 56)]:  # the last takes the first's name
        write_log(name, 2500, latitude + 0.5)
        if latitude == 56:
            shutil.copy("other.view", "log.view")
        stream = viewed("in", "--log", name, port=port)
        if not port:
            page.goto(stream.url)
        port = stream.port
        expect(fact(page, "Position")).to_have_text(f"{latitude}.500000, 2.499000")
        page.get_by_role("grid", name="Contacts").press("End")
        expect(fact(page, "Position")).to_have_text(f"{latitude}.500000, 0.000000")
        stream.stop()


def test_the_history_of_a_newer_release_is_refused_and_left_alone(lssdet):
    write_log("log", 1, 54)
    with closing(sqlite3.connect("log.view")) as database:
        database.execute("PRAGMA user_version = 2")
    status, _, err = lssdet("stream", ".", "--once", "--log", "log", "--view", "0")
    assert (status, "log.view: has a format that needs a newer" in err, Path("log.view").exists()) == (1, True, True)
