"""One 608 px tile on the CPU: pytest benchmarks/test_cpu.py

A `Detector` row is a whole call, from the array to the boxes. A peer's row is its network alone.
"""

import os

import pytest

from benchmarks import peers
from lssdet_edge import Detector
from lssdet_edge.sar.synthetic import generate

TILE, SHIPS = generate(608, 608)

pytestmark = [
    pytest.mark.parametrize("threads", sorted({1, os.cpu_count()})),
    pytest.mark.benchmark(warmup=True, warmup_iterations=10, min_rounds=100),
]


@pytest.fixture(scope="module")
def yolo():
    pytest.importorskip("ultralytics", reason="needs the bench extra")
    return peers.yolo26n_int8(TILE)


@pytest.fixture(scope="module")
def plain_lssdet():
    return peers.plain_export("lssdet", TILE)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("model", ["lssdet-edge", "lssdet"])
def test_detector(benchmark, model, backend, threads):
    benchmark.group = f"{model}, {threads} threads"
    with Detector(model, backend, threads=threads) as detector:
        assert len(benchmark(detector, TILE)) == len(SHIPS)


def test_yolo26n_int8(benchmark, yolo, threads):
    benchmark.group = f"lssdet-edge, {threads} threads"
    assert benchmark(peers.runner(yolo, peers.as_colour(TILE), threads))[0].size == 5 * (76**2 + 38**2 + 19**2)


def test_plain_fp32_export(benchmark, plain_lssdet, threads):
    benchmark.group = f"lssdet, {threads} threads"
    assert benchmark(peers.runner(plain_lssdet, TILE[None, None], threads))["scores"].max() > 0.5
