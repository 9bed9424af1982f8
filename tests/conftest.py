import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.kernels import host_build

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core, on which torch's threads would spin
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# They start first, so that no worker is left alone with one at the end.
SLOWEST = (
    "tests/train/",
    "tests/export/",
    "tests/test_api.py",
    "tests/test_docs.py",
    "tests/models/",
    "tests/backends/",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would start with the files that have the most tests


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LSSDET_CACHE", str(tmp_path_factory.mktemp("cache")))
        for limit in ("SECONDS", "THOROUGH_SECONDS"):  # what a test runs on must not hang on a stopwatch
            patch.setattr(f"lssdet_edge.backends.tuning.{limit}", 0)
        patch.setattr("lssdet_edge.backends.engine.timing.SECONDS", 0)
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("LSSDET_DATA", "/nonexistent"))
    if not (folder / "ssdd").is_dir():
        pytest.skip("LSSDET_DATA does not name the folder of real data")
    return folder.resolve()


@pytest.fixture(scope="session")
def detector():
    from lssdet_edge import Detector

    return Detector()


@pytest.fixture(scope="session")
def segmenter():
    from lssdet_edge import Segmenter

    return Segmenter()


@pytest.fixture(scope="session")
def twin():
    """What builds `_C` for the CPU."""
    probe = ["g++", "-fsyntax-only", "-xc++", "-"]
    if not shutil.which("g++") or subprocess.run(probe, input=b"_Float16 x;", capture_output=True).returncode:
        pytest.skip("needs a g++ with _Float16: 12 on x86-64, 13 on Arm")
    return host_build


@pytest.fixture(scope="session")
def kernels(twin):
    """`_C`, built for the CPU."""
    return twin.load(twin.library())


@pytest.fixture(scope="session")
def cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def lssdet(capfd):
    """Runs the command in this process, and gives its exit status, standard output and standard error."""
    from lssdet_edge.cli import main

    def run(*arguments):
        capfd.readouterr()
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return run


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all tests, which can reach only this machine."""
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        rule = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[rule])


@pytest.fixture
def new_page(browser):
    """Opens a page with storage of its own, and with Playwright's options such as `viewport` or `color_scheme`.

    The page's `problems` are its errors, and any request that would leave this machine.
    """
    pages = []

    def open_page(**options):
        page = browser.new_page(**options)
        pages.append(page)
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(error))
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        local = ("file:", "data:", "blob:", "http://127.0.0.1:")
        page.on("request", lambda request: request.url.startswith(local) or page.problems.append(request.url))
        return page

    yield open_page
    for page in pages:
        page.close()


@pytest.fixture
def page(new_page):
    """A page of a desktop's size."""
    return new_page()
