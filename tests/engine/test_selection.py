import numpy as np
import pytest

from lssdet_edge.backends.refiner import OnnxRefiner
from lssdet_edge.bundle import FLOAT_REFINER, Bundle
from lssdet_edge.postprocess.tiles import disagreement, from_rows
from tests.engine.programs import select
from tests.postprocess.crowds import crowd, on_the_host


@pytest.mark.parametrize("refines", [False, True], ids=["plain", "refined"])
@pytest.mark.parametrize("seed", range(4))
def test_the_kernels_select_and_refine_as_the_host_does(kernels, seed, refines):
    graph = Bundle.open("lssdet-edge").read(FLOAT_REFINER) if refines else None
    image, prediction = crowd(seed)
    padded = np.pad(image, [(0, 5), (0, 9)])[:608, :608].copy()
    table = select(kernels, padded, prediction, graph)
    expected = on_the_host(image, prediction, graph and OnnxRefiner(graph))
    assert disagreement(from_rows(table[: len(expected)]), expected) is None
    assert np.array_equal(table[: len(expected), 4], expected.scores)
    assert not table[len(expected) :].any()
