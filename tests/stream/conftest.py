import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from lssdet_edge.cli import parser, streaming
from lssdet_edge.geodesy import distance
from lssdet_edge.sonar import synthetic
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from lssdet_edge.sonar.synthetic_xtf import recording
from tests.stream.simulator import Simulator, free_port


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """Thirty seconds of a narrow survey, with a dozen targets or so."""
    path = tmp_path_factory.mktemp("line") / "line.xtf"
    path.write_bytes(b"".join(recording(synthetic.generate(1020, 680, seed=3)[0], 0.035)))
    return path


@pytest.fixture(scope="session")
def pings(line):
    return list(read_xtf(line, PingCounts()))


@pytest.fixture(scope="session")
def expected(line, segmenter):
    found = segmenter(line)
    assert len(found) >= 6
    return found


@pytest.fixture
def sonar():
    with closing(Simulator()) as simulator:
        yield simulator


@pytest.fixture
def start():
    """Starts `lssdet stream` in a process of its own, with a log and a health report."""
    processes = []

    def run(*arguments, **options):
        command = [sys.executable, "-m", "lssdet_edge", "stream", "--log", "log", "--health", "health", *arguments]
        Path("health").unlink(missing_ok=True)
        processes.append(subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


class Viewed:
    """`lssdet stream --view` in a thread, which starts sooner than a process."""

    def __init__(self, arguments, port):
        self.port = port or free_port(socket.SOCK_STREAM)
        self.url = f"http://127.0.0.1:{self.port}/"
        words = ["stream", "--log", "log", "--view", self.port, "--threads", 1, *arguments]
        self._stop = threading.Event()
        options = parser("stream").parse_args(list(map(str, words)))
        self._running = ThreadPoolExecutor(1).submit(streaming.stream, options, self._stop)
        until(self._answers)

    def _answers(self):
        assert not self._running.done(), self._running.result()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def request(self, path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.request("GET", f"/{path}", headers=headers)
            response = link.getresponse()
            return response.status, response.read()

    def get(self, path):
        return json.loads(self.request(path)[1])

    def health(self):
        return self.get("health")

    def stop(self):
        self._stop.set()
        self._running.result(60)


@pytest.fixture
def viewed():
    streams = []

    def run(*arguments, port=None):
        streams.append(Viewed(arguments, port))
        return streams[-1]

    yield run
    for stream in streams:
        stream.stop()


def logged(path="log"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []


def health():
    return json.loads(Path("health").read_text()) if Path("health").exists() else {}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, health()
        time.sleep(0.02)


def stop(process):
    process.terminate()
    error = process.communicate(timeout=60)[1]
    assert process.returncode == 0, error
    return error


def assert_contacts(features, expected, metres=0.02):
    assert len(features) == len({each["id"] for each in features}) == len(expected)
    places = np.array([each["geometry"]["coordinates"] for each in features])
    assert distance(expected.lonlat[:, None], places).min(1).max() < metres
