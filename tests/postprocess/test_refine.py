import numpy as np
import pytest

from lssdet_edge import Detector
from lssdet_edge.backends.base import PlainNetwork
from lssdet_edge.box_rules import VIEW
from lssdet_edge.imaging.boxes import iou
from lssdet_edge.postprocess.refine import refine, views
from lssdet_edge.sar.search import Search
from lssdet_edge.sar.synthetic import generate
from lssdet_edge.train.refining import jittered


@pytest.mark.parametrize("seed", range(30))
def test_a_view_is_centred_on_its_box_even_at_an_edge(seed):
    rng = np.random.default_rng(seed)
    image, size = np.zeros((120, 150), np.uint8), rng.integers(3, 90, 2)
    x, y = np.clip(rng.integers(-40, 150, 2), 0, (150, 120) - size)
    image[y : y + size[1], x : x + size[0]] = 255
    (view,), (sides,) = views(image, np.array([[x, y, x + size[0], y + size[1]]], float))
    weights = view[0] / 255
    middle = [np.average(np.arange(VIEW) + 0.5, weights=weights.sum(axis)) for axis in (0, 1)]
    assert middle == pytest.approx([VIEW / 2] * 2, abs=0.1)
    assert weights.mean() * sides.prod() == pytest.approx(size.prod(), rel=0.03)


def test_a_box_that_would_collapse_stays():
    boxes = np.array([[10.0, 10, 14, 14], [20, 20, 40, 40]])
    shifts = np.array([[3, 0, -3, 0]] * 2)
    assert refine(lambda *_: (shifts,), np.zeros((50, 50), np.uint8), boxes).tolist() == [
        [10, 10, 14, 14],
        [23, 20, 37, 40],
    ]


def test_the_shipped_refiner_puts_jittered_boxes_right(detector):
    image, truth = generate(900, 900, seed=3)
    boxes = jittered(truth, np.random.default_rng(0))
    assert iou(refine(detector.model.refiner, image, boxes), truth).mean() > iou(boxes, truth).mean() + 0.05


def test_refining_moves_boxes_and_nothing_else(detector):
    image = generate(600, 600)[0]
    refined, plain = detector(image), Detector(refine=False)(image)
    np.testing.assert_array_equal(refined.scores, plain.scores)
    assert 0.6 < iou(refined.xyxy, plain.xyxy).min() < 0.99


def test_a_box_in_the_padding_is_not_refined_into_the_image():
    def network(_):
        return np.array([[[70.0], [10], [90], [30]]]), np.ones((1, 1, 1), np.float32)

    search = Search(PlainNetwork(network, 96), 0.5, lambda *_: (np.array([[-9, 0, 0, 0]]),))
    assert not len(search(np.ones((50, 60), np.uint8))[0])
