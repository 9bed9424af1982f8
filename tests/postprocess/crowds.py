"""A made-up prediction that is hard on suppression and refining, for each of their forms to be held to the host's."""

import numpy as np

from lssdet_edge.backends.base import Prediction
from lssdet_edge.postprocess.tiles import TileDetector
from lssdet_edge.sar.synthetic import generate


def crowd(seed, targets=14):
    """An image that is smaller than a tile, and three classes of clustered boxes of any size, some beyond its edges."""
    rng = np.random.default_rng(seed)
    image = generate(608, 608, seed)[0][: rng.integers(400, 609), : rng.integers(400, 609)].clip(1)
    middles = rng.uniform(-10, 620, (targets, 2))
    reaches = np.exp(rng.uniform(1, 5.6, (targets, 1))) * rng.uniform(0.4, 1, (targets, 2))
    homes = rng.integers(targets, size=25 * targets)
    boxes = np.hstack([middles - reaches, middles + reaches])[homes]
    boxes += rng.uniform(-0.3, 0.3, boxes.shape) * np.tile(reaches[homes], 2)
    scores = rng.random((3, len(homes))) ** [[1], [4], [30]]
    return image, Prediction(scores.astype(np.float32), boxes.T.astype(np.float32).copy())


def on_the_host(image, prediction, refiner):
    found = TileDetector(None, refiner).of_prediction(prediction, image, 0.5)
    assert len(found) > 10
    return found
