"""The GPU back ends' own logic. `cuda` runs its real kernels on the CPU twin, and `tensorrt` a stand-in engine."""

import functools
import itertools
import json
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lssdet_edge import Detector, LssDetError, Segmenter, backends, models
from lssdet_edge.backends import cuda, golden, machine, plans, race, tensorrt, tuning
from lssdet_edge.backends.engine import selection, timing
from lssdet_edge.bundle import CAPTURED, FLOAT_REFINER, GOLDEN, GRAPH, REFINER_GRAPH, Bundle, write_bundle
from lssdet_edge.errors import ExportError
from lssdet_edge.export.capture import capture, to_onnx
from lssdet_edge.export.lower import lower
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.postprocess.tiles import disagreement
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.sonar import synthetic as seabed
from tests.backends import fake_cuda
from tests.samples import add_ship, assert_same_ships, picture, sea

TILE = 64
SCENE, SHIPS = generate(150, 150, seed=1)

each_backend = pytest.mark.parametrize("name", ["cuda", "tensorrt"])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The shipped models with a tile that the CPU twin gets through quickly."""

    @functools.cache
    def graph_of(model):
        return to_onnx(capture(lower(models.load(model)), TILE)).SerializeToString()

    def bundle(model, image, with_refiner=False):
        shipped, network, folder = Bundle.open(model), models.load(model), tmp_path_factory.mktemp(model)
        files = {
            CAPTURED: shipped.read(CAPTURED),
            GRAPH.format("fp32"): graph_of(model),
        }
        if with_refiner:
            files |= {name: shipped.read(name) for name in (REFINER_GRAPH, FLOAT_REFINER)}
        files[GOLDEN] = golden.record(image[None, None], {"fp32": on_arrays(network)(image[None, None])})
        write_bundle(folder, replace(shipped.manifest, tile=TILE), files)
        return folder

    x, y = np.clip(SHIPS[0, :2] - 8, 0, 150 - TILE).astype(int)
    ships, sonar = SCENE[y : y + TILE, x : x + TILE].copy(), seabed.generate(TILE, TILE)[0]
    return SimpleNamespace(
        ships=bundle("lssdet-edge", ships),
        refined=bundle("lssdet-edge", ships, True),
        sonar=bundle("sonar-small", sonar),
    )


@pytest.fixture
def gpu(monkeypatch, kernels, tmp_path):
    library = SimpleNamespace(__name__="tensorrt", __version__="10.3.0", Runtime=fake_cuda.Runtime)
    gpu = SimpleNamespace(kernels=fake_cuda.Kernels(kernels), library=library, builds=[], cache=tmp_path / "cache")
    for name in ("cupy", "cupyx"):
        monkeypatch.setitem(sys.modules, name, getattr(fake_cuda, name))
    monkeypatch.setenv("LSSDET_CACHE", str(gpu.cache))
    monkeypatch.setattr(cuda, "import_kernels", lambda: gpu.kernels)
    monkeypatch.setattr(cuda, "SMALL_BATCH", 1)
    for module in (cuda, tensorrt):
        monkeypatch.setattr(module, "MAX_BATCH", 2)
    monkeypatch.setattr(plans, "find_tensorrt", lambda _: library)
    monkeypatch.setattr(plans, "logger", lambda _: None)
    monkeypatch.setattr(plans, "build_engine", lambda _, graph, *rest, capturable: gpu.builds.append(rest) or graph)
    return gpu


def tiles_of(count):
    return np.stack([SCENE[None, 15 * index : 15 * index + TILE, 40 : 40 + TILE] for index in range(count)])


@each_backend
def test_any_batch_gives_each_tile_its_own_result(gpu, small, name):
    backend, tiles = backends.load(Bundle.open(small.ships), name), tiles_of(5)
    boxes, scores = backend(tiles)
    np.testing.assert_allclose(scores, on_arrays(models.load("lssdet-edge"))(tiles)[1], atol=0.01)
    alone = backend(tiles[3:4])
    np.testing.assert_allclose(alone[0], boxes[3:4], rtol=0, atol=0 if name == "cuda" else 0.01)
    on_device = backend.run_on_device(fake_cuda.Foreign(tiles[:3]))
    assert all(
        np.array_equal(ours.values[:2], theirs[:2]) for ours, theirs in zip(on_device, (boxes, scores), strict=True)
    )
    with pytest.raises(LssDetError, match=r"uint8 of shape \(B, 1, 64, 64\)"):
        backend(tiles[:, :, 1:])


@each_backend
def test_a_scene_gives_the_same_ships_from_the_host_and_the_device(gpu, small, name, monkeypatch):
    y = int(np.clip(SHIPS[0, 1] - 12, 0, 100))
    scene = SCENE[y : y + 50, :]  # a view, lower than a tile and three wide
    detector = Detector(small.ships, name)
    found = detector(scene)
    assert (detector.backend, detector.precision) == (name, "fp16")
    assert_same_ships(found.xyxy, Detector(small.ships, "onnxruntime")(scene).xyxy, 0.97)

    # The array is still being filled on its owner's stream, and is wider than the view of it.
    wide = np.zeros((50, 170), np.uint8)
    fake_cuda.CURRENT.add(lambda: wide.__setitem__(np.s_[:, 7:157], scene))
    # With no refiner and no skipping, only the sample that shows what the values are comes to the host, and no tile.
    copied, get = [], fake_cuda.Array.get
    monkeypatch.setattr(fake_cuda.Array, "get", lambda self: copied.append(self.shape) or get(self))
    detector._skip = ()
    assert np.array_equal(detector(fake_cuda.Foreign(wide[:, 7:157])).xyxy, found.xyxy)
    edges = [shape for shape in copied if 1 in shape]  # by which the host tells whether a tile is padded
    assert copied == [scene.shape, *(edges if name == "tensorrt" else [])]


def test_plain_sea_on_the_device_is_skipped_and_read_in_bounded_blocks(gpu, monkeypatch):
    copied, get = [], fake_cuda.Array.get
    monkeypatch.setattr(fake_cuda.Array, "get", lambda self: copied.append(self.size) or get(self))
    amplitude = sea(3000, 3000)
    truth = add_ship(amplitude, 1300, 1300)
    ships = Detector(backend="openvino", memory_mb=128)(fake_cuda.Foreign(picture(amplitude)))
    assert_same_ships(ships.xyxy, truth[None])
    assert ships.tiles.plain > 30
    assert 0 < max(copied) < amplitude.size / 4


def test_the_gpu_is_free_for_others_while_a_caller_holds_a_prediction(gpu, small):
    backend, tiles = backends.load(Bundle.open(small.ships), "tensorrt"), tiles_of(5)
    expected = backend(tiles)[1]
    outer = backend.predict(list(tiles[:, 0]))
    first = next(outer)
    np.testing.assert_allclose(backend(tiles[::-1])[1], expected[::-1], atol=0.01)
    np.testing.assert_array_equal([each.scores for each in (first, *outer)], expected)


def test_boxes_from_a_device_array_are_refined_too(gpu, small):
    detector, scene = Detector(small.ships, "cuda"), SCENE[int(np.clip(SHIPS[0, 1] - 12, 0, 100)) :][:50]
    plain = detector(scene).xyxy
    detector.model.refiner = Detector(backend="onnxruntime").model.refiner
    assert not np.array_equal(refined := detector(scene).xyxy, plain)
    assert np.array_equal(detector(fake_cuda.Foreign(scene)).xyxy, refined)


def test_cuda_selects_and_refines_on_the_device_and_copies_back_only_detections(gpu, small, monkeypatch):
    detector, scene = Detector(small.refined, "cuda"), SCENE[int(np.clip(SHIPS[0, 1] - 12, 0, 100)) :][:50]
    expected = Detector(small.refined, "onnxruntime", precision="fp32")(scene)
    sizes, runtime = [], fake_cuda.cupy.cuda.runtime
    copy = runtime.memcpyAsync
    monkeypatch.setattr(runtime, "memcpyAsync", lambda *arguments: sizes.append(arguments[2]) or copy(*arguments))
    detector.model.refiner = lambda *_: pytest.fail("the host refined")
    detector._skip = ()
    found = detector(fake_cuda.Foreign(scene))
    assert len(expected)
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.5)
    assert {size % (4 * selection.ROWS * selection.COLUMNS) for size in sizes} == {0}


def test_a_tile_with_more_ships_than_the_kernels_table_loses_none(gpu, small, monkeypatch):
    tile = tiles_of(3)[2, 0]
    expected = Detector(small.ships, "cuda", conf=0.001)(tile)
    monkeypatch.setattr(selection, "ROWS", 1)
    detector = Detector(small.ships, "cuda", conf=0.001)
    assert next(detector.model.network.detect([tile], 0.001, refine=False)) is None
    assert disagreement(detector(tile), expected) is None


def test_kernels_that_refine_wrongly_are_not_used(gpu, small, caplog):
    gpu.kernels.refine = lambda *_: None
    assert Detector(small.refined).backend == "tensorrt"
    assert "cuda fp16 fails the golden tile (its final boxes are off by" in caplog.text


def test_plans_are_timed_at_the_first_load_and_the_fastest_is_kept(gpu, small, monkeypatch):
    timed, seconds_of = [], cuda.Cuda._seconds_of

    def the_more_launches_the_faster(backend, plan, batch):
        assert seconds_of(backend, plan, batch) > 0
        timed.append((batch, plan.launch_count))
        return 1 / plan.launch_count

    def launch_counts():
        return [plan.launch_count for plan in backends.load(Bundle.open(small.ships), "cuda").plans]

    estimated = launch_counts()
    monkeypatch.setattr(timing, "SECONDS", 600)
    monkeypatch.setattr(cuda, "TIMED_RUNS", 1)
    monkeypatch.setattr(cuda.Cuda, "_seconds_of", the_more_launches_the_faster)
    chosen = launch_counts()
    assert chosen == [max(count for size, count in timed if size == batch) for batch in (1, 2)] != estimated
    timed.clear()
    assert (launch_counts(), timed) == (chosen, [])


@each_backend
def test_a_segmenter_runs_too(gpu, small, name):
    image = seabed.generate(64, 100)[0]
    mask, expected = (
        Segmenter(small.sonar, name)(fake_cuda.Foreign(image)).mask,
        Segmenter(small.sonar, "openvino")(image).mask,
    )
    assert (mask != expected).sum() < 0.02 * expected.sum()


def test_auto_takes_cuda_and_launches_what_the_plan_says(gpu, small):
    backend = backends.load(Bundle.open(small.ships))
    before = gpu.kernels.launches
    backend(tiles_of(1))
    assert (backend.name, gpu.kernels.launches - before) == ("cuda", backend.plans[0].launch_count)


def test_a_graph_that_replays_nothing_fails_the_golden_tile(gpu, small, monkeypatch, caplog):
    monkeypatch.setattr(
        fake_cuda.Stream, "end_capture", lambda self: setattr(self, "captured", None) or SimpleNamespace(launch=id)
    )
    assert Detector(small.ships).backend == "openvino"
    assert "cuda fp16 fails the golden tile" in caplog.text
    assert "tensorrt fp32 fails the golden tile" in caplog.text


def test_an_error_in_reading_leaves_the_back_end_usable(gpu, small):
    backend, tiles = backends.load(Bundle.open(small.ships), "tensorrt"), tiles_of(3)
    expected = backend(tiles)[1]
    with pytest.raises(ZeroDivisionError):
        [1 / 0 for _ in backend.predict([SCENE[:TILE, :TILE]] * 6)]
    with pytest.raises(ValueError, match="broadcast"):
        list(backend.predict([SCENE[:TILE, :TILE]] * 3 + [SCENE]))
    assert np.array_equal(backend(tiles)[1], expected)


def test_a_plan_is_built_once_and_again_when_stale_or_cut_off(gpu, small, caplog, monkeypatch):
    def builds_for_a_load(**options):
        before = len(gpu.builds)
        Detector(small.ships, "tensorrt", **options)
        return len(gpu.builds) - before

    assert [builds_for_a_load(), builds_for_a_load()] == [1, 0]
    assert gpu.builds == [(TILE, 2, ["sm_86"])]
    assert caplog.text.count("can take minutes") == 1
    (path,) = gpu.cache.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert [builds_for_a_load(), builds_for_a_load(), builds_for_a_load(precision="fp32")] == [1, 0, 1]
    gpu.library.__version__ = "11.0.0"
    assert builds_for_a_load() == 1
    monkeypatch.setattr(fake_cuda.Device, "compute_capability", "87")
    assert builds_for_a_load() == 1
    answers = iter([None])  # TensorRT refuses the stored plan, as after a change of driver
    monkeypatch.setattr(
        fake_cuda.Runtime, "deserialize_cuda_engine", lambda _, plan: next(answers, fake_cuda.Engine(plan))
    )
    assert builds_for_a_load() == 1
    monkeypatch.setenv("LSSDET_CACHE", str(path / "not a folder"))
    assert builds_for_a_load() == 1
    assert "set LSSDET_CACHE" in caplog.text


def test_rtx_kernels_are_specialised_before_a_capture_and_only_once(gpu, small):
    gpu.library.__name__ = "tensorrt_rtx"
    gpu.library.DynamicShapesKernelSpecializationStrategy = fake_cuda.Strategy

    def compiled_by_a_load():
        backend = backends.load(Bundle.open(small.ships), "tensorrt")
        return backend._contexts[1].config.get_runtime_cache().compiled

    assert compiled_by_a_load() == [1, 2]
    (path,) = gpu.cache.glob("*.kernels")
    written = path.stat().st_ino
    assert (compiled_by_a_load(), path.stat().st_ino) == ([], written)
    path.write_bytes(path.read_bytes()[:-1])
    assert [compiled_by_a_load(), compiled_by_a_load()] == [[1, 2], []]


def test_a_start_builds_no_plan_to_time_it_but_follows_what_doctor_timed(gpu, small, lssdet, monkeypatch):
    assert (Detector(small.ships).backend, gpu.builds) == ("cuda", [])
    monkeypatch.setattr(tuning, "THOROUGH_SECONDS", 60)
    outcomes = [False, True]  # TensorRT wins in float16 only
    monkeypatch.setattr(race, "_is_clearly_faster", lambda *_: outcomes.pop())
    (model,) = json.loads(lssdet("doctor", small.ships, "--json")[1])["models"].values()
    detector = Detector(small.ships)
    assert model["auto"] == f"{detector.backend} {detector.precision}" == "tensorrt fp16"


def test_a_gpu_that_cupy_sees_and_no_back_end_can_use_is_warned_of(gpu, small, monkeypatch, caplog):
    def no_tensorrt(_):
        raise ExportError("no TensorRT is installed")

    monkeypatch.setattr(machine, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(cuda, "import_kernels", lambda: None)
    assert (Detector(small.ships).backend, "not used" in caplog.text) == ("tensorrt", False)
    monkeypatch.setattr(plans, "find_tensorrt", no_tensorrt)
    assert Detector(small.ships).backend == "openvino"
    assert re.search("GPU is not used: cuda .* without nvcc; tensorrt .* no TensorRT", caplog.text)


def test_the_stand_in_has_only_what_tensorrt_has():
    trt = pytest.importorskip("tensorrt_rtx")
    pairs = {
        fake_cuda.Context: trt.IExecutionContext,
        fake_cuda.Engine: trt.ICudaEngine,
        fake_cuda.Runtime: trt.Runtime,
        fake_cuda.RuntimeConfig: trt.IRuntimeConfig,
        fake_cuda.RuntimeCache: trt.IRuntimeCache,
        fake_cuda.Strategy: trt.DynamicShapesKernelSpecializationStrategy,
    }
    assert [
        name for ours, real in pairs.items() for name in vars(ours) if name[0] != "_" and not hasattr(real, name)
    ] == []


def test_bench_times_every_back_end(gpu, small, lssdet, monkeypatch):
    monkeypatch.setattr("lssdet_edge.cli.bench.FEWEST_CALLS", 1)
    monkeypatch.setattr("lssdet_edge.cli.bench.WARM_UP", 0)
    ticks = itertools.count()  # each call takes 4 ms by this clock
    monkeypatch.setattr("lssdet_edge.cli.bench.time", SimpleNamespace(perf_counter=lambda: 0.004 * next(ticks)))
    status, out, _ = lssdet("bench", small.sonar, "--batch", 2, "--seconds", 0, "--json")
    result = json.loads(out)
    assert (status, result["machine"].endswith("CPU twin")) == (0, True)
    on_gpu = [(name, place) for name in ("cuda", "tensorrt") for place in ("host", "device")]
    assert [(row["Back end"], row["Tiles on"]) for row in result["rows"]] == [
        *on_gpu,
        ("openvino", "host"),
        ("onnxruntime", "host"),
    ]
    assert {(row["p50 ms"], row["Tiles a second"]) for row in result["rows"]} == {(4.0, 500.0)}


def test_a_bundle_of_release_0_1_opens_and_can_be_updated(gpu, lssdet, tmp_path, monkeypatch):
    shipped = Bundle.open("lssdet-edge")
    write_bundle(
        old := tmp_path / "old", shipped.manifest, {n: shipped.read(n) for n in shipped.checksums if n != CAPTURED}
    )
    record = json.loads((old / "manifest.json").read_text())
    released = ("architecture", "classes", "tile", "threshold", "without", "validation", "task", "input", "sha256")
    (old / "manifest.json").write_text(json.dumps({"format": 1} | {key: record[key] for key in released}))
    assert_same_ships(Detector(old, "openvino")(SCENE).xyxy, SHIPS)
    with pytest.raises(LssDetError, match="--format bundle"):
        Detector(old, "cuda")
    assert lssdet("export", old, "--format", "bundle", "-o", tmp_path)[0] == 1
    assert lssdet("export", old, "--format", "bundle", "-o", old)[0] == 0
    assert Bundle.open(old).checksums.keys() == shipped.checksums.keys()


@each_backend
def test_with_no_cupy_a_gpu_back_end_says_what_to_install(monkeypatch, caplog, name):
    monkeypatch.setattr(machine, "has_nvidia_gpu", lambda: False)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(LssDetError, match=rf"{name} is not available: CuPy .*\[cuda\]"):
        Detector(backend=name)
    assert (Detector().backend, caplog.text) == ("openvino", "")
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace())  # as a folder of that name would import
    assert (Detector().backend, caplog.text) == ("openvino", "")
