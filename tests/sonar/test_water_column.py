import numpy as np
import pytest

from lssdet_edge import Segmenter
from lssdet_edge.sonar.pings import Echo, Ping
from tests.sonar.lines import INTERVAL, SPEED, Bright

ALTITUDE, FAR, SAMPLES, PINGS = 10.0, 25.0, 500, 400
SLANT = (np.arange(SAMPLES) + 0.5) * FAR / SAMPLES
PORT, STARBOARD, BOTH = 0, 1, slice(None)


def contacts(*things):
    """Each thing is its side, its pings, the slant ranges that it fills, and its amplitude over the seabed's."""
    levels = np.tile(np.where(SLANT < ALTITUDE, 0.01, 1.0), (2, PINGS, 1))
    for side, pings, (near, far), amplitude in things:
        levels[side, pings, int(near / FAR * SAMPLES) : int(far / FAR * SAMPLES)] = amplitude
    levels *= np.random.default_rng(0).rayleigh(size=levels.shape)
    pings = [
        Ping(n, Echo(port, 0, FAR), Echo(starboard, 0, FAR), n * INTERVAL, altitude=ALTITUDE, speed=SPEED)
        for n, (port, starboard) in enumerate(zip(*levels, strict=True))
    ]
    stream = Bright(level=255).stream(prompt=False)
    return stream.extend(pings) + stream.finish()


@pytest.mark.parametrize(("side", "name"), [(PORT, "port"), (STARBOARD, "starboard")])
def test_a_frame_on_two_legs_is_one_contact_with_its_height(side, name):
    legs = [(side, slice(first, first + 6), (6, 10), 0.8) for first in (100, 194)]
    (contact,) = contacts(*legs, (side, slice(100, 200), (6, 6.4), 0.8))
    assert (contact.kind, contact.side, contact.ping) == ("water column", name, pytest.approx(150, abs=3))
    assert (contact.height_m, contact.length_m) == pytest.approx((4, 15), abs=0.5)


def test_a_pile_under_the_track_is_placed_on_it():
    (contact,) = contacts((BOTH, slice(100, 108), (5, 10), 0.8))
    assert (contact.height_m, contact.range_m) == pytest.approx((5, 0), abs=0.4)


@pytest.mark.parametrize(
    "things",
    [
        [(n % 2, slice(7 * n, 7 * n + 5), (2 + n % 6, 2.3 + n % 6), 1) for n in range(50)],
        [(STARBOARD, slice(100, 200), (4, 7), 0.6)],
        [(PORT, slice(50, 350), (1, 10), 0.08)],
        [(BOTH, n, (3 + n / 50, 3.3 + n / 50), 1) for n in range(PINGS)],
        [(STARBOARD, slice(None), (8.4, 10), 1)],
    ],
    ids=["fish", "a shoal", "a wake", "the surface as the sonar dives", "a slope"],
)
def test_what_is_no_structure(things):
    assert contacts(*things) == []


def test_the_rivers_structure(data):
    found = Segmenter("sonar-wreck")(data / "xtf" / "river-chesapeake.xtf")
    (structure,) = (contact for contact in found if contact.kind == "water column")
    assert (structure.side, structure.length_m) == ("starboard", pytest.approx(110, abs=10))
    assert (structure.ping, structure.height_m) == (pytest.approx(375, abs=30), pytest.approx(4.5, abs=0.7))
    assert "water column" in [properties["class"] for _, properties in found.records("river")]
