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
from tests.stream.simulator import Simulator

RATE = 15  # pings a second, at which the line is run at 3.4 knots
AHEAD = 90  # pings that the soak sends at a time. While more are worked off, the link would seem to be lost.


def endless_line():
    pings = list(read_xtf(Path(os.environ["LSSDET_DATA"], "xtf/scotsman-iver2.xtf"), PingCounts(), Request()))[1:]
    steps = {
        name: (getattr(pings[-1], name) - getattr(pings[0], name)) * (1 + 1 / len(pings)) for name in ("lon", "lat")
    }
    for number in itertools.count():
        lap, ping = number // len(pings), pings[number % len(pings)]
        moved = {name: getattr(ping, name) + lap * step for name, step in steps.items()}
        yield replace(ping, number=number, time=pings[0].time + number / RATE, **moved)


@contextmanager
def streaming(model):
    """Gives the simulator, the stream's process, and a way to fetch from the live view."""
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
            yield sonar, process, lambda path: direct.open(url + path).read()
        finally:
            process.terminate()
            assert process.wait() == 0


def latency(args):
    """At the true pace, from a contact's end being abeam to its being in the log and sent as TLL."""
    pings = args.pings or 1840
    with streaming(args.model or "sonar-all") as (sonar, process, fetch):
        started = processor_seconds(process)
        sonar.play(itertools.islice(endless_line(), pings), RATE)
        share = (processor_seconds(process) - started) / (pings / RATE)
        report = json.loads(fetch("health"))
    delay = report["delay_s"]
    print(f"{report['contacts']} contacts: p50 {delay['p50']} s, p99 {delay['p99']} s, on {share:.0%} of a core")
    print(json.dumps(report))


def processor_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def soak(args):
    """As fast as the stream takes them. The first tenth is the warm-up."""
    total, pings, sizes = args.pings or 10**6, endless_line(), []
    with streaming(args.model or "sonar-wreck") as (sonar, process, fetch):
        for sent in range(0, total, AHEAD):
            for position, ping in enumerate(itertools.islice(pings, AHEAD)):
                sonar.play([ping], math.inf, fixes=not position % 9)
            while (report := json.loads(fetch("health")))["pings"] + report["dropped_pings"] < sent:
                time.sleep(0.1)
            if not sent % (100 * AHEAD):
                fetch(f"pings/{max(sent - AHEAD, 0)}")
                fetch("state")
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
