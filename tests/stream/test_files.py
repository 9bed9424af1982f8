"""`lssdet stream` on folders and recordings."""

import json
import multiprocessing
import os
import resource
import shutil
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from lssdet_edge import Detector
from lssdet_edge.cli import main
from lssdet_edge.geodesy import distance
from lssdet_edge.stream import watch
from lssdet_edge.stream.log import ContactLog
from tests.samples import write_scene
from tests.stream.conftest import assert_contacts, health, logged, stop, until

ONCE = ["--once", "--settle", "0", "--log", "log"]


def test_a_recording_gives_the_contacts_of_segment_once(lssdet, line, expected):
    for _ in range(2):
        assert lssdet("stream", line, *ONCE)[0] == 0
        assert_contacts(logged(), expected)
    offline = [each["properties"] for each in json.loads(lssdet("segment", line)[1])["features"]]
    for ours, theirs in zip(
        sorted((each["properties"] for each in logged()), key=lambda row: -row["score"]), offline, strict=True
    ):
        seen_once = {"sightings": 1, "spread_m": None, "also_seen": None}  # only `segment` joins passes
        assert ours | seen_once | {"source": "", "box": ours["box"][1::2]} == theirs | {
            "source": "",
            "box": theirs["box"][1::2],
        }
    assert list(map(json.loads, lssdet("stream", line, "--once")[1].splitlines())) == logged()


def test_a_folder_of_both_kinds_with_copies_and_corrupt_files(lssdet, line, expected):
    ships = len(write_scene(Path("in/a.png")))
    for name in ("in/1.xtf", "in/2.XTF"):
        shutil.copy(line, name)
    Path("in/cut.png").write_bytes(Path("in/a.png").read_bytes()[:5000])
    Path("in/text.xtf").write_text("not a recording")
    status, _, err = lssdet("stream", "in", *ONCE, "--health", "health")
    assert (status, err.count("\n"), health()["bad_files"], health()["files"], health()["state"]) == (
        0,
        1,
        2,
        3,
        "stopped",
    )
    assert len(logged()) == len({each["id"] for each in logged()}) == ships + 2 * len(expected)

    shutil.copy("in/a.png", "in/cut.png")
    os.utime("in/1.xtf")
    lssdet("stream", "in", *ONCE, "--health", "health")
    assert (len(logged()), health()["files"], health()["bad_files"]) == (2 * ships + 2 * len(expected), 2, 0)
    Path("log").unlink()
    lssdet("stream", "in", *ONCE)
    assert len(logged()) == 2 * ships + 2 * len(expected)


def test_a_good_file_that_met_a_passing_fault_is_read_by_the_next_run(lssdet, monkeypatch):
    ships = len(write_scene(Path("in/a.png")))
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "__call__", Mock(side_effect=MemoryError))
        assert (lssdet("stream", "in", *ONCE, "--health", "health")[0], health()["bad_files"]) == (0, 1)
    lssdet("stream", "in", *ONCE)
    assert len(logged()) == ships


