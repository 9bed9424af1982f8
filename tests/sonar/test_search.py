"""Objects and wrecks in one run, with stand-ins for the networks."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lssdet_edge.backends.base import PlainNetwork
from lssdet_edge.bundle import Manifest
from lssdet_edge.imaging.scene import Scene
from lssdet_edge.imaging.strips import Strip, join
from lssdet_edge.sonar.hulls import hull_of
from lssdet_edge.sonar.image_search import search_image
from lssdet_edge.sonar.pooling import Pooler
from lssdet_edge.sonar.resolution import Resolution
from lssdet_edge.sonar.search import LineSearch
from lssdet_edge.sonar.searchers import Searcher
from lssdet_edge.sonar.track import POSE
from lssdet_edge.sonar.waterfall import Rows

SEABED, HULL, BRIGHT = 64, 130, 250


def searcher(kind, pixel, lowest, highest, min_area, **more):
    """It marks the pixels between two levels."""
    network = PlainNetwork(lambda tiles: (((tiles > lowest) & (tiles <= highest)).astype(np.float32),), 96)
    manifest = Manifest("dscnn-slim", [kind], 96, 0.5, task="segment", pixel_size=pixel, min_area=min_area, **more)
    return Searcher(network, manifest, 0.5)


OBJECTS = searcher("object", 0.1, 200, 255, 4)
WRECKS = searcher("wreck", 0.4, 100, 180, 100, assumed_pixel_size=0.1)


def scene():
    """A wreck with a bright part on it and one just off its bow, an object beside it, and another long after."""
    image = np.full((1300, 300), SEABED, np.uint8)
    image[300:560, 182:262] = HULL
    for top, left in ((400, 210), (280, 210), (420, 60), (800, 210)):
        image[top : top + 12, left : left + 12] = BRIGHT
    return image


def searched(search, image, rows_at_once=50, spacings=0.05, step=0.1):
    """Each blob's class and corner, with the row that brought it."""
    poses = np.zeros(len(image), POSE)
    poses["spacing"], poses["step"] = spacings, step
    given = []
    for top in range(0, len(image), rows_at_once):
        pixels = Strip(top, -150, image[top : top + rows_at_once])
        settled = search.settled_row
        found = search.push(Rows(pixels, poses[top : top + rows_at_once], np.empty(0)))
        assert all(blob.top >= settled for blob, _ in found)
        given += [(each, pixels.bottom) for each in found]
    given += [(each, len(image)) for each in search.finish()]
    corners = {(kind, blob.top, blob.left): row for (blob, kind), row in given}
    assert len(corners) == len(given)
    return corners


@pytest.mark.parametrize("rows_at_once", [7, 50, 1300])
def test_the_parts_of_a_wreck_are_not_objects(rows_at_once):
    search = LineSearch(OBJECTS, WRECKS)
    found = searched(search, scene(), rows_at_once)
    assert sorted(found) == [("object", 420, -90), ("object", 800, 60), ("wreck", 300, 32)]
    assert search.wreck_parts == 2


def test_an_object_does_not_wait_for_the_wrecks_window():
    alone = searched(LineSearch(OBJECTS), scene(), 10)["object", 800, 60]
    assert searched(LineSearch(OBJECTS, WRECKS), scene(), 10)["object", 800, 60] <= alone + 30


@pytest.mark.parametrize("given", [None, np.full(2, 0.1)])
def test_so_it_is_in_an_image(given):
    image = scene()
    contacts, parts = search_image(image, Scene(image.shape, image.__getitem__), given, OBJECTS, WRECKS)
    assert [contact.kind for contact in contacts] == ["wreck", "object", "object"]
    assert [contact.box[1] for contact in contacts[1:]] == [420, 800]
    assert parts == 2
    assert contacts[0].width_m == (None if given is None else pytest.approx(8, abs=0.5))


def test_speckle_is_not_enlarged_and_the_scale_follows_the_range():
    """A bright grain of 0.2 m is a target where it is resolved, and is averaged away where it is not."""
    image = np.full((900, 300), SEABED, np.uint8)
    for top in (100, 400, 700):
        image[top : top + 2, 20:22] = BRIGHT
    image[450:480, 210:240] = BRIGHT
    search = LineSearch(OBJECTS)
    found = searched(search, image, spacings=np.repeat([0.03, 0.31, 0.03], 300), step=0.3)
    assert sorted(found) == [("object", 100, -130), ("object", 450, 60), ("object", 700, -130)]
    assert search.smallest_m == pytest.approx((1.2 + 2.4 + 1.2) / 3)


def test_a_model_of_another_class_keeps_its_own_scale():
    own = replace(OBJECTS, manifest=replace(OBJECTS.manifest, classes=["target"]))
    assert [each.pixel_for(Resolution(0.2, 0.4)) for each in (own, OBJECTS)] == [0.1, 0.2]


@pytest.mark.parametrize("seed", range(8))
def test_pooling_does_not_depend_on_how_the_rows_come(seed):
    rng = np.random.default_rng(seed)
    factor, height, width = rng.integers((1, 9, 1), (6, 60, 40)).tolist()
    whole = Strip(int(rng.integers(9)), -int(rng.integers(width)), rng.integers(1, 256, (height, width), np.uint8))
    cuts = [0, *sorted(rng.choice(np.arange(1, height), 5, replace=False).tolist()), height]
    pooler = Pooler(factor)
    pooled = join([rows for part in map(whole.rows, cuts, cuts[1:]) for rows in pooler.push(part)] + pooler.finish())
    assert np.array_equal(pooled.values, Image.fromarray(join([whole], factor).values).reduce(factor))
    back = pooler.back(pooled)
    assert (back.left, back.right, back.bottom) == (whole.left, whole.right, whole.bottom)


def test_a_wreck_loses_its_shadow_and_its_fringe_and_keeps_its_dark_hold():
    across = np.repeat([SEABED, 220, 8, 220, 8, 150, 8, SEABED], [50, 10, 30, 10, 40, 3, 20, 37])
    pixels = Strip(0, 0, np.tile(across.astype(np.uint8), (200, 1)))
    hull = hull_of(Strip(20, 40, np.ones((150, 108))), pixels, 0.1)
    assert (hull.top, hull.bottom, hull.left, hull.right, hull.values.all()) == (20, 170, 49, 100, True)
    all_dark = Strip(20, 102, np.ones((150, 30)))
    assert hull_of(all_dark, pixels, 0.1) is all_dark


def test_a_body_in_a_picture_with_no_scale_is_no_wreck():
    image = np.full((200, 200), SEABED, np.uint8)
    image[50:110, 50:110] = HULL
    image[54:106, 70:90] = BRIGHT
    contacts, parts = search_image(image, Scene(image.shape, image.__getitem__), None, OBJECTS, WRECKS)
    assert ([contact.kind for contact in contacts], parts) == (["object"], 0)
