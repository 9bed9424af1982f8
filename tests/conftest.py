import os
from pathlib import Path

import pytest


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
