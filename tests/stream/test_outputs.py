"""The plotter, the live view and `lssdet doctor`."""

import json
import shutil
import socket
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import pynmea2
import pytest

from lssdet_edge import LssDetError
from lssdet_edge.backends import OpenVino
from lssdet_edge.bundle import SHIPPED
from lssdet_edge.cli import status
from lssdet_edge.stream import plotter
from lssdet_edge.stream.health import Health, status_line
from tests.stream.conftest import logged


def position(target):
    degrees = [pynmea2.dm_to_sd(text) for text in (target.lon, target.lat)]
    return np.multiply(degrees, [1 if side in "NE" else -1 for side in (target.lon_dir, target.lat_dir)])


@pytest.fixture
def ears():
    """A plotter's socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        link.bind(("127.0.0.1", 0))
        link.settimeout(5)
        yield link


def url_of(link):
    return "udp://{}:{}".format(*link.getsockname())


def heard(link):
    return pynmea2.parse(link.recv(200).decode(), check=True)


WRECK = {"geometry": {"coordinates": [3, 54]}, "properties": {"class": "wreck"}}


def test_a_plotter_gets_each_contact_and_then_reminders(lssdet, line, expected, ears, monkeypatch):
    lssdet("stream", line, "--once", "--log", "log", "--nmea", url_of(ears))
    monkeypatch.setattr(plotter, "REFRESH", 0)
    with closing(plotter.Plotter(url_of(ears), None)) as again:
        again.add(logged(), len(expected), send=False)
        again.refresh()
    targets = [heard(ears) for _ in range(2 * len(expected))]
    assert [int(target.target_number) for target in targets] == [*range(1001, 1001 + len(expected))] * 2
    places = [each["geometry"]["coordinates"] for each in logged()]
    np.testing.assert_allclose([position(target) for target in targets], places * 2, atol=1e-6, rtol=0)


def test_the_target_numbers_can_be_chosen(lssdet, line, ears):
    lssdet("stream", line, "--once", "--nmea", url_of(ears), "--nmea-numbers", "50-99")
    assert [int(heard(ears).target_number) for _ in range(2)] == [51, 52]


def test_no_contact_takes_the_number_of_a_radar_target_or_of_another_contact(ears):
    numbers = []
    with closing(plotter.Plotter(url_of(ears), None)) as chart:
        for line in [*range(1, 250), 98_999, 99_000]:
            chart.add([WRECK], line)
            numbers.append(int(heard(ears).target_number))
    assert len(set(numbers)) == len(numbers)
    assert (min(numbers), max(numbers)) == (1000, 99_999)


def test_a_number_is_given_up_before_it_is_used_again(ears):
    with closing(plotter.Plotter(url_of(ears), None, range(8, 10))) as chart:
        chart.add([WRECK] * 3, 3)
    told = [(each.data[0], each.target_name, each.target_status) for each in map(heard, [ears] * 4)]
    assert told == [("09", "WRECK-1", "T"), ("08", "WRECK-2", "T"), ("09", "WRECK-1", "L"), ("09", "WRECK-3", "T")]


@pytest.mark.parametrize(
    ("nav", "nmea", "clashes"),
    [
        ("127.0.0.1:10110", "127.0.0.1:10110", True),
        ("0.0.0.0:10110", "localhost:10110", True),
        ("0.0.0.0:10110", "127.0.0.1:10111", False),
        ("0.0.0.0:10110", "127.255.255.255:10110", False),
        ("127.255.255.255:10110", "127.0.0.1:10110", False),
    ],
)
def test_navigation_may_not_take_the_plotters_datagrams(nav, nmea, clashes):
    with pytest.raises(LssDetError, match="one port of this computer") if clashes else nullcontext():
        plotter.check_apart(f"udp://{nav}", f"udp://{nmea}")


@pytest.mark.parametrize("seed", range(20))
def test_any_position_and_name_make_a_legal_sentence(seed):
    rng = np.random.default_rng(seed)
    place = (rng.integers(-179, 179, 2) // (1, 2) + rng.choice([0, 1 - 1e-9, rng.random()], 2)).tolist()
    contact = {"geometry": {"coordinates": place}, "properties": {"class": "é,*$!\r\n^" + "wreck" * 20}}
    text = plotter.tll(plotter.PlottedContact(contact, 1_234_567, 99_999)).decode("ascii")
    target = pynmea2.parse(text, check=True)
    assert (len(text) <= 82, len(target.data), target.target_name) == (True, 9, "WRECKWRE-1234567")
    assert float(target.lat[2:]) < 60 and float(target.lon[3:]) < 60
    np.testing.assert_allclose(position(target), place, atol=1e-6, rtol=0)


def test_the_view_answers_only_to_this_computers_names(viewed):
    stream = viewed(".")
    for host, path, code in [
        ("localhost", "health", 200),
        ("other.example", "state", 403),
        ("127.0.0.1", "../log", 404),
    ]:
        assert stream.request(path, Host=f"{host}:{stream.port}")[0] == code


def test_an_alarm_stays_in_sight_on_a_narrow_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(status, "ON_TERMINAL", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    health = Health()
    health.alarms.sound("no port pings", "")
    status.StatusLine(keep_start=True).show(status_line(health.report()), is_alarm=True)
    assert f"{status.WHITE_ON_RED}ALARM: NO PORT PINGS; starting: 0 conta{status.PLAIN}" in capsys.readouterr().err


def test_doctor_lists_each_back_end_and_its_golden_result(lssdet):
    code, out, _ = lssdet("doctor", "sonar-small")
    assert (code, out.count("passes") >= 4, "All is well" in out) == (0, True, True)
    assert all(name in out for name in ("openvino int8", "onnxruntime fp32", "cuda", "tensorrt", "numpy"))


def test_doctor_names_a_wrong_back_end_and_bad_bundles(lssdet, monkeypatch):
    run = OpenVino.__call__
    monkeypatch.setattr(OpenVino, "__call__", lambda self, tile: tuple(each / 2 for each in run(self, tile)))
    for name in ("cut", "newer"):
        shutil.copytree(SHIPPED / "sonar-small", name)
    Path("cut/weights.safetensors").write_text("x")
    Path("newer/manifest.json").write_text('{"format": 99}')
    code, out, _ = lssdet("doctor", "sonar-small", "cut", "newer", "--json")
    models = json.loads(out)["models"]
    assert code == 1
    assert models["sonar-small"]["golden"]["openvino fp32"].startswith("fails the golden tile")
    assert models["sonar-small"]["golden"]["onnxruntime fp32"] == "passes"
    assert "cut/weights.safetensors: damaged" in models["cut"]["refused"]
    assert "newer: bundle format 99 needs a newer" in models["newer"]["refused"]
