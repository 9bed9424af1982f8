"""A line with one fault gives the clean line's contact, or no position and the cause."""

import copy
import functools
import math
from dataclasses import replace

import numpy as np
import pytest

from lssdet_edge import Echo, LssDetError, Ping, Segmenter, geodesy
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.altitudes import probed
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.findings import Correction, Doubt
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from lssdet_edge.sonar.track import Track
from tests.sonar import faults
from tests.sonar.faults import FOOT, PORT, SENSOR, SHIP, STARBOARD
from tests.sonar.lines import Bright, Line


def fault(function, *arguments, **options):
    return lambda line: function(line, *arguments, **options)


def in_turn(*edits):
    def edit(line):
        for each in edits:
            each(line)

    return edit


NO_ALTIMETER = fault(Line.set, SensorPrimaryAltitude=0)
FEET = fault(faults.scale, "SensorPrimaryAltitude", 1 / FOOT)

# Those of the first group are tried on a real line too.
COMMON = {
    "ship's fix and cable out": (faults.tow, Correction.CABLE_OUT),
    "frozen over the target": (fault(faults.freeze, slice(170, 280)), Correction.FROZEN_FIX),
    "frozen throughout": (faults.freeze, Doubt.FROZEN_FIX),
    "heading reversed": (fault(faults.turn_compass, 180), Correction.HEADING_REVERSED),
    "altitude in feet": (FEET, Correction.ALTITUDE_IN_FEET),
    "four decimals": (fault(faults.round_fixes, 1e-4), Correction.ROUNDED_FIXES),
    "starboard reversed": (fault(faults.reverse_samples, STARBOARD), Correction.STARBOARD_REVERSED),
    "four channels declared": (faults.declare_four_channels, Correction.MISSING_CHANNELS),
    "navigation packets": (fault(faults.navigation_packets, 42, 84), Correction.NAVIGATION_PACKETS),
}
FAULTS = COMMON | {
    "ship's fix in both fields": (fault(faults.tow, SHIP + SENSOR), Correction.CABLE_OUT),
    "ship's fix as the sensor's": (fault(faults.tow, SENSOR), Doubt.WHOSE_FIX),
    "no depth": (in_turn(faults.tow, fault(Line.set, SensorDepth=0)), Doubt.CABLE_WITHOUT_DEPTH),
    "deeper than the cable": (in_turn(faults.tow, fault(Line.set, SensorDepth=30 / FOOT)), Doubt.CABLE_TOO_SHORT),
    "depth in feet": (faults.depth_in_feet, Correction.DEPTH_IN_FEET),
    "towed, in feet": (in_turn(FEET, faults.tow), Doubt.CABLE_UNIT),
    "frozen with no log": (fault(faults.freeze, slice(170, 280), logs_speed=False), Correction.FROZEN_FIX),
    "frozen to the end": (fault(faults.freeze, slice(20, None), logs_speed=False), Doubt.FROZEN_FIX),
    "frozen from the start": (fault(faults.freeze, slice(0, 220)), Correction.FROZEN_FIX),
    "heading reversed midway": (fault(faults.turn_compass, 180, slice(120, None)), Correction.HEADING_REVERSED),
    "heading abeam": (fault(faults.turn_compass, 90), Doubt.HEADING),
    "heading in radians": (faults.compass_in_radians, Correction.HEADING_IN_RADIANS),
    "fathoms": (fault(faults.scale, "SensorPrimaryAltitude", 1 / 6 / FOOT), Correction.ALTITUDE_IN_FATHOMS),
    "decimetres": (fault(faults.scale, "SensorPrimaryAltitude", 10), Correction.ALTITUDE_IN_DECIMETRES),
    "water depth as altitude": (fault(Line.set, SensorPrimaryAltitude=18), Correction.ALTITUDE_WRONG),
    "hundredths of a minute": (fault(faults.round_fixes, 0.01 / 60), Correction.ROUNDED_FIXES),
    "whole seconds of arc": (fault(faults.round_fixes, 1 / 3600), Doubt.COARSE_FIXES),
    "both sides reversed, with no altimeter": (
        in_turn(NO_ALTIMETER, fault(faults.reverse_samples, PORT, STARBOARD)),
        Correction.STARBOARD_REVERSED,
    ),
    "four channels, padded": (fault(faults.declare_four_channels, False, 100), Correction.MISSING_CHANNELS),
    "packets on GPS time": (fault(faults.navigation_packets, 107, 3, clock_error=18), Correction.NAVIGATION_PACKETS),
    "packets first": (fault(faults.navigation_packets, 107, 107, at_start=True), Correction.NAVIGATION_PACKETS),
}


@functools.cache
def generated():
    return Line(heading=60)


