import numpy as np
import pytest

from lssdet_edge.backends.base import Prediction
from lssdet_edge.imaging.boxes import OUTWARD, iou
from lssdet_edge.postprocess.suppression import suppress
from tests.postprocess.crowds import crowd


def one_at_a_time(prediction, conf):
    boxes, scores, classes = prediction.boxes.T, prediction.scores.max(0), prediction.scores.argmax(0)
    grown = boxes + 1.5 * OUTWARD
    free = np.ones(len(boxes), bool)
    for cell in np.argsort(-scores, kind="stable"):
        if free[cell] and scores[cell] >= conf:
            overlaps = iou(grown[cell], grown) * free * (classes == classes[cell])
            voters = (overlaps >= 0.6) & (scores >= scores[cell] / 2)
            free &= overlaps < 0.5
            yield *np.average(boxes[voters], 0, scores[voters]), scores[cell], classes[cell]


@pytest.mark.parametrize("seed", range(10))
def test_it_is_the_greedy_choice(seed):
    _, prediction = crowd(seed, targets=4 + 5 * seed)
    found = suppress(prediction, 0.3)
    table = np.column_stack([found.xyxy, found.scores, found.classes])
    np.testing.assert_allclose(table, list(one_at_a_time(prediction, 0.3)), atol=1e-3)


def test_a_long_chain_of_overlaps_settles():
    left = np.arange(40) * 5.0
    boxes = np.array([left, left * 0, left + 20, left * 0 + 20])
    found = suppress(Prediction(np.linspace(0.9, 0.6, 40)[None], boxes), 0.5)
    np.testing.assert_allclose(found.scores, np.linspace(0.9, 0.6, 40)[::2])


def test_suppression_votes_and_keeps_classes_apart():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [0, 0, 10, 10], [50, 50, 60, 60]], np.float32).T
    scores = np.array([[0.9, 0.6, 0, 0.2], [0, 0, 0.7, 0]], np.float32)
    found = suppress(Prediction(scores, boxes), 0.5)
    np.testing.assert_allclose(found.xyxy, [[0.4, 0, 10.4, 10], [0, 0, 10, 10]], atol=1e-5)
    assert found.classes.tolist() == [0, 1]


def test_two_boxes_a_pixel_apart_on_a_tiny_ship_are_one():
    boxes = np.array([[334.6, 414.8, 345.4, 419.5], [335.7, 415.8, 348.5, 421.3], [335, 421, 345, 426]]).T
    assert suppress(Prediction(np.array([[0.7, 0.5, 0.6]]), boxes), 0.4).scores.tolist() == [0.7, 0.6]


@pytest.mark.parametrize("seed", range(10))
def test_a_higher_threshold_only_removes_boxes(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (2, 400))
    boxes, scores = np.vstack([corners, corners + rng.uniform(15, 25, (2, 400))]), rng.random((1, 400))
    low, high = suppress(Prediction(scores, boxes), 0.05), suppress(Prediction(scores, boxes), 0.8)
    assert len(low) > len(high) > 0
    np.testing.assert_allclose(high.xyxy, low.xyxy[low.scores >= 0.8])