def test_a_file_that_is_being_copied_is_not_read_early(start, line, expected):
    Path("in").mkdir()
    process, content = start("in", "--settle", "1"), line.read_bytes()
    until(lambda: health().get("state") == "watching")
    with Path("in/a.xtf").open("wb", 0) as file:
        for offset in range(0, len(content), step := len(content) // 6 + 1):
            file.write(content[offset : offset + step])
            time.sleep(2 if not offset and watch.is_being_written(Path(file.name)) else 0.2)
            assert not health()["pings"]
    until(lambda: health()["files"])
    stop(process)
    assert_contacts(logged(), expected)
    assert (health()["files"], health()["bad_packets"]) == (1, 0)


def test_a_growing_recording_is_followed_and_drained_on_sigterm(start, line, expected):
    content, rng = line.read_bytes(), np.random.default_rng(0)
    with Path("a.xtf").open("wb", 0) as file:
        process = start("a.xtf", "--settle", "600")
        until(health)
        for part in np.split(np.frombuffer(content, np.uint8), [100, *np.sort(rng.integers(200, len(content), 40))]):
            file.write(part)
            time.sleep(0.02)
    until(logged)
    assert len(logged()) < len(expected)
    stop(process)
    assert_contacts(logged(), expected, metres=expected.line.pixel)  # a glance moves an outline a little
    assert health()["bad_packets"] == 0


@pytest.mark.parametrize("share", [0.0002, 0.15, 0.4, 0.52, 0.75])
def test_a_pause_that_was_taken_for_the_end_repeats_nothing(lssdet, line, expected, share):
    content = line.read_bytes()
    Path("a.xtf").write_bytes(content[: max(int(share * len(content)), 1024)])
    assert lssdet("stream", "a.xtf", *ONCE)[0] == (share < 0.01)
    Path("a.xtf").write_bytes(content)
    lssdet("stream", "a.xtf", *ONCE)
    assert_contacts(logged(), expected, metres=1)


def test_a_replay_keeps_the_recorded_pace(lssdet, line):
    content = line.read_bytes()
    Path("a.xtf").write_bytes(content[: len(content) // 17])
    began = time.monotonic()
    assert lssdet("stream", "a.xtf", "--replay", "--health", "health")[0] == 0
    assert time.monotonic() - began > 0.03 * (health()["pings"] - 1) > 1.5


def run_quietly(arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os._exit(main(arguments))


def test_fifty_random_kills_lose_and_repeat_nothing(line):
    for seed in range(4):
        write_scene(Path(f"in/{seed}.png"), seed)
    shutil.copy(line, "in/1.xtf")
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload(["lssdet_edge.cli.streaming", "onnxruntime", __name__])

    def run(log, seconds=None):
        options = [
            "--once",
            "--settle",
            "0",
            "--backend",
            "onnxruntime",
            "--threads",
            "1",
            "--log",
            str(log.absolute()),
        ]
        (
            process := context.Process(target=run_quietly, args=[["stream", str(Path("in").absolute()), *options]])
        ).start()
        began = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode, time.monotonic() - began

    (status, seconds), kills, rounds, part_done = run(Path("whole")), 0, 0, 0
    assert status == 0
    while kills < 50:
        log = Path(f"log{rounds}")
        status = run(log, rng.uniform(0.1, 1) * seconds * (1 + kills % 7 // 6))[0]
        assert logged(log) == logged("whole")[: len(logged(log))]
        if status:
            kills, part_done = kills + 1, part_done + (0 < len(logged(log)) < len(logged("whole")))
        else:
            assert logged(log) == logged("whole")
            rounds += 1
    assert run(log)[0] == 0
    assert logged(log) == logged("whole")
    assert part_done >= 15


def test_a_full_disk_is_a_clear_error_that_leaves_the_log_whole(start, lssdet, line, expected):
    first, second, third, *_ = lssdet("stream", line, "--once")[1].splitlines()
    room = len(first + second) + len(third) // 2
    process = start(line, "--once", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    error = process.communicate()[1]
    assert (process.returncode, error.count("\n"), len(logged())) == (1, 1, 2)
    assert "log: cannot be written" in error
    lssdet("stream", line, *ONCE)
    assert_contacts(logged(), expected)


@pytest.mark.parametrize("tail", [slice(-1), slice(-50), "zeros"])
def test_a_line_torn_by_a_power_cut_is_mended(lssdet, line, expected, tail):
    lssdet("stream", line, *ONCE)
    whole = Path("log").read_bytes()
    Path("log").write_bytes(whole[:-200] + bytes(100_000) if tail == "zeros" else whole[tail])
    Path("log.done").write_text('{"for')
    assert lssdet("stream", line, *ONCE)[0] == 0
    assert Path("log").read_bytes() == whole


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes", "not of a contact log"),
        ('{"type": "FeatureCollection", "features": []}\n', "not of a contact log"),
        ('{"format": 1}\n', "not a contact log"),
        ('{"format": 2}\n', "needs a newer"),
    ],
)
def test_another_file_is_not_taken_for_a_log(lssdet, line, content, message):
    Path("log").write_text(content)
    status, _, err = lssdet("stream", line, *ONCE)
    assert (status, Path("log").read_text(), message in err) == (1, content, True)


def test_a_log_has_one_writer(start, lssdet, line):
    process = start(line)
    until(health)
    assert "another lssdet stream" in lssdet("stream", line, *ONCE)[2]
    stop(process)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone"], "no such file"),
        (["omniscan://127.0.0.1"], "or one and --side"),
        (["omniscan://127.0.0.1:x,127.0.0.1"], "not an address"),
        (["omniscan://127.0.0.1,127.0.0.1", "--model", "lssdet"], "the source is a sonar"),
        ([".", "--nmea", "127.0.0.1:10110"], "not an address such as udp://"),
        ([".", "--nav", "udp://127.0.0.1:10110"], "for a live sonar"),
        ([".", "--sound-speed", "1450"], "for a live sonar"),
        ([".", "--log", "a", "--health", "a"], "would be overwritten"),
        ([".", "--model", "nope"], "neither a shipped model"),
    ],
)
def test_bad_options_get_one_line(lssdet, arguments, message):
    status, _, err = lssdet("stream", *arguments, "--once")
    assert (status, err.count("\n"), message in err) == (1, 1, True)


def test_a_log_of_format_1_opens_and_knows_its_contacts():
    facts = {"source": "a.xtf", "class": "target", "score": 0.9, "box": [7, 84, 62, 186], "length_m": 25.3}
    facts |= {"width_m": 12.9, "range_m": 8.4, "side": "starboard", "ping": 284, "time": "2013-09-10T21:13:41.960Z"}
    point = {"type": "Point", "coordinates": [-68.828, 48.4457]}
    stored = {"format": 1, "id": "cd4c68bcc18143da7fbd", "type": "Feature", "geometry": point, "properties": facts}
    Path("log").write_text(json.dumps(stored) + "\n")
    Path("log.done").write_text('{"format": 1, "source": "a.xtf", "key": "k"}\n')
    with closing(ContactLog(Path("log"))) as log:
        (entry,) = log.add([(point["coordinates"], facts)])
        assert (entry.line, entry.is_new, log.done_key("a.xtf"), logged()) == (1, False, "k", [stored])


def test_ships_that_an_earlier_release_logged_are_not_repeated():
    old = {"image": "a.tif", "class": "ship", "score": 0.8, "box": [10, 10, 40, 20], "length_m": 310.2, "time": None}
    stored = {"format": 1, "id": "0" * 20, "type": "Feature", "geometry": None, "properties": old}
    Path("log").write_text(json.dumps(stored) + "\n")
    again = old | {"score": 0.9, "box": [11, 10, 40, 21], "length_m": 290.0, "peak_db": 31.0}
    others = [again | {"box": [110, 10, 140, 20]}, again | {"image": "b.tif"}]
    with closing(ContactLog(Path("log"))) as log:
        for facts in (again, *others):
            log.begin(facts["image"])
            log.add([(None, facts)])
    assert [each["properties"] for each in logged()] == [old, *others]


def test_other_weights_or_options_add_only_what_the_log_lacks(lssdet, line, caplog):
    ships = len(write_scene(Path("in/a.png")))
    shutil.copy(line, "in")
    lssdet("stream", "in", *ONCE)
    before = logged()
    lssdet("stream", "in", *ONCE, "--model", "lssdet", "--min-length", "0", "--precision", "fp32", "--health", "health")
    assert logged()[: len(before)] == before
    places = np.array([each["geometry"]["coordinates"] for each in before if each["geometry"]])
    for added in logged()[len(before) :]:  # a faint sonar target may pass the threshold in one precision only
        assert distance(np.array(added["geometry"]["coordinates"]), places).min() > 0.5
    assert (health()["files"], health()["already_logged"] > ships) == (2, True)
    assert caplog.text.count("only targets that the log lacks are added") == 1


@pytest.mark.parametrize(
    ("first_time", "second_time", "has_changed", "is_new"),
    [
        (None, None, False, False),
        (None, None, True, True),  # perhaps another scene of the same anchorage under the same name
        ("2024-03-01T05:50:12Z", "2024-03-01T05:50:13Z", True, False),
        ("2024-03-01T05:50:12Z", "2024-03-01T17:20:00Z", True, True),
        ("2024-03-01T05:50:12Z", None, True, True),
    ],
)
def test_a_ship_in_the_same_place_is_new_only_in_another_scene(first_time, second_time, has_changed, is_new):
    ship = {"image": "latest.tif", "class": "ship", "score": 0.8, "box": [10, 10, 13, 13], "time": first_time}
    again = ship | {"score": 0.9, "box": [11, 11, 14, 14], "time": second_time}
    with closing(ContactLog(Path("log"))) as log:
        log.add([(None, ship)])
        log.begin("latest.tif", has_changed)
        assert log.add([(None, again)])[0].is_new == is_new


def test_a_neighbour_that_a_kill_kept_out_of_the_log_is_not_taken_for_a_repeat():
    ship = {"image": "a.tif", "class": "ship", "score": 0.8, "box": [10, 10, 50, 50], "time": None}
    alongside = ship | {"box": [15, 10, 55, 50]}
    with closing(ContactLog(Path("log"))) as log:
        log.add([(None, ship)])
        log.begin("a.tif")
        assert [entry.is_new for entry in log.add([(None, alongside), (None, ship)])] == [True, False]
