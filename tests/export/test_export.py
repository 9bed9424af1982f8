import importlib.util
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from lssdet_edge import LssDetError, models
from lssdet_edge.backends import plans
from lssdet_edge.backends.onnx_fp16 import halve
from lssdet_edge.bundle import Bundle
from lssdet_edge.evaluation.scoring import score
from lssdet_edge.export import end_to_end, verify
from lssdet_edge.export.capture import capture, to_onnx
from lssdet_edge.export.lower import lower
from lssdet_edge.export.quantise import make_symmetric
from lssdet_edge.export.simplify import simplify
from lssdet_edge.models.arrays import on_arrays
from lssdet_edge.sar.synthetic import generate
from tests.ops.checks import untrained
from tests.samples import assert_same_ships, write_coco

needs_rtx = pytest.mark.skipif(not importlib.util.find_spec("tensorrt_rtx"), reason="needs tensorrt-rtx")


@pytest.fixture(scope="module", autouse=True)
def _one_trace():
    """What follows a network is the same in every precision, and takes seconds to trace."""
    traced, trace = {}, end_to_end.module_to_onnx

    def once(module, examples, batch_axis):
        key = module.rows, examples["scores"].shape, next(module.parameters()).sum().item()
        if key not in traced:
            traced[key] = trace(module, examples, batch_axis)
        return traced[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(end_to_end, "module_to_onnx", once)
        yield


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_raw_onnx_is_standard_and_takes_any_batch(lssdet, tmp_path, precision):
    path = tmp_path / "model.onnx"
    status, _, err = lssdet("export", "lssdet-edge", "--raw", "--precision", precision, "-o", path)
    assert status == 0, err
    model = onnx.load(path)
    assert {node.domain for node in model.graph.node} == {""}
    kinds = {onnx.TensorProto.DataType.Name(tensor.data_type) for tensor in model.graph.initializer}
    assert ("FLOAT16" in kinds, "INT8" in kinds) == (precision == "fp16", precision == "int8")
    assert b"site-packages" not in path.read_bytes()

    tiles = np.stack([generate(608, 608, seed)[0][None] for seed in range(3)])
    boxes, scores = onnxruntime.InferenceSession(path).run(None, {"tiles": tiles})
    expected_boxes, expected_scores = on_arrays(models.load("lssdet-edge"))(tiles)
    assert boxes.dtype == scores.dtype == np.float32
    assert np.abs(scores - expected_scores).max() < {"fp32": 1e-4, "fp16": 0.02, "int8": 0.2}[precision]
    errors = np.abs(boxes - expected_boxes).max(1)[expected_scores[:, 0] > 0.5]
    assert errors.mean() < {"fp32": 1e-3, "fp16": 0.1, "int8": 1}[precision]


def test_int8_calibrates_on_the_users_data(lssdet, tmp_path):
    labels = write_coco(tmp_path / "labels.json", 40, (600, 600))
    status, _, err = lssdet("export", "lssdet-edge", "--precision", "int8", "--data", labels, "-o", tmp_path / "m.onnx")
    assert status == 0, err
    assert f"on {labels}" in err
    exported, shipped = (
        onnx.load(tmp_path / "m.onnx"),
        onnx.load_from_string(Bundle.open("lssdet-edge").read("int8.onnx")),
    )
    assert not all(tensor in exported.graph.initializer for tensor in shipped.graph.initializer)
    assert {node.domain for node in exported.graph.node} == {""}

    image, ships = generate(608, 608)
    ((table,),) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"tiles": image[None, None]})
    assert_same_ships(table[table[:, 4] >= 0.45, :4], ships)


@pytest.mark.parametrize("arguments", [("lssdet-edge", "--raw"), ("sonar-small",)])
def test_max_detections_is_refused_where_it_means_nothing(lssdet, tmp_path, arguments):
    status, _, err = lssdet("export", *arguments, "--max-detections", 10, "-o", tmp_path / "m.onnx")
    assert (status, "--max-detections is for" in err, list(tmp_path.iterdir())) == (1, True, [])


