"""The CPU time of `lssdet stream` with no view, and with the view open in a browser, on real data. Linux only.

LSSDET_DATA=/path/to/data python -m benchmarks.view live [--seconds 60] [--model MODEL]
LSSDET_DATA=/path/to/data python -m benchmarks.view folder FILE [FILE ...] [--copies 10]

The two streams run at the same time, so that whatever else the machine is doing slows both alike. Start-up and the
first file or pings are left out.
"""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.stream import endless_line
from tests.stream.simulator import Simulator

RATE = 15  # pings a second
WARM_UP = 400  # pings


class Stream:
    """A stream in a folder of its own. With a browser, it has a view and a page on it."""

    def __init__(self, stack, arguments, browser):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (self.folder / "in").mkdir()
        options = ["--log", "log", "--health", "health", "--threads", "1", *(["--view", "0"] if browser else [])]
        command = [sys.executable, "-m", "lssdet_edge", "stream", *arguments, *options]
        self.process = stack.enter_context(
            subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        )
        stack.callback(self.process.terminate)
        if browser:
            browser.new_page().goto(self.process.stderr.readline().split()[-1])
        threading.Thread(target=self.process.stderr.read, daemon=True).start()

    def cpu_seconds(self):
        """Of all its threads, past and present. The clock's id is that of `clock_getcpuclockid`."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def wait_for(self, count, least):
        report = self.folder / "health"
        while not (report.exists() and json.loads(report.read_text())[count] >= least):
            time.sleep(0.1)


def live(args, stack, browser):
    """A simulated Omniscan and GPS replay the real line."""
    sonar = stack.enter_context(closing(Simulator()))
    stream = Stream(stack, [*sonar.options, *args.model], browser)

    def measure():
        pings = endless_line()
        sonar.keep_accepting()
        with sonar.playing(pings, 60):
            stream.wait_for("pings", WARM_UP)
        before = stream.cpu_seconds()
        sonar.play(itertools.islice(pings, RATE * args.seconds), RATE)
        return stream.cpu_seconds() - before

    return measure


def folder(args, stack, browser):
    """Copies of the files arrive in a watched folder."""
    stream = Stream(stack, ["in", "--settle", "0", *args.model], browser)

    def deliver(batch, copies):
        target = stream.folder / batch
        target.mkdir()
        for number, file in enumerate(args.files * copies):
            shutil.copy(file, target / f"{number}{file.suffix}")
        target.rename(stream.folder / "in" / batch)

    def measure():
        deliver("first", 1)
        stream.wait_for("files", len(args.files))
        before = stream.cpu_seconds()
        deliver("rest", args.copies)
        stream.wait_for("files", len(args.files) * (args.copies + 1))
        return stream.cpu_seconds() - before

    return measure


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("source", choices=("live", "folder"))
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--model", type=lambda name: ["--model", name], default=[])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--copies", type=int, default=10)
    args = parser.parse_args()
    with sync_playwright() as playwright, ExitStack() as stack, ThreadPoolExecutor() as pool:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        prepare = {"live": live, "folder": folder}[args.source]
        measures = [prepare(args, stack, each) for each in (None, browser)]
        without, viewed = pool.map(lambda measure: measure(), measures)
    print(f"{without:.2f} s of CPU with no view, {viewed:.2f} s with it open: {viewed / without - 1:+.1%}")


if __name__ == "__main__":
    main()
