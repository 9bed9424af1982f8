"""`lssdet stream` on one core, against a simulated Omniscan on loopback that replays the real XTF line over and over.

LSSDET_DATA=/path/to/data python -m benchmarks.stream latency [--model MODEL]
LSSDET_DATA=/path/to/data python -m benchmarks.stream soak [--pings 1000000]
"""

import argparse
import itertools
import json
import math
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.base import Request
from lssdet_edge.sonar.readers.xtf import read_xtf
from lssdet_edge.sonar.waterfall import AFTER, BLOCK, FIRST_BLOCK
from tests.stream.simulator import Simulator

RATE = 60  # pings a second, which is seven times the line's own pace
AHEAD = 300  # pings that the soak sends at a time


def endless_line():
    pings = list(read_xtf(Path(os.environ["LSSDET_DATA"], "xtf/scotsman-iver2.xtf"), PingCounts(), Request()))[1:]
    steps = {
        name: (getattr(pings[-1], name) - getattr(pings[0], name)) * (1 + 1 / len(pings))
        for name in ("time", "lon", "lat")
    }
    for number in itertools.count():
        lap, ping = number // len(pings), pings[number % len(pings)]
        yield replace(ping, number=number, **{name: getattr(ping, name) + lap * step for name, step in steps.items()})


@contextmanager
def streaming(model):
    """Gives the simulator, the stream's process, the plotter's socket, and a way to fetch from the live view."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Simulator()) as sonar,
        socket.socket(type=socket.SOCK_DGRAM) as plotter,
    ):
        plotter.bind(("127.0.0.1", 0))
        outputs = ["--log", f"{folder}/log", "--view", "0", "--nmea", f"udp://127.0.0.1:{plotter.getsockname()[1]}"]
        command = [sys.executable, "-m", "lssdet_edge", "stream", *sonar.options, *outputs, "--model", model]
        core = {max(os.sched_getaffinity(0))}
        process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.sched_setaffinity(0, core)
        )
        try:
            url, direct = (
                process.stderr.readline().split()[-1],
                urllib.request.build_opener(urllib.request.ProxyHandler({})),
            )
            threading.Thread(target=process.stderr.read, daemon=True).start()
            sonar.accept()
            yield sonar, process, plotter, lambda path: direct.open(url + path).read()
        finally:
            process.terminate()
            assert process.wait() == 0


def latency(args):
    """From sending the ping that lets a window be drawn, to hearing each of its contacts as TLL."""
    closed, delays, names = [], [], set()

    def listen():
        while data := plotter.recv(200):
            if (name := data.split(b",")[6]) not in names:
                names.add(name)
                delays.append(time.monotonic() - closed[-1])

    with streaming(args.model or "sonar-small") as (sonar, _, plotter, fetch):
        threading.Thread(target=listen, daemon=True).start()
        for count, ping in enumerate(itertools.islice(endless_line(), args.pings or 3680), 1):
            time.sleep(1 / RATE)
            if count >= FIRST_BLOCK + AFTER and not count % BLOCK:
                closed.append(time.monotonic())
            sonar.play([ping], math.inf)
        time.sleep(1)
        middle, slow, worst = 1000 * np.quantile(delays, [0.5, 0.99, 1])
        print(f"{len(delays)} contacts: p50 {middle:.0f} ms, p99 {slow:.0f} ms, worst {worst:.0f} ms")
        print(fetch("health").decode())


def soak(args):
    """As fast as the stream takes them. The first tenth is the warm-up."""
    total, pings, sizes = args.pings or 10**6, endless_line(), []
    with streaming(args.model or "sonar-wreck") as (sonar, process, _, fetch):
        for sent in range(0, total, AHEAD):
            for position, ping in enumerate(itertools.islice(pings, AHEAD)):
                sonar.play([ping], math.inf, fixes=not position % 9)
            while (report := json.loads(fetch("health")))["pings"] + report["dropped_pings"] < sent:
                time.sleep(0.01)
            if not sent % (30 * AHEAD):
                fetch("pings/0")
            sizes.append(
                int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
            )
    tenths = [float(np.median(part)) for part in np.array_split(sizes, 10)]
    print(f"Resident MB by tenth: {', '.join(f'{each:.1f}' for each in tenths)}\n{json.dumps(report)}")
    print(f"Growth from the second tenth to the last: {tenths[-1] / tenths[1] - 1:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=("latency", "soak"))
    parser.add_argument("--model")
    parser.add_argument("--pings", type=int)
    arguments = parser.parse_args()
    {"latency": latency, "soak": soak}[arguments.what](arguments)
