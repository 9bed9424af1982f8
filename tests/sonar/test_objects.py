"""The default run with the shipped weights. benchmarks/seabed.py measures the same at length."""

import numpy as np
import pytest

from lssdet_edge import geodesy
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers.xtf import read_xtf
from tests.sonar.painting import Survey, contacts_of, speckle

SCOTSMAN = np.array([-68.82807, 48.44573])


@pytest.mark.parametrize(
    ("far", "samples", "dtype", "step"),
    [(30, 512, np.uint8, 0.1), (75, 1024, np.uint16, 0.2), (150, 1024, np.uint8, 0.4), (150, 512, np.uint16, 0.2)],
)
def test_speckle_is_no_contact(segmenter, far, samples, dtype, step):
    assert contacts_of(segmenter, speckle(far, samples, 60, dtype, step)) == []


def assert_finds_painted_objects(segmenter, survey, sides):
    rng = np.random.default_rng(0)
    rounds = [[each for side in sides for each in survey.scatter(rng, side)] for _ in range(3)]
    errors = [error for objects in rounds for error in survey.height_errors(segmenter, objects).values()]
    assert len(errors) >= 0.9 * sum(map(len, rounds)) >= 18
    assert np.median(errors) <= 0.15


def test_objects_are_found_in_speckle_with_their_heights(segmenter):
    assert_finds_painted_objects(segmenter, Survey(speckle(40, 1024, 40, np.uint16)), ["port", "starboard"])


def test_so_they_are_in_real_pings(segmenter, data):
    survey = Survey(read_xtf(data / "xtf" / "scotsman-iver2.xtf", PingCounts()))
    assert_finds_painted_objects(segmenter, survey, ["port"])


def test_the_scotsman_is_one_wreck_without_its_shadow(segmenter, data):
    found = segmenter(data / "xtf" / "scotsman-iver2.xtf")
    (wreck,) = (contact for contact in found if contact.kind == "wreck")
    assert geodesy.distance(SCOTSMAN, np.array(wreck.lonlat)) < 5
    assert 6 < wreck.width_m < 10
    assert not any(
        contact.side == "starboard" and abs(contact.ping - wreck.ping) < 90 for contact in found if contact is not wreck
    )
    assert "academic use" in found.terms
    assert f"resolves targets from {found.smallest_m:.1f} m" in found.account()


def test_the_river_has_its_structure_and_few_specks(segmenter, data):
    kinds = [contact.kind for contact in segmenter(data / "xtf" / "river-chesapeake.xtf")]
    assert kinds.count("water column") == 1
    assert len(kinds) <= 15
