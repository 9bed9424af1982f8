"""Embedding."""

import math
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from lssdet_edge import Detector, Echo, LssDetError, Ping, Segmenter
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from tests.samples import assert_same_ships, write_tiff
from tests.sonar.lines import INTERVAL, LENGTH, PINGS, SPEED, TARGET_PING, Bright, Line


def pushed(stream, pings):
    return [contact for ping in pings for contact in stream.push(ping)] + stream.finish()


def test_streams_in_several_threads_give_the_files_contacts(segmenter, pings, expected):
    with ThreadPoolExecutor(3) as pool:
        for contacts in pool.map(lambda _: pushed(segmenter.stream(prompt=False), pings), range(3)):
            assert sorted(contacts, key=lambda each: -each.score) == expected.contacts


def test_contacts_come_while_the_line_goes_on_and_buffers_may_be_reused(segmenter, pings):
    # The line twice over fills several windows.
    pings = [replace(ping, time=n * 0.03, lon=math.nan, lat=math.nan) for n, ping in enumerate(pings * 2)]
    whole = segmenter.stream(prompt=False)
    expected = whole.extend(pings) + whole.finish()
    stream, buffer, contacts = segmenter.stream(prompt=False), np.empty_like(pings[0].port.samples), []
    for ping in pings:
        buffer[:] = ping.port.samples
        contacts += stream.push(replace(ping, port=replace(ping.port, samples=buffer)))
    assert 3 <= len(expected) / 2 <= len(contacts) and all(contact in expected for contact in contacts)
    assert (len(contacts + stream.finish()), stream.finish()) == (len(expected), [])
    with pytest.raises(LssDetError, match="finished"):
        stream.push(pings[0])


def test_a_stream_tells_how_late_a_contact_comes(tmp_path):
    stream = Bright().stream()
    (contact,) = pushed(stream, read_xtf(Line().write(tmp_path / "a.xtf"), PingCounts()))
    assert stream.delay(contact) == pytest.approx((PINGS - TARGET_PING) * INTERVAL - LENGTH / 2 / SPEED, abs=0.15)


@pytest.mark.parametrize("tile", range(96, 320, 32))
def test_a_target_across_two_windows_is_one_contact(tmp_path, tile):
    pings = read_xtf(Line().write(tmp_path / "a.xtf"), PingCounts())
    (contact,) = pushed(Bright(tile=tile).stream(), pings)
    assert contact.length_m == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("lost", "fields", "located"),
    [
        (range(150, 300), ["lon", "lat"], False),
        (range(195, 205), ["lon", "lat"], True),
        (range(100, 300), ["heading"], True),  # the course made good stands in
        (range(300), ["lon", "lat", "heading"], False),
    ],
)
def test_a_stale_fix_gives_no_position(tmp_path, lost, fields, located):
    pings = list(read_xtf(Line().write(tmp_path / "a.xtf"), PingCounts()))
    (truth,) = pushed(Bright().stream(), pings)
    blind = [replace(ping, **dict.fromkeys(fields, math.nan)) if ping.number in lost else ping for ping in pings]
    (contact,) = pushed(Bright().stream(), blind)
    assert abs(contact.ping - TARGET_PING) <= 1
    assert contact.lonlat == (pytest.approx(truth.lonlat, abs=2e-6) if located else None)


def test_a_drifting_boat_with_no_compass_gives_no_position(tmp_path):
    pings = list(read_xtf(Line().write(tmp_path / "a.xtf"), PingCounts()))
    adrift = [replace(ping, lon=3.0, lat=54.0, heading=math.nan) for ping in pings]
    assert [contact.lonlat for contact in pushed(Bright().stream(), adrift)] == [None]


@pytest.mark.parametrize(
    "echo",
    [Echo(np.ones((2, 9)), 0, 30), Echo(np.ones(9), 0, 0), Echo(np.ones(9), 0, math.nan), Echo(-np.ones(9), 0, 30)],
)
def test_a_bad_echo_is_refused_and_the_stream_goes_on(segmenter, echo):
    stream = segmenter.stream()
    with pytest.raises(LssDetError, match="an echo"):
        stream.push(Ping(0, echo, None))
    stream.push(Ping(1, Echo([np.nan, 0], 0, 30), None))
    stream.push(Ping(2, Echo([1, 2, 3], 0, 30), None, time=math.inf, lon=1e9, heading=math.inf, altitude=-1))
    assert (stream.finish(), stream.counts.used, stream.counts.skipped) == ([], 1, 1)


def test_memory_can_be_capped(detector, tmp_path):
    image = np.tile(generate(750, 750)[0], (2, 30))
    path, capped = (
        write_tiff(tmp_path / "a.tif", image.astype(np.float64), image.astype(np.float64)),
        Detector(memory_mb=128, threads=8),
    )
    tracemalloc.start()
    ships = capped(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (capped.threads, peak < 80 * 2**20) == (2, True)
    assert_same_ships(ships.xyxy, detector(path).xyxy, 0.99)
    with pytest.raises(LssDetError, match="memory_mb must be"):
        Segmenter(memory_mb=10)


def test_the_runtime_needs_no_torch_prints_nothing_and_connects_nowhere(line, tmp_path):
    program = f"""
import logging, signal, sys
sys.modules["torch"] = None
events = []
sys.addaudithook(lambda event, _: events.append(event) if event.startswith("socket.") else None)
handlers = [signal.getsignal(number) for number in signal.valid_signals()]
from lssdet_edge import Detector, Segmenter
from lssdet_edge.cli import main
Detector()("lssdet-demo/scene.tif"), Detector()("lssdet-demo/ships.png")
Segmenter()({str(line)!r}), Segmenter().stream().finish()
logging.getLogger("lssdet_edge.backends").warning("not for a program that set up no logging")
print("embedded", file=sys.stderr)
assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]
assert main(["stream", "lssdet-demo", "--once", "--settle", "0", "--log", "log"]) == 0
assert not events, events
"""
    subprocess.run([sys.executable, "-m", "lssdet_edge", "demo"], check=True, capture_output=True)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert result.stderr.startswith("embedded\n")
