"""`lssdet stream` on a simulated Omniscan."""

import select
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

from lssdet_edge.errors import OutputError
from lssdet_edge.geodesy import distance
from lssdet_edge.sonar import navigation
from lssdet_edge.sonar.pairing import Pairer
from lssdet_edge.sonar.pings import Echo, Ping
from lssdet_edge.sonar.readers import ping_protocol
from lssdet_edge.stream import live
from tests.stream.conftest import assert_contacts, health, logged, stop, until
from tests.stream.simulator import profile


@pytest.fixture
def short_silence(monkeypatch):
    """`--once` waits so long for more pings, and three times as long for the first."""
    monkeypatch.setattr(live, "GAP_SECONDS", 1.5)


def test_garbage_and_a_lost_link_lose_no_contact(start, sonar, pings, expected):
    process = start(*sonar.options, "--range", "20")
    sonar.accept()
    assert [(each.length_mm, each.enable) for each in sonar.commands] == [(20_000, 1)] * 2
    sonar.play(pings[:300])
    sonar.links[0].sendall(b"BR\xff\x0f" + np.random.default_rng(0).bytes(3000))
    sonar.tell(b"$GPGGA,120000,5400.0,N,00900.0,E,1*00\r\n\xff\xfe")
    sonar.play(pings[300:])
    until(lambda: health()["pings"] >= len(pings))
    sonar.accept()
    until(lambda: health()["reconnects"] == 2)
    stop(process)
    assert [sonar.command(link).enable for link in sonar.links] == [0, 0]
    assert_contacts(logged(), expected, metres=1)
    assert (health()["bad_packets"], health()["bad_sentences"], health()["dropped_pings"]) == (1, 2, 0)
    assert not Path("log.pings").exists()


@pytest.mark.parametrize("at", [200, 700])
def test_a_kill_loses_no_contact_of_the_pings_that_had_come(start, sonar, segmenter, pings, at):
    process = start(*sonar.options)
    sonar.accept()
    sonar.play(pings[:at])
    until(lambda: health()["pings"] >= at)
    process.kill()
    process.wait()
    before, stream = len(logged()), segmenter.stream()
    contacts = [contact for ping in pings[:at] for contact in stream.push(ping)] + stream.finish()
    process = start(*sonar.options)
    sonar.accept()
    stop(process)
    assert before < len(logged()) == len(contacts)
    places = np.array([each["geometry"]["coordinates"] for each in logged()])
    assert distance(np.array([contact.lonlat for contact in contacts])[:, None], places).min(1).max() < 1


@pytest.mark.usefixtures("short_silence")
def test_when_the_gps_falls_silent_contacts_have_no_position(lssdet, sonar, pings, expected, monkeypatch):
    monkeypatch.setattr(navigation, "FRESH", 0.25)

    def play():
        sonar.accept()
        sonar.play(pings[:400])
        sonar.play(pings[400:], fixes=False)

    threading.Thread(target=play, daemon=True).start()
    assert lssdet("stream", *sonar.options, "--once", "--log", "log")[0] == 0
    located = [each for each in logged() if each["geometry"]]
    assert 0 < len(located) < len(logged())
    for each in located:
        assert distance(np.array(each["geometry"]["coordinates"]), expected.lonlat).min() < 1.5


@pytest.mark.usefixtures("short_silence")
def test_overload_drops_pings_and_says_so(lssdet, sonar, pings, monkeypatch, caplog):
    monkeypatch.setattr(live, "QUEUE", 2)
    sonar.play_in_background(pings, 5000)
    status, _, err = lssdet("stream", *sonar.options, "--once", "--health", "health")
    assert (status, health()["overloaded"], "OVERLOADED" in err) == (0, True, True)
    assert health()["dropped_pings"] > 0 and "being dropped" in caplog.text


@pytest.mark.parametrize("seed", range(20))
def test_whole_messages_are_found_in_any_garbage_and_any_pieces(seed):
    rng = np.random.default_rng(seed)
    messages = [profile(number, 0, Echo(rng.random(50) + 1, 0, 30)) for number in range(30)]
    junk = [b"", b"B", b"BR", b"BR\x10\x00", messages[0][:-9], rng.bytes(99)]
    data = b"".join(junk[rng.integers(len(junk))] + each for each in messages) + bytes(ping_protocol.MAX_PAYLOAD + 20)
    framer, pieces = (
        ping_protocol.Framer(lambda: None),
        np.split(np.frombuffer(data, np.uint8), np.sort(rng.integers(len(data), size=99))),
    )
    assert [message for piece in pieces for _, message in framer.feed(piece.tobytes())] == messages


@pytest.mark.parametrize("seed", range(10))
def test_sides_are_paired_in_bursts_and_past_a_missing_ping(seed):
    rng, pairer, echo = np.random.default_rng(seed), Pairer(2), Echo(np.ones(9), 0, 30)
    sides = [
        [Ping(n, echo, None, n / 10) for n in range(60)],
        [Ping(n, None, echo, n / 10 + 0.02) for n in range(60) if n != 30],
    ]
    pings = []
    while any(sides):
        side = sides[rng.integers(2)]
        pings += [ping for _ in range(min(rng.integers(1, 6), len(side))) for _, ping in pairer.add(side.pop(0))]
    assert [(ping.number, len(ping.echoes)) for ping in pings] == [(n, 2 - (n == 30)) for n in range(60)]


@pytest.mark.parametrize(("reported", "wanted", "far"), [(1500, 1545, 30.9), (1545, 1545, 30), (1500, None, 30)])
def test_ranges_are_at_the_sound_speed_whether_or_not_the_sonar_obeys(reported, wanted, far):
    message = profile(0, 0, Echo(np.arange(1.0, 50), 0, 30), reported)
    assert ping_protocol.decode(message, wanted).echo.far == pytest.approx(far)


def test_the_sound_speed_is_sent_to_the_sonar_and_sets_the_ranges(viewed, sonar, pings):
    stream = viewed(*sonar.options, "--sound-speed", 1545)
    sonar.accept()
    assert [each.speed_of_sound for each in sonar.commands] == [1_545_000] * 2
    sonar.play(pings[:3])  # which still say 1500 m/s
    until(lambda: stream.health()["pings"] == 3)
    assert stream.get("pings/0")["reaches"] == pytest.approx([pings[0].far * 1545 / 1500] * 3, abs=0.01)


def test_the_sonar_stops_pinging_when_the_stream_fails(lssdet, sonar, pings, monkeypatch):
    def full_disk(*_):
        raise OutputError("log.pings: cannot be written")

    monkeypatch.setattr(live.Journal, "append", full_disk)
    playing = sonar.play_in_background(pings[:1])
    assert lssdet("stream", *sonar.options, "--log", "log")[0] == 1
    assert select.select(sonar.links, [], [], 0)[0] == sonar.links  # before the command returned
    assert [sonar.command(link).enable for link in sonar.links] == [0, 0]
    playing.join()


def test_ctrl_c_while_no_sonar_answers_exits_cleanly(start, sonar):
    sonar.close()
    process = start(*sonar.options)
    until(lambda: health().get("state") == "waiting for pings" and len(health()["alarms"]) >= 2)
    process.send_signal(signal.SIGINT)
    assert f"no port pings: the port transducer at {sonar.addresses[0]}" in process.communicate(timeout=60)[1]
    assert process.returncode == 0
