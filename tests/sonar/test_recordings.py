"""The formats other than XTF."""

import functools
import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from lssdet_edge import LssDetError, geodesy
from lssdet_edge.files import stamp
from lssdet_edge.projections import WGS84, reproject
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.checks import with_checked_echoes
from lssdet_edge.sonar.findings import Doubt
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.formats import read_pings
from lssdet_edge.sonar.soundings import first_returns, sounded
from tests.sonar import recorders
from tests.sonar.lines import PINGS, Bright, Line

SIDES = ("port", "starboard")
MAKERS = [recorders.humminbird, recorders.lowrance, recorders.jsf, recorders.svlog]
VARIANTS = {
    "Helix": functools.partial(recorders.humminbird, dat_size=96),
    "sl2": functools.partial(recorders.lowrance, version=2),
    "analytic": functools.partial(recorders.jsf, analytic=True),
    "NMEA, own clocks": functools.partial(recorders.svlog, nmea=True, facings=(0, 0), channels=(0, 1), booted=(9, 70)),
}


def read(path, **request):
    counts = PingCounts()
    return list(read_pings(path, counts, Request(**request))), counts


@pytest.fixture(scope="module")
def xtf(tmp_path_factory):
    return Line().write(tmp_path_factory.mktemp("xtf") / "line.xtf")


@pytest.fixture(scope="module")
def pings(xtf):
    return read(xtf)[0]


@pytest.fixture(scope="module")
def truth(xtf):
    return Bright()(xtf)[0]


def metres_off(contact, truth):
    return geodesy.offset(np.array(truth.lonlat), np.array(contact.lonlat))


def echo_file(path):
    return path.with_suffix("") / "B002.SON" if path.suffix == ".DAT" else path


@pytest.mark.parametrize("write", [*MAKERS, *VARIANTS.values()], ids=[*(each.__name__ for each in MAKERS), *VARIANTS])
def test_every_format_gives_the_contact_that_xtf_does(write, pings, truth, tmp_path):
    found = Bright()(write(pings, tmp_path))
    (contact,) = found
    assert (found.pings.used, found.pings.skipped, found.pings.corrected, contact.side) == (PINGS, 0, {}, "starboard")
    assert metres_off(contact, truth) == pytest.approx((0, 0), abs=0.7)  # two of them round fixes to a metre
    assert (contact.range_m, contact.length_m) == pytest.approx((truth.range_m, truth.length_m), abs=0.3)
    assert abs((contact.time - truth.time).total_seconds()) < 0.2


def test_a_log_with_no_date_keeps_its_pace(pings, truth, tmp_path):
    (contact,) = Bright()(recorders.lowrance(pings, tmp_path, has_date=False))
    assert (contact.time, contact.length_m) == (None, pytest.approx(truth.length_m, abs=0.3))


def test_jsf_has_frequencies_a_layback_and_fixes_in_metres(pings, truth, tmp_path):
    def in_decimetres(ping):
        return *10 * reproject(np.array([[ping.lon, ping.lat]]), WGS84, zone)[0], 3

    zone = f"EPSG:{32631 + int(pings[0].lon // 6)}"
    path = recorders.jsf(pings, tmp_path, fix=in_decimetres, layback=30)
    with pytest.raises(LssDetError, match="give it with --crs"):
        read(path)
    assert metres_off(Bright()(path, crs=zone)[0], truth) == pytest.approx((-30, 0), abs=0.3)
    (first, *_), counts = read(path, crs=zone, frequency=850, layback=5)
    assert (counts.frequency, first.far, first.layback) == (900, pytest.approx(20, abs=0.01), 5)


@pytest.mark.parametrize("facing", [90, 0])
def test_one_transducer_is_placed_only_if_its_side_is_known(facing, pings, tmp_path):
    one_side = [replace(ping, port=None) for ping in pings]
    found = Bright()(recorders.svlog(one_side, tmp_path, facings=(0, facing), channels=(0, 0)))
    assert (found[0].lonlat is None, Doubt.SIDE.value in found.pings.unplaced) == (not facing, not facing)


@pytest.mark.parametrize("write", MAKERS)
def test_damage_costs_only_the_pings_that_it_touches(write, pings, tmp_path):
    path = write(pings[:40], tmp_path)
    data = echo_file(path).read_bytes()
    middle = len(data) * 3 // 4
    echo_file(path).write_bytes(data[:middle] + np.random.default_rng(0).bytes(333) + data[middle + 4000 : -100])
    survivors, counts = read(path)
    assert 34 <= sum(len(ping.echoes) == 2 for ping in survivors) < 40
    assert counts.skipped == 2


