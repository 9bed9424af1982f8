"""What the live view draws and keeps, without a browser."""

import io
import math
import sqlite3
import time
import tracemalloc
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lssdet_edge.sonar.pings import Echo, Ping, PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from lssdet_edge.stream.health import Health
from lssdet_edge.stream.line import Line
from lssdet_edge.stream.log import ContactLog
from lssdet_edge.stream.outputs import Outputs
from lssdet_edge.stream.view import history, waterfall
from lssdet_edge.stream.view.echoes import SEABED_GREY, SIDE, Painter, reach_of
from lssdet_edge.stream.view.view import View
from tests.sonar import lines


@contextmanager
def outputs_with_a_view():
    health = Health()
    with closing(ContactLog(Path("log"))) as log, closing(View("0", log, health)) as view:
        yield Outputs(log, health, None, view)


def feed(outputs, pings, paced=False):
    line = Line(outputs, lines.Bright(), "a.xtf", live=False, paced=paced)
    for ping in pings:
        line.push(outputs.receive(ping, "a.xtf", time.monotonic()))
    line.finish()


def generated(**options):
    return list(read_xtf(lines.Line(**options).write(Path("a.xtf")), PingCounts()))


@pytest.mark.parametrize("seed", range(10))
def test_an_echo_is_drawn_at_its_range_whatever_its_samples(seed):
    rng = np.random.default_rng(seed)
    pings, places = [], []
    for number in range(20):
        near, far, count = rng.uniform(0, 5), rng.uniform(20, 200), rng.integers(300, 5000)
        samples = np.full(count, 1000.0)
        start = int(count * rng.uniform(0.1, 0.9))
        samples[start : start + count // 100] = 1e5
        samples[0] = rng.choice([math.nan, -1, math.inf])
        side = rng.choice([-1, 1])
        echoes = [Echo(samples, near, far), None]
        pings.append(Ping(number, *echoes[::-side]))
        places.append(SIDE + side * SIDE * (near + (far - near) * (start / count + 0.005)) / far)
    rows = Painter().rows(pings, list(map(reach_of, pings)))
    middles = [np.flatnonzero(row == row.max()).mean() for row in rows]
    np.testing.assert_allclose(middles, places, atol=8)
    assert all(not row[:SIDE].any() or not row[SIDE:].any() for row in rows)


def test_the_seabed_is_even_and_the_water_stays_dark():
    ranges = np.linspace(0, 30, 1200)
    echo = Echo(np.where(ranges < 5, 10, 1e5 / np.maximum(ranges, 5) ** 2), 0, 30)
    (row,) = Painter().rows([Ping(0, echo, echo)], [30])
    assert row[SIDE : SIDE + 150].max() < 15
    np.testing.assert_allclose(row[SIDE + 220 :], SEABED_GREY, atol=6)


@pytest.mark.parametrize("across", [-24, 12])
def test_the_outline_lies_on_the_target_among_the_pings_as_they_came(across):
    pings = generated(across=across)
    blank = Echo(np.zeros(800), 0, 40)
    pings[50:50] = [replace(pings[50], port=blank, starboard=blank)] * 30  # which the detector passes over
    with outputs_with_a_view() as outputs:
        feed(outputs, pings)
        (shown,) = outputs.view._history.contacts_after(0)
        pixels = np.concatenate(outputs.view.waterfall.cut(0, len(pings)).parts)
        picture = Image.open(io.BytesIO(outputs.view._history.contact_picture(1)))
    rows, columns = np.nonzero(pixels > 1.7 * SEABED_GREY)
    ring = np.array(shown["mark"]["ring"])
    middle = (ring.min(0) + ring.max(0)) / 2
    assert middle == pytest.approx([np.median(columns) - SIDE, np.median(rows)], abs=3)
    assert middle == pytest.approx([math.copysign(math.hypot(across, 10), across) / 40 * SIDE, 230], abs=3)
    assert (np.asarray(picture) > 1.5 * SEABED_GREY).sum() > 0.8 * len(rows)


def test_the_delay_runs_from_the_end_of_the_target():
    pings = generated()
    passed = pings[lines.TARGET_PING].time + lines.LENGTH / 2 / lines.SPEED
    with outputs_with_a_view() as outputs:
        line = Line(outputs, lines.Bright(), "a.xtf", live=False, paced=True)
        for ping in pings:
            line.push(outputs.receive(ping, "a.xtf", time.monotonic() - 20))  # as if it had waited in the queue
            if outputs.log.count:
                break
        line.finish()
        assert outputs.health.report()["delay_s"]["last"] == pytest.approx(ping.time - passed + 20, abs=1)


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_clock_that_is_set_does_not_count_as_delay(step):
    pings = generated(count=lines.TARGET_PING + 15)
    with outputs_with_a_view() as outputs:
        feed(outputs, [*pings, replace(pings[0], time=pings[-1].time + step)], paced=True)
        assert 0 < outputs.health.report()["delay_s"]["last"] < 10


@pytest.mark.parametrize(("lost", "alarm"), [({"lon": math.nan}, "no position"), ({"port": None}, "no port pings")])
def test_a_recording_that_loses_its_fix_or_a_side_raises_the_alarm(lost, alarm):
    pings = generated(count=80)
    with outputs_with_a_view() as outputs:
        feed(outputs, [replace(ping, starboard=None) for ping in pings])
        assert outputs.health.alarms.active() == {}
        feed(outputs, pings[:20] + [replace(ping, **lost) for ping in pings[20:]])
        assert list(outputs.health.alarms.active()) == [alarm]


def test_memory_stays_flat_and_the_oldest_pings_make_room(monkeypatch):
    monkeypatch.setattr(history, "PICTURE_BYTES", 2**19)
    monkeypatch.setattr(waterfall, "RECENT", 4)
    (ping,) = generated(count=1)
    sizes = []
    with outputs_with_a_view() as outputs:
        tracemalloc.start()
        for number in range(6400):
            outputs.receive(replace(ping, time=number / 10), "a.xtf", 0)
            if number % 640 == 639:
                sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert outputs.view.waterfall.rows_from(0) is None
        assert outputs.view.waterfall.rows_from(6000).facts["times"][0] == 595.2
    assert sizes[-1] - sizes[1] < 100_000
    assert Path("log.view").stat().st_size < 1.5 * 2**19


def test_scenes_never_push_out_the_last_pings(monkeypatch):
    """The rows of later pings would then have the numbers that the old contacts' outlines are at."""
    monkeypatch.setattr(history, "PICTURE_BYTES", 1000)
    with outputs_with_a_view() as outputs:
        feed(outputs, generated(count=100))
        for _ in range(2):
            outputs.view._history.add_pictures(outputs.view._history.add_file({}), {}, bytes(5000), {})
        assert outputs.view._history.picture(history.SCENE, 1) is None
    with outputs_with_a_view() as outputs:
        assert outputs.view.waterfall.end == 100


def test_a_restart_keeps_the_pictures_and_takes_in_what_was_logged_with_no_view():
    with outputs_with_a_view() as outputs:
        feed(outputs, generated())
    with closing(ContactLog(Path("log"))) as log:
        feed(Outputs(log, Health(), None, None), generated(across=-20))
    with outputs_with_a_view() as outputs:
        assert [bool(each["mark"]) for each in outputs.view._history.contacts_after(0)] == [True, False]
        assert outputs.view.waterfall.end == lines.PINGS


def test_a_damaged_history_starts_afresh_with_the_logs_contacts(caplog):
    with outputs_with_a_view() as outputs:
        feed(outputs, generated())
    Path("log.view").write_bytes(b"not a database" * 999)
    with outputs_with_a_view() as outputs:
        assert [bool(each["mark"]) for each in outputs.view._history.contacts_after(0)] == [False]
    assert "start afresh" in caplog.text


def test_a_full_history_is_an_alarm_and_the_next_run_lists_what_it_missed():
    with outputs_with_a_view() as outputs:
        database: sqlite3.Connection = outputs.view._history._database
        database.execute("PRAGMA max_page_count = 1")
        feed(outputs, generated())
        assert (outputs.log.count, list(outputs.health.alarms.active())) == (1, ["view not saved"])
        database.execute("PRAGMA max_page_count = 99999")
        feed(outputs, generated(across=-20))
    with outputs_with_a_view() as outputs:
        assert {each["line"] for each in outputs.view._history.contacts_after(0)} == {1, 2}