def test_the_symmetric_form_has_signed_activations_and_no_zero_point():
    graphs = (onnx.load_from_string(Bundle.open("lssdet").read(name)) for name in ("int8.onnx", "fp32.onnx"))
    graph = make_symmetric(*graphs).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zeros = [constants[node.input[2]] for node in graph.node if "uantizeLinear" in node.op_type]
    assert len(zeros) > 100
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zeros)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda boxes, scores: (boxes, scores * 0.3), r"loses -?0\.\d points of AP and [1-9]\d+\.\d points of recall"),
        (lambda boxes, scores: (boxes + 2, scores), r"loses [1-9]\d*\.\d points of AP"),
    ],
    ids=["scores sink", "boxes move"],
)
def test_a_graph_that_loses_ap_or_recall_is_refused(damage, message):
    manifest = replace(Bundle.open("lssdet-edge").manifest, tile=320, threshold=0.4)
    network, samples = on_arrays(models.load("lssdet-edge")), verify.generated_samples(manifest)[:8]
    baseline = score(network, samples, 320)
    verify.check_accuracy(network, baseline, samples, "int8", manifest)
    with pytest.raises(LssDetError, match=message):
        verify.check_accuracy(lambda tiles: damage(*network(tiles)), baseline, samples, "int8", manifest)


def test_a_refused_export_leaves_the_old_file(lssdet, tmp_path, monkeypatch):
    samples = verify.generated_samples(Bundle.open("lssdet-edge").manifest)[:2]
    monkeypatch.setattr(verify, "generated_samples", lambda _: [replace(s, xyxy=s.xyxy + 99) for s in samples])
    (path := tmp_path / "model.onnx").write_text("old")
    status, _, err = lssdet("export", "lssdet-edge", "--precision", "int8", "-o", path)
    assert (status, path.read_text()) == (1, "old")
    assert "add --data" in err


@needs_rtx
@pytest.mark.parametrize(
    ("model", "precision"),
    [
        ("lssdet-edge", "fp32"),
        ("lssdet-edge", "fp16"),
        ("lssdet-edge", "int8"),
        ("lssdet", "fp16"),
        ("lssdet", "int8"),
        *(("sonar-small", precision) for precision in ("fp32", "fp16", "int8")),
    ],
)
def test_tensorrt_rtx_builds_an_engine(lssdet, tmp_path, monkeypatch, model, precision):
    monkeypatch.setattr(
        verify, "GENERATED_SCENES", 20 if precision == "int8" else 6
    )  # only this checks the signed form
    path, raw = tmp_path / "model.engine", ["--raw"] * (model == "lssdet")
    status, _, err = lssdet(
        "export", model, *raw, "--format", "tensorrt", "--precision", precision, "--arch", "sm_86", "-o", path
    )
    assert status == 0, err
    plan = path.read_bytes()
    assert len(plan) > sum(parameter.numel() for parameter in models.load(model).parameters())
    assert all(name in plan for name in (b"tiles", b"detections" if model == "lssdet-edge" else b"scores"))


@needs_rtx
def test_tensorrt_rtx_builds_the_papers_dscnn_and_reports_progress(monkeypatch, caplog):
    monkeypatch.setattr(plans, "REPORT_SECONDS", 0)
    caplog.set_level("INFO", plans.log.name)
    graph = halve(simplify(to_onnx(capture(lower(untrained("dscnn")), 500))).SerializeToString())
    assert (
        len(plans.build_engine(plans.find_tensorrt(["sm_86"]), graph, 500, 2, ["sm_86"], capturable=True)) > 2 * 10**6
    )
    assert ", step 1 of " in caplog.text


@needs_rtx
def test_a_gpu_that_cannot_be_built_for_is_named(lssdet, tmp_path):
    status, _, err = lssdet("export", "lssdet-edge", "--arch", "sm_53", "-o", tmp_path / "model.engine")
    assert (status, err.count("\n")) == (1, 1)
    assert "not sm_53" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("version", "local", "wanted", "message"),
    [
        ("10.3.0", "sm_87", ["sm_87"], None),
        ("11.0.0.1", "sm_90", [], None),
        ("8.6.1", "sm_87", [], "too old"),
        ("10.3.0", "sm_87", ["sm_86"], "which has sm_87"),
        ("10.3.0", None, [], "which has none"),
    ],
)
def test_full_tensorrt_is_chosen_only_for_the_local_gpu(monkeypatch, version, local, wanted, message):
    library = SimpleNamespace(__version__=version)
    installed = SimpleNamespace(util=SimpleNamespace(find_spec="tensorrt".__eq__), import_module=lambda _: library)
    monkeypatch.setattr(plans, "importlib", installed)
    monkeypatch.setattr(plans, "local_architecture", lambda: local)
    if message:
        with pytest.raises(LssDetError, match=message):
            plans.find_tensorrt(wanted)
    else:
        assert plans.find_tensorrt(wanted) is library
