import numpy as np
import pytest

from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.ground import Sides
from lssdet_edge.sonar.levelling import Leveller
from lssdet_edge.sonar.pings import Echo, Ping

ALTITUDES = np.full(64, 5.0)


def block(reach):
    slant = (np.arange(800) + 0.5) * reach / 800
    echo = Echo(np.where(slant > 5, 1e4 / slant**2, 0.1).astype(np.float32), 0, reach)
    return PingBlock.of([Ping(number, echo, echo) for number in range(64)])


def port_and_starboard(leveller, pings):
    return leveller.levelled(Sides(pings, ALTITUDES, 0.25)).swapaxes(0, 1)


def test_a_longer_range_is_levelled_from_its_first_block():
    leveller = Leveller(0.25)
    for reach in [20] * 40 + [60]:
        leveller.learn(block(reach), ALTITUDES)
    for side in port_and_starboard(leveller, block(60)):
        near, far = np.median(side[:, 90:110]), np.median(side[:, 200:220])
        assert far / near == pytest.approx(1, abs=0.25)  # it fades to a quarter


@pytest.mark.parametrize("count", [100, 2**17])
def test_means_are_those_of_the_samples(count):
    samples = np.random.default_rng(0).gamma(2, 100, count).astype(np.float32)
    sides = Sides(PingBlock.of([Ping(0, Echo(samples, 0, 50, on_ground=True), None)]), np.zeros(1), 0.245)
    (means,) = sides.means(np.linspace(0, 50, 5, dtype=np.float32))
    assert means[0] == pytest.approx(samples.reshape(4, -1).mean(1), rel=1e-4)
    assert not means[1].any()


def levelled(edit, blocks=14):
    """Port and starboard of speckled pings. `edit` changes a block's samples, which are (side, ping, sample)."""
    rng = np.random.default_rng(0)
    leveller = Leveller(0.25)
    drawn = []
    for number in range(blocks):
        samples = block(40).samples[0][0] * rng.rayleigh(size=(2, 64, 800))
        edit(number, samples)
        pings = PingBlock(block(40).facts, tuple(samples))
        leveller.learn(pings, ALTITUDES)
        drawn.append(port_and_starboard(leveller, pings))
    return np.array(drawn)


def test_a_wreck_that_fills_one_side_leaves_the_other_as_it_was():
    def wreck(number, samples):
        if number >= 9:
            samples[1, :, 150:650] *= 4
            samples[1, :, 650:] *= 0.1

    port = levelled(wreck)[:, 0, :, 20:150].mean((1, 2))
    assert port[9:] == pytest.approx(port[8], rel=0.08)


def test_a_change_of_gain_is_levelled_even_beside_a_dark_side():
    def louder(number, samples):
        if number >= 9:
            samples *= np.array([3, 0.3])[:, None, None]

    port = levelled(louder)[:, 0, :, 20:150].mean((1, 2))
    assert port[9:] == pytest.approx(port[8], rel=0.25)


def test_a_saturated_near_range_keeps_its_contrast():
    def patch(_, samples):
        samples[:, :8, 160:200] *= 0.5

    def clipped(number, samples):
        patch(number, samples)
        np.minimum(samples, 80, out=samples)  # three in four of the samples at 9 m

    clear, saturated = (levelled(edit, 3)[-1, 0, :, 27:33] for edit in (patch, clipped))
    assert saturated[:8].mean() / saturated[8:].mean() == pytest.approx(clear[:8].mean() / clear[8:].mean(), abs=0.1)