def written(line, edit, path):
    line = copy.copy(line)
    line.infos = list(line.infos)
    line.pings = [(dict(header), list(channels)) for header, channels in line.pings]
    return line.write(path, edit(line))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    (contact,) = Bright()(generated().write(tmp_path_factory.mktemp("clean") / "line.xtf")).contacts
    return contact


def metres_apart(contact, clean):
    return geodesy.distance(np.array(contact.lonlat), np.array(clean.lonlat))


def check(found, clean, finding, within):
    (contact,) = found.contacts
    assert (contact.side, contact.length_m) == (clean.side, pytest.approx(clean.length_m, rel=0.1))
    if isinstance(finding, Doubt):
        assert contact.lonlat is None
        assert finding.value in found.pings.unplaced
    else:
        assert metres_apart(contact, clean) < within
        assert finding.value in found.pings.corrected
    assert found.pings.skipped == 0


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_a_generated_line(clean, tmp_path, name):
    edit, finding = FAULTS[name]
    found = Bright()(written(generated(), edit, tmp_path / "line.xtf"))
    check(found, clean, finding, within=5 if finding is Correction.ROUNDED_FIXES else 0.5)


def test_faults_in_a_real_line(data, tmp_path):
    segmenter = Segmenter("sonar-wreck", threads=1)
    source = data / "xtf" / "scotsman-iver2.xtf"
    (wreck,) = segmenter(source).contacts
    line = Line.read(source)
    for edit, finding in COMMON.values():
        check(segmenter(written(line, edit, tmp_path / "line.xtf")), wreck, finding, within=2)


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "river-chesapeake.xtf"])
def test_a_clean_real_line_is_not_corrected(data, name):
    assert Bright(pixel=0.5)(data / "xtf" / name).pings.remarks() == []


@pytest.mark.parametrize("fields", [SHIP, SENSOR])
def test_a_given_layback_settles_the_tow(clean, tmp_path, fields):
    edit = in_turn(fault(faults.tow, fields), fault(Line.set, SensorDepth=0, Layback=7))
    path = written(generated(), edit, tmp_path / "line.xtf")
    found = Bright()(path, layback=40)
    assert metres_apart(found.contacts[0], clean) < 0.1
    assert found.pings.remarks() == []
    with pytest.raises(LssDetError, match="layback must be"):
        Bright()(path, layback=math.nan)


@pytest.mark.parametrize("layback", [None, 0, 40])
def test_a_sonar_that_the_recorder_placed_is_not_moved_again(clean, tmp_path, layback):
    def keep_both_fixes(line):
        own = [{name: header[name] for name in SENSOR} for header, _ in line.pings]
        faults.tow(line)
        for (header, _), fix in zip(line.pings, own, strict=True):
            header.update(fix)

    found = Bright()(written(generated(), keep_both_fixes, tmp_path / "line.xtf"), layback=layback)
    assert metres_apart(found.contacts[0], clean) < 0.1


def test_a_bank_is_not_taken_for_the_water_column(tmp_path):
    def dark_beyond_30_m(line):
        NO_ALTIMETER(line)
        for _, channels in line.pings:
            fields, samples = channels[STARBOARD]
            channels[STARBOARD] = (fields, np.where(np.arange(800) < 600, samples, 1).astype("<u2"))

    counts = PingCounts()
    assert len(list(read_xtf(written(generated(), dark_beyond_30_m, tmp_path / "line.xtf"), counts))) == 300
    assert counts.corrected == {}


def test_a_line_that_starts_on_deck_is_judged_once_it_is_in_the_water(clean, tmp_path):
    def late_start(line):
        noise = np.random.default_rng(0).gamma(60, 1, 800).astype("<u2")
        for _, channels in line.pings[:128]:
            channels[:] = [(fields, noise) for fields, _ in channels]
        faults.reverse_samples(line, STARBOARD)

    counts = PingCounts()
    list(read_xtf(written(generated(), late_start, tmp_path / "line.xtf"), counts))
    assert counts.corrected == {Correction.STARBOARD_REVERSED.value: 300 - 128}


ECHO = Echo(np.ones(16, np.float32), 0, 30)
SECONDS = np.arange(600) / 10


def voyage(metres, heading, speed):
    """Pings at SECONDS along a path, in metres from the origin."""
    fixes = geodesy.moved(xtf.ORIGIN, metres).tolist()
    speeds = np.broadcast_to(speed, SECONDS.shape)
    return [Ping(n, ECHO, None, SECONDS[n], *fixes[n], heading, speed=speeds[n]) for n in range(len(SECONDS))]


def follow(pings, live=False):
    block = PingBlock.of(pings)
    poses, findings = Track(live).follow(block.facts, probed(block))
    return poses, {finding for finding, holds in findings.items() if holds.any()}


