"""Side-scan sonar on the CPU: pytest benchmarks/test_sonar.py

A `Segmenter` row is a whole call. The others are a network alone, through the same export, with random weights.
"""

import itertools
import os
from pathlib import Path

import pytest

from lssdet_edge import Segmenter
from lssdet_edge.backends import BACKENDS
from lssdet_edge.export.capture import to_onnx
from lssdet_edge.export.lower import lower
from lssdet_edge.export.quantise import quantise
from lssdet_edge.export.simplify import simplify
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.synthetic import generate
from tests.ops.checks import untrained

TILE = generate(256, 256)[0]

each_runtime = pytest.mark.parametrize(
    ("backend", "precision"), [("openvino", "int8"), ("openvino", "fp32"), ("onnxruntime", "fp32")]
)
each_model = pytest.mark.parametrize(
    ("model", "threads"), list(itertools.product(["sonar-small", "sonar-wreck"], [1, None]))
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
    graph, tiles = simplify(to_onnx(lower(untrained(architecture)), len(TILE))), TILE[None, None]
    graph = quantise(graph, [tiles]) if precision == "int8" else graph
    assert benchmark(BACKENDS[backend](graph.SerializeToString(), len(TILE), 1), tiles)[0].shape == tiles.shape


@each_model
def test_real_line_of_52_seconds(benchmark, model, threads):
    path = Path(os.environ.get("LSSDET_DATA", "/nonexistent"), "xtf", "scotsman-iver2.xtf")
    if not path.exists():
        pytest.skip("LSSDET_DATA does not name the folder of real data")
    benchmark.group = "lines"
    assert benchmark(Segmenter(model, threads=threads), path).pings.used == 461


def write_survey(path, seconds):
    """A towed survey: 50 m of range a side in 2048 samples, 15 pings a second, and 4 knots."""
    seabed = generate(2000, 1400)[0][::4] * 100.0
    sides = [xtf.echo(row, 0.035, 7, 50, 2048).astype("<u2") for row in seabed]
    with path.open("wb") as file:
        file.write(xtf.file_header([{"TypeOfChannel": side, "BytesPerSample": 2} for side in (1, 2)]))
        for number in range(15 * seconds):
            echoes = sides[(number + 99) % len(sides)][::-1], sides[number % len(sides)]
            channels = [({"ChannelNumber": index, "SlantRange": 50}, samples) for index, samples in enumerate(echoes)]
            file.write(xtf.packet(xtf.navigation(number, number / 15, 4 * xtf.KNOT, 30, 7), channels))
    return path


@each_model
def test_generated_line_of_300_seconds(benchmark, model, threads, tmp_path):
    benchmark.group = "lines"
    assert benchmark(Segmenter(model, threads=threads), write_survey(tmp_path / "line.xtf", 300)).pings.used == 4500
