"""The manual's examples run, and its links lead somewhere.

In a walkthrough, `sh` and `python` blocks are run in order. A `text` block is part of what the block before it printed.
"""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import pytest

from lssdet_edge import cli
from tests.stream.simulator import free_port

ROOT = Path(__file__).parents[1]
WALKTHROUGHS = sorted(ROOT.glob("docs/guides/*.md"))
OTHER_PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "export/README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("lssdet_edge/weights/*/README.md")),
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
OUTPUT = re.compile(r" (?:-o|--(?:preview|report|unseen|dropped|chips|mosaic|coverage|log|health)) (\S+)")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    """The language and the text of each code block."""
    return BLOCK.findall(page.read_text("utf-8"))


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def without_numbers(text):
    """Counts and scores move a little with the weights."""
    return re.sub(r"\d+(\.\d+)?", "N", text)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert cli.main(["demo"]) == 0
    return folder


@pytest.fixture
def beside_the_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def watch_until_pings_come(arguments):
    """Runs a command that ends in --view and never exits, and stops it as its user would."""
    port = free_port(socket.SOCK_STREAM)
    with subprocess.Popen([sys.executable, "-m", "lssdet_edge", *arguments, str(port)]) as stream:
        try:
            pings, deadline = 0, time.monotonic() + 60
            while not pings and stream.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
                with suppress(URLError), urlopen(f"http://127.0.0.1:{port}/health", timeout=30) as answer:
                    pings = json.load(answer)["pings"]
        finally:
            stream.terminate()
    assert pings > 0
    assert stream.returncode == 0


def run_commands(lssdet, text):
    """Runs a `sh` block, and gives what it printed."""
    if not text.startswith("lssdet "):
        return subprocess.run(["sh", "-ec", text], check=True, capture_output=True, text=True).stdout
    printed = ""
    for line in text.splitlines():
        arguments = shlex.split(line)[1:]
        if arguments[-1] == "--view":
            watch_until_pings_come(arguments)
        else:
            status, out, err = lssdet(*arguments)
            assert status == 0, err
            printed += out + err
        assert [path for path in OUTPUT.findall(line) if not Path(path).exists()] == []
    return printed


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=name_of)
def test_a_walkthrough_runs_and_prints_what_it_says(page, lssdet, capfd, beside_the_demo):
    names, printed = {}, ""
    for language, text in blocks_of(page):
        if language == "sh":
            printed = run_commands(lssdet, text)
        elif language == "python":
            exec(text, names)
            printed = capfd.readouterr().out
        elif language == "text":
            assert without_numbers(text.strip()) in without_numbers(printed)


def test_the_python_examples_run(beside_the_demo):
    names = {}
    for page in OTHER_PAGES:
        for language, text in blocks_of(page):
            if language == "python":
                exec(text, names)
    assert names["ships"].lonlat.shape == (19, 2)
    assert names["targets"].lonlat.shape == (9, 2)


@pytest.mark.parametrize("page", OTHER_PAGES + WALKTHROUGHS, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []
