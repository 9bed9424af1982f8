"""Boxes as a segmenter's labels, and the objects that are rendered for it."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from lssdet_edge import LssDetError, datasets, evaluate
from lssdet_edge.datasets.sonar_boxes import ellipse_in
from lssdet_edge.models.blocks import DilatedSeparable
from lssdet_edge.sonar.synthetic import generate
from lssdet_edge.train.mask_batches import MaskBatches
from lssdet_edge.train.parts import load_parts
from scripts.seabed_objects import Solid, cast


@pytest.fixture
def boxed(tmp_path):
    """Four pictures with one body each, of which the last is labelled as another class."""
    images, annotations = [], []
    for number in range(4):
        image, mask = generate(170, 170, number)
        Image.fromarray(image).save(tmp_path / f"{number}.png")
        left, top, right, bottom = Image.fromarray(mask).getbbox()
        images.append({"id": number, "file_name": f"{number}.png", "width": 170, "height": 170})
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": number // 3,
                "bbox": [left, top, right - left, bottom - top],
            }
        )
    categories = [{"id": 0, "name": "body"}, {"id": 1, "name": "dummy"}]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    return tmp_path


@pytest.mark.parametrize("flip", [1, -1])
def test_an_ellipse_leans_as_the_echoes_do(flip):
    y, x = np.mgrid[:100, :100]
    hull = (abs(x - y) < 8)[:, ::flip]
    blob = ellipse_in(np.where(hull, 200, 50).astype(np.uint8), np.array([0, 0, 100, 100]))
    assert blob.values[hull].mean() > 0.9
    assert blob.values.mean() < 0.45


def test_boxes_train_as_one_class(boxed):
    training, validation = load_parts([boxed], [], None, None, "segment")
    assert (training.classes, len(training.samples), len(validation.samples)) == (["target"], 3, 1)
    tiles, masks = MaskBatches(training.samples, 4, 0)[0]
    assert tiles.shape == masks.shape
    assert 0 < masks.mean() < 0.3


def test_masks_win_where_a_set_has_both(boxed):
    for number in range(4):
        Image.fromarray(generate(170, 170, number)[1]).save(boxed / f"{number}_mask.png")
    assert all(sample.exact for sample in datasets.load(boxed, ["train"], task="segment").samples)


def test_contacts_are_scored_against_boxes_by_their_centres(lssdet, boxed):
    labels = json.loads((boxed / "labels.json").read_text())
    labels["annotations"][3]["bbox"] = [0, 0, 9, 9]
    (boxed / "labels.json").write_text(json.dumps(labels))
    figures = evaluate("sonar-small", boxed)
    assert (figures["centre_recall"], figures["centre_precision"], figures["F1"]) == (75, 75, 75)
    status, out, _ = lssdet("eval", "sonar-small", boxed / "labels.json", "--classes", "body")
    assert (status, out.split()[:4]) == (0, ["centre_precision", "75.0", "centre_recall", "100.0"])
    with pytest.raises(LssDetError, match="has no class ship, only body, dummy"):
        evaluate("sonar-small", boxed, classes=["ship"])


def test_a_separable_layer_becomes_the_same_dense_one():
    layer = DilatedSeparable(3, 5, dilation=2).eval()
    x = torch.randn(1, 3, 9, 11)
    assert torch.allclose(layer.as_dense()(x), layer(x), atol=1e-5)


def test_a_rendered_block_has_the_shadow_of_its_height():
    block = Solid(lambda u, v: np.maximum(abs(u), abs(v)) < 1, length=2, width=2, height=1, bearing=0)
    heard = cast(block, np.array([-0.1, 0, 0.1]), ground_range=20, altitude=5, spacing=0.02)
    hidden, lit = ((np.flatnonzero(where) + heard.first) * 0.02 for where in (heard.seabed[1] < 0.5, heard.echo[1] > 0))
    assert hidden[[0, -1]] == pytest.approx([np.hypot(19, 5), np.hypot(21 * 5 / 4, 5)], abs=0.1)
    assert lit[[0, -1]] == pytest.approx([np.hypot(19, 4), np.hypot(21, 4)], abs=0.05)
