"""A prompt line gives a recording's contacts, within 5 s of their ends. Time is counted in pings, 15 to a second."""

import math
from dataclasses import replace

import numpy as np
import pytest

from lssdet_edge import Echo, Ping, Segmenter, geodesy
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.glances import Reported
from lssdet_edge.sonar.pings import KNOT, PingCounts
from lssdet_edge.sonar.placing import Placer
from lssdet_edge.sonar.readers.xtf import read_xtf
from tests.sonar.lines import Bright

RATE, LIMIT = 15, 75  # pings in one second, and in five
ALTITUDE, FAR = 6.0, 20.0
SLANT = (np.arange(400) + 0.5) * FAR / 400


def survey(count, knots, target, ranges=(12, 15)):
    """With one fix a second and no altimeter, as a live sonar has. The `target` pings are bright at those ranges."""
    levels = np.tile(np.where(SLANT < ALTITUDE, 0.01, 1.0), (count, 2, 1))
    levels[target, 1, int(ranges[0] / FAR * 400) : int(ranges[1] / FAR * 400)] = 4
    levels *= np.random.default_rng(0).gamma(60, 1 / 60, levels.shape)
    fixes = geodesy.moved(xtf.ORIGIN, np.outer(np.arange(count) // RATE * knots * KNOT, [1, 0])).tolist()
    return [
        Ping(number, Echo(port, 0, FAR), Echo(starboard, 0, FAR), number / RATE, *fixes[number], heading=90)
        for number, (port, starboard) in enumerate(levels)
    ]


def reports(stream, pings):
    """Each contact, with the place of the ping that brought it. None may be left for the end."""
    given = [(contact, place) for place, ping in enumerate(pings) for contact in stream.push(ping)]
    assert stream.finish() == []
    return given


def as_recorded(segmenter, pings):
    stream = segmenter.stream(live=False, prompt=False)
    return stream.extend(pings) + stream.finish()


def metres_apart(first, second):
    return geodesy.distance(np.array(first.lonlat), np.array(second.lonlat))


@pytest.mark.parametrize(
    ("pixel", "tile", "knots", "target"),
    [
        (0.25, 384, 4, slice(100, 150)),
        (0.25, 384, 1, slice(100, 190)),
        (0.25, 384, 4, slice(14, 28)),
        (0.05, 128, 2, slice(190, 300)),
    ],
    ids=["a window of 96 m", "slowly", "in the first seconds", "over several windows"],
)
def test_a_target_is_given_once_and_in_time(pixel, tile, knots, target):
    pings = survey(target.stop + 2 * LIMIT, knots, target)
    ((contact, place),) = reports(Bright(pixel, tile).stream(), pings)
    (recorded,) = as_recorded(Bright(pixel, tile), pings)
    assert place - target.stop < LIMIT
    assert metres_apart(contact, recorded) < 0.2
    assert (contact.length_m, contact.width_m) == pytest.approx((recorded.length_m, recorded.width_m), abs=0.3)


def test_so_is_a_structure_in_the_water():
    pings = survey(220, 4, slice(100, 130), ranges=(3, 5.7))
    pings = [replace(ping, altitude=ALTITUDE) for ping in pings]
    ((contact, place),) = reports(Bright(level=255).stream(), pings)
    assert (contact.kind, contact.height_m) == ("water column", pytest.approx(3, abs=0.3))
    assert place - 130 < LIMIT


def test_the_real_wreck_is_given_in_time(data):
    source = data / "xtf" / "scotsman-iver2.xtf"
    segmenter = Segmenter("sonar-wreck", threads=1)
    recorded = max(segmenter(source), key=lambda contact: contact.length_m)
    pings = list(read_xtf(source, PingCounts()))
    last_abeam = sum(ping.time <= recorded.passed_at for ping in pings)
    live = [replace(ping, time=n / RATE, speed=math.nan, altitude=math.nan) for n, ping in enumerate(pings)]
    stream = segmenter.stream()
    given = [(contact, place) for place, ping in enumerate(live) for contact in stream.push(ping)]
    ((contact, place),) = [each for each in given if metres_apart(each[0], recorded) < recorded.length_m / 2]
    assert place - last_abeam < LIMIT
    assert metres_apart(contact, recorded) < 3
    assert contact.length_m == pytest.approx(recorded.length_m, rel=0.15)


@pytest.mark.parametrize("prompt", [True, False])
def test_how_pings_are_handed_in_changes_nothing(prompt):
    pings = survey(400, 4, slice(100, 150))
    pings[250:] = [replace(ping, time=ping.time + 9) for ping in pings[250:]]

    def drawn(parts):
        strips = []
        stream = Bright(0.25).stream(prompt=prompt, on_rows=strips.append)
        contacts = [contact for part in parts for contact in stream.extend(part)] + stream.finish()
        return contacts, stream.counts, [strip.values.tobytes() for strip in strips]

    cuts = [0, 1, 2, 39, 249, 250, 251, 400]
    assert drawn([pings]) == drawn(map(pings.__getitem__, map(slice, cuts, cuts[1:])))


@pytest.mark.parametrize("time", [math.nan, 0.0], ids=["no clock", "a clock that has stopped"])
def test_rows_keep_coming(time):
    strips = []
    stream = Bright(0.25).stream(on_rows=strips.append)
    stream.extend(replace(ping, time=time) for ping in survey(650, 4, slice(0)))
    assert strips


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("error")
def test_any_clock_leaves_no_ping_unplaced(seed):
    rng = np.random.default_rng(seed)
    intervals = rng.choice([0, 0.05, 0.3, 2, -1, 5], 40, p=[0.1, 0.65, 0.1, 0.05, 0.05, 0.05])
    intervals[1] = 2 * (seed % 2)
    times = np.where(rng.random(40) < 0.1 * (seed % 3), np.nan, 100 + np.cumsum(intervals))
    placer = Placer(live=True, prompt=True)
    pings = [replace(ping, time=time) for ping, time in zip(survey(40, 4, slice(0)), times, strict=True)]
    blocks = [*placer.extend(pings), *placer.finish()]
    assert np.concatenate([block.poses["ping"] for block in blocks]).tolist() == list(range(40))


def test_a_piece_that_was_given_does_not_hide_the_whole():
    reported = Reported()
    lengths = (10, 12, 50, 40)
    assert [reported.add(Strip(0, 0, np.ones((rows, 5)))) for rows in lengths] == [True, False, True, False]
