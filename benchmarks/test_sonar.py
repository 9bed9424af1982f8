"""Side-scan sonar on the CPU: pytest benchmarks/test_sonar.py

A `Segmenter` row is a whole call. The others are a network alone, through the same export, with random weights.
"""

import itertools
import os
from pathlib import Path

import pytest

from benchmarks.inputs import write_survey
from lssdet_edge import Segmenter
from lssdet_edge.backends import BACKENDS
from lssdet_edge.export.capture import capture, to_onnx
from lssdet_edge.export.lower import lower
from lssdet_edge.export.quantise import quantise
from lssdet_edge.export.simplify import simplify
from lssdet_edge.sonar.synthetic import generate
from tests.ops.checks import untrained

TILE = generate(256, 256)[0]

each_runtime = pytest.mark.parametrize(
    ("backend", "precision"), [("openvino", "int8"), ("openvino", "fp32"), ("onnxruntime", "fp32")]
)
each_model = pytest.mark.parametrize(
    ("model", "threads"), list(itertools.product(["sonar-all", "sonar-small", "sonar-wreck"], [1, None]))
)


@each_runtime
@pytest.mark.benchmark(warmup=True, warmup_iterations=10, min_rounds=100)
def test_segmenter(benchmark, backend, precision):
    benchmark.group = f"one tile, {backend} {precision}"
    with Segmenter("sonar-small", backend, precision=precision, threads=1) as segmenter:
        assert len(benchmark(segmenter, TILE)) == 1


@each_runtime
@pytest.mark.parametrize("architecture", ["unet", "dscnn"])
@pytest.mark.benchmark(warmup=True, warmup_iterations=3, min_rounds=30)
def test_network_alone(benchmark, architecture, backend, precision):
    benchmark.group = f"one tile, {backend} {precision}"
    graph, tiles = simplify(to_onnx(capture(lower(untrained(architecture)), len(TILE)))), TILE[None, None]
    graph = quantise(graph, [(tiles,)]) if precision == "int8" else graph
    assert benchmark(BACKENDS[backend](graph.SerializeToString(), len(TILE), 1), tiles)[0].shape == tiles.shape


@each_model
def test_real_line_of_52_seconds(benchmark, model, threads):
    path = Path(os.environ.get("LSSDET_DATA", "/nonexistent"), "xtf", "scotsman-iver2.xtf")
    if not path.exists():
        pytest.skip("LSSDET_DATA does not name the folder of real data")
    benchmark.group = "lines"
    assert benchmark(Segmenter(model, threads=threads), path).pings.used == 461


@each_model
def test_generated_line_of_300_seconds(benchmark, model, threads, tmp_path):
    benchmark.group = "lines"
    assert benchmark(Segmenter(model, threads=threads), write_survey(tmp_path / "line.xtf", 300)).pings.used == 4500
