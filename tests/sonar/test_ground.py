import numpy as np
import pytest

from lssdet_edge.sonar.ground import Leveller, Side
from lssdet_edge.sonar.pings import Echo, Ping

ALTITUDES = np.full(64, 5.0)


def block(reach):
    slant = (np.arange(800) + 0.5) * reach / 800
    echo = Echo(np.where(slant > 5, 1e4 / slant**2, 0.1).astype(np.float32), 0, reach)
    return [Ping(number, echo, echo) for number in range(64)]


def test_a_longer_range_is_levelled_from_its_first_block():
    leveller = Leveller()
    for reach in [20] * 40 + [60]:
        leveller.learn(block(reach), ALTITUDES)
    for side in leveller.ground(block(60), ALTITUDES, 0.25):
        near, far = np.median(side[:, 90:110]), np.median(side[:, 200:220])
        assert far / near == pytest.approx(1, abs=0.25)  # it fades to a quarter


@pytest.mark.parametrize("count", [100, 2**17])
def test_means_are_those_of_the_samples(count):
    samples = np.random.default_rng(0).gamma(2, 100, count).astype(np.float32)
    side = Side([Echo(samples, 0, 50, on_ground=True), None], np.zeros(2))
    means = side.means(np.linspace(0, 50, 5)[None])
    assert means[0] == pytest.approx(samples.reshape(4, -1).mean(1), rel=1e-4)
    assert not means[1].any()