@pytest.mark.parametrize("write", MAKERS)
def test_any_bytes_give_pings_or_an_error_of_ours(write, pings, tmp_path):
    short = [
        replace(ping, **{side: replace(ping.port, samples=ping.port.samples[::40], far=1.0) for side in SIDES})
        for ping in pings[:6]
    ]
    path = write(short, tmp_path)
    clean = np.frombuffer(echo_file(path).read_bytes(), np.uint8)
    rng = np.random.default_rng(0)
    opened = 0
    for trial in range(120):
        data = clean[: rng.integers(len(clean)) if trial % 3 == 0 else None].copy()
        hits = rng.random(len(data)) < rng.choice([0.001, 0.02, 0.1])
        data[hits] = rng.choice([0, 0x7F, 0x80, 0xFF, rng.integers(256)], hits.sum())
        echo_file(path).write_bytes(data.tobytes())
        survivors = []
        with suppress(LssDetError):
            survivors = read(path)[0]
        opened += bool(
            list(map(with_checked_echoes, survivors))
        )  # which must not raise, or one ping would end the line
        if trial % 10 == 0:
            with suppress(LssDetError):
                Bright()(path)
    assert opened > 20


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.DAT", "needs its folder a beside it"),
        ("B002.SON", "name the .DAT file"),
        ("a.sl2", "not a Lowrance"),
        ("a.jsf", "not a JSF file"),
        ("a.svlog", "not a SonarView log"),
    ],
)
def test_a_wrong_file_is_named_as_such(name, message, tmp_path):
    (tmp_path / name).write_text("some text that is long enough")
    with pytest.raises(LssDetError, match=f"{name}: .*{message}"):
        Bright()(tmp_path / name)


@pytest.mark.parametrize("command", [["segment"], ["stream", "--once", "--settle", "0"]], ids=["segment", "stream"])
def test_a_folder_of_all_formats(lssdet, command, pings, tmp_path, caplog):
    for write in MAKERS:
        write(pings[:20], tmp_path)
    (tmp_path / "settings.dat").write_text("of another program")
    health = tmp_path / "health.json"
    more = [] if command == ["segment"] else ["--health", health]
    status, _, err = lssdet(*command, tmp_path, "--model", "sonar-wreck", *more)
    assert (status, "skipped " in caplog.text) == (0, False)
    if command == ["segment"]:
        assert err.count("in 20 pings") == 4
    else:
        assert json.loads(health.read_text())["pings"] == 80


def test_a_humminbird_recording_changes_with_its_beams(pings, tmp_path):
    path = recorders.humminbird(pings[:5], tmp_path)
    before = stamp(path)
    echo_file(path).write_bytes(b"")
    assert stamp(path) != before


def test_jsf_is_read_as_pyjsf_reads_it(pings, tmp_path):
    jsf_io = pytest.importorskip("pyjsf.jsf_io")
    path = recorders.jsf(pings[:5], tmp_path)
    theirs = [each for each in jsf_io.jsf_read(path, ["lf_sss"]) if each[0].channel_number == 1]
    for ping, (_, trace, samples) in zip(read(path)[0], theirs, strict=True):
        assert ping.starboard.samples == pytest.approx(samples)
        assert (ping.number, ping.lat * 6e5, ping.heading * 100, ping.altitude * 1000) == pytest.approx(
            (trace.ping_number, trace.latitude, trace.compass_heading, trace.altitude)
        )
        assert ping.far == pytest.approx(trace.number_samples * trace.sampling_interval * trace.sound_speed / 2e9)


@pytest.mark.parametrize("real", [False, True], ids=["generated sl2", "real sl3"])
def test_lowrance_is_read_as_sllib_reads_it(real, pings, tmp_path, request):
    sllib = pytest.importorskip("sllib")
    if real:
        path = request.getfixturevalue("data") / "lowrance" / "calibration.sl3"
    else:
        path = recorders.lowrance(pings[:5], tmp_path, version=2)
    with path.open("rb") as file:
        theirs = [frame for frame in sllib.Reader(file) if frame.channel == 5]
    for ping, frame in zip(read(path)[0], theirs, strict=True):
        assert (ping.number, ping.lon, ping.lat) == pytest.approx(
            (frame.frame_index, frame.longitude, frame.latitude), abs=1e-7
        )
        assert (ping.far / 0.3048, np.radians(ping.heading)) == pytest.approx((abs(frame.lower_limit), frame.course))
        assert 2 * len(ping.port.samples) == frame.packetsize


def test_the_real_humminbird_recording(data):
    found, counts = read(data / "humminbird" / "test.DAT")
    assert (len(found), counts.skipped, counts.frequency, counts.corrected) == (3453, 0, 455, {})
    assert (found[0].lon, found[0].lat) == pytest.approx((-111.514, 36.879), abs=0.001)  # the Colorado in Glen Canyon
    some = PingBlock.of(found[::20])
    ratios = first_returns(sounded(some)) / some.facts["altitude"]
    assert np.nanmedian(ratios) == pytest.approx(1, abs=0.1)
