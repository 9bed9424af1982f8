"""The GPU back ends on a real GPU. benchmarks/gpu_check.sh runs these where only torch and CuPy are installed."""

import json

import numpy as np
import pytest
import torch

from lssdet_edge import backends, models
from lssdet_edge.bundle import Bundle
from lssdet_edge.model import BundledModel, Runtime
from lssdet_edge.postprocess.tiles import TileDetector, disagreement
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.sonar import synthetic as seabed

each_model = pytest.mark.parametrize("model", ["lssdet-edge", "lssdet", "sonar-object", "sonar-small", "sonar-wreck"])


@pytest.fixture(params=["cuda", "tensorrt"])
def name(request):
    if lack := backends.BACKENDS[request.param].missing():
        pytest.skip(lack)
    return request.param


@each_model
def test_batches_match_pytorch_and_repeat_exactly(cuda, name, model):
    backend = backends.load(Bundle.open(model), name, "fp16")
    make = generate if "lssdet" in model else seabed.generate
    tiles = np.stack([make(backend.tile, backend.tile, seed)[0][None] for seed in range(backend.capacity + 5)])
    outputs = backend(tiles)
    with torch.no_grad():
        np.testing.assert_allclose(outputs[-1], models.load(model)(torch.from_numpy(tiles))[-1], atol=0.03)
    assert np.array_equal(backend(tiles)[0], outputs[0])
    assert np.array_equal(backend.run_on_device(torch.from_numpy(tiles).cuda())[0].get(), outputs[0])
    np.testing.assert_allclose(backend(tiles[2:3])[-1], outputs[-1][2:3], rtol=0, atol=0 if name == "cuda" else 0.03)


@pytest.mark.parametrize("model", ["lssdet-edge", "lssdet"])
def test_boxes_that_are_selected_and_refined_on_the_device_are_the_hosts(cuda, model):
    loaded = BundledModel(model)
    loaded.load(Runtime("cuda"))
    detector = TileDetector(loaded.network, loaded.refiner)
    tiles = [generate(608 - 3 * seed, 608, seed)[0] for seed in range(loaded.network.capacity + 5)]
    for tile, found, prediction in zip(tiles, detector(tiles, 0.3), loaded.network.predict(tiles), strict=True):
        assert disagreement(found, detector.of_prediction(prediction, tile, 0.3)) is None


def test_a_tensor_from_a_busy_side_stream_is_waited_for(cuda, name):
    backend = backends.load(Bundle.open("lssdet-edge"), name, "fp16")
    tiles = generate(608, 608)[0][None, None]
    source, target = torch.from_numpy(tiles).cuda(), torch.zeros(tiles.shape, dtype=torch.uint8, device="cuda")
    expected = backend(tiles)[1]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert np.array_equal(backend(target.copy_(source))[1], expected)


@pytest.mark.parametrize(
    ("model", "labels", "figure"),
    [("lssdet-edge", "ssdd", "AP"), ("lssdet", "ssdd", "AP"), ("sonar-small", "sdvd", "Dice")],
)
def test_accuracy_stays_within_0_3_points_of_float32(name, lssdet, data, model, labels, figure):
    for needed in ("rasterio", "pyxtf", "faster_coco_eval"):
        pytest.importorskip(needed)
    ways = (("--backend", name), ("--backend", "onnxruntime", "--precision", "fp32"))
    ours, full = (json.loads(lssdet("eval", model, data / labels, "--json", *way)[1])[figure] for way in ways)
    assert ours == pytest.approx(full, abs=0.3)