@pytest.mark.parametrize("crab", [-50, 0, 50])
def test_crabbing_is_honest(crab):
    poses, findings = follow(voyage(np.outer(SECONDS, [0, 1.5]), crab % 360, 1.5))
    assert (poses["heading"], findings) == (pytest.approx(crab % 360), set())


def test_going_astern_is_honest_once_the_compass_has_been_right():
    speed = np.clip((25 - SECONDS) / 10, -0.8, 1.5)
    poses, findings = follow(voyage(np.outer(np.cumsum(speed) / 10, [1, 0]), 90, np.abs(speed)))
    assert (poses["heading"], findings) == (pytest.approx(90), set())
    assert np.isfinite(poses["lonlat"]).all()


@pytest.mark.parametrize("logs_speed", [True, False])
def test_a_vessel_that_stops_has_no_frozen_fix(logs_speed):
    speed = np.clip((20 - SECONDS) / 10, 0, 1.5)
    metres = np.outer(np.cumsum(speed) / 10, [1, 0])
    poses, findings = follow(voyage(metres, 90, speed if logs_speed else math.nan))
    assert findings == set()
    assert geodesy.offset(xtf.ORIGIN, poses["lonlat"]) == pytest.approx(metres, abs=0.05)


def test_a_long_wait_does_not_make_the_survey_speed_a_jump():
    speed = np.where(SECONDS > 35, 2.0, 0.1)
    poses, _ = follow(voyage(np.outer(np.cumsum(speed) / 10, [1, 0]), 90, speed))
    assert poses["step"][400:] == pytest.approx(0.2, abs=0.01)


def test_a_live_sonar_does_not_coast_on_a_frozen_fix():
    poses, _ = follow(voyage(np.outer(np.minimum(SECONDS, 30), [1.5, 0]), 90, 1.5), live=True)
    assert np.array_equal(np.isnan(poses["lonlat"][::10, 0]), np.arange(60) > 31)


@pytest.mark.parametrize("seed", range(25))
def test_a_track_comes_back_from_noisy_fixes_with_four_decimals(seed):
    rng = np.random.default_rng(seed)
    heading, speed = rng.uniform(0, 360), rng.uniform(0.8, 3)
    metres = rng.uniform(0, 100, 2) + np.outer(speed * SECONDS, geodesy.toward(np.array(heading)))
    received = (metres[::5] + rng.normal(0, 0.15, (120, 2))).repeat(5, 0)  # twice a second
    pings = [replace(p, lon=round(p.lon, 4), lat=round(p.lat, 4)) for p in voyage(received, heading, math.nan)]
    poses, findings = follow(pings)
    assert findings == {Correction.ROUNDED_FIXES}
    assert np.hypot(*(geodesy.offset(xtf.ORIGIN, poses["lonlat"]) - metres).T).max() < 6
    assert poses["step"][200:400].sum() == pytest.approx(20 * speed, rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_an_honest_voyage_with_turns_and_noise_shows_no_fault(seed):
    rng = np.random.default_rng(seed)
    course = rng.uniform(0, 360) + np.cumsum(rng.uniform(-6, 6, 6).repeat(100)) / 10
    speed = rng.uniform(0.2, 3)
    metres = np.cumsum(speed * geodesy.toward(course), 0) / 10
    received = (metres[::10] + rng.normal(0, 0.5, (60, 2))).repeat(10, 0)
    headings = (course + rng.uniform(-25, 25) + rng.normal(0, 2, 600)) % 360
    pings = [replace(ping, heading=headings[ping.number]) for ping in voyage(received, 0, speed)]
    assert follow(pings)[1] == set()


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.filterwarnings("error")
def test_any_mixture_of_faults_gives_finite_steps(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([1, 2, 5, 40, 200])

    def field(values):
        held = np.repeat(values, rng.choice([1, 3, 60]))[:count]
        return np.where(rng.random(count) < rng.choice([0, 0.5, 1]), np.nan, held)

    wander = np.cumsum(rng.normal(0, 1e-4, count))
    lon = field(wander.round(rng.choice([3, 4, 9])))
    time = field(np.arange(count) * rng.choice([0.01, 1]))
    heading, altitude, speed, cable, depth = (field(rng.uniform(0, top, count)) for top in (360, 40, 2, 50, 50))
    fields = np.column_stack([time, lon, lon + 50, heading, altitude, speed, np.zeros(count), cable, depth])
    poses, _ = follow([Ping(n, ECHO, None, *row) for n, row in enumerate(fields.tolist())], live=seed % 2)
    assert np.isfinite([poses["step"], poses["heading"], poses["altitude"]]).all()
    assert (poses["step"] >= 0).all()
