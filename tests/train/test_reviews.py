"""A report's saved review as labels."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lssdet_edge import LssDetError, datasets
from lssdet_edge.train.loss import UNCHECKED
from lssdet_edge.train.parts import load_parts
from lssdet_edge.train.pools import Pool
from tests.samples import EQUATOR, add_ship, picture, sea, write_coco, write_tiff
from tests.train.test_scenes import collection


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_review(path, contacts, **members):
    features = [
        (None, {"image": image, "box": list(map(int, box)), "review": verdict}) for image, box, verdict in contacts
    ]
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(collection(*features) | members))
    return path


def write_picture(name, side=400):
    amplitude = sea(side, side)
    box = add_ship(amplitude, side - 60, 50, 20, 6)
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(picture(amplitude)).save(name)
    return box


def test_only_what_was_reviewed_is_learnt_from():
    amplitude = sea(900, 1700)
    places = {(100, 100): "accepted", (135, 112): None, (300, 300): None, (1400, 700): "rejected", (800, 100): None}
    contacts = [("a.tif", add_ship(amplitude, *place), verdict) for place, verdict in places.items()]
    write_tiff(Path("a.tif"), 20 * np.log10(amplitude / 300), **EQUATOR)
    review = write_review("downloads/r.geojson", [*contacts, ("never-opened.png", (0, 0, 9, 9), None)])

    first, second = datasets.load(review, ("train",), "db").samples
    assert (first.xyxy.tolist(), len(first.rejected), len(second.xyxy)) == ([contacts[0][1].tolist()], 0, 0)
    for sample, (x1, y1, x2, y2) in ((first, first.xyxy[0].astype(int)), (second, second.rejected[0].astype(int))):
        bright = sample.pixels() > 120
        assert bright[y1:y2, x1:x2].mean() > 0.15
        assert bright.sum() == bright[y1:y2, x1:x2].sum()
    painted, plain = first.pixels()[290:310, 280:320], first.pixels()[190:210, 280:320]
    assert (painted.mean(), painted.std()) == pytest.approx((plain.mean(), plain.std()), rel=0.15)


def test_rejected_contacts_are_drawn_often_and_nothing_excuses_them():
    review = write_review("r.geojson", [("a.png", write_picture("a.png", 800), "rejected")])
    parts = load_parts([write_coco(Path("own/all.json"), 2), review], [], None, None, "detect")
    pool = Pool([sample for sample in parts.training.samples if sample.origin == 1])
    pool._lit = lambda patch, *_: patch
    rng = np.random.default_rng(0)
    patches = [pool.patch(np.array([64, 64]), False, rng) for _ in range(200)]
    checked = [patch for patch, rows in patches if UNCHECKED not in rows[:, 5]]
    assert 40 < len(checked) < 80  # by chance alone, one patch in a hundred would show it
    assert all(patch.max() > 100 for patch in checked)
    assert all((rows[:, 5] == UNCHECKED).all() for _, rows in patches)


def test_images_are_found_beside_a_review_that_was_moved_unless_that_is_a_guess():
    box = write_picture("moved/a.png")
    contacts = [(r"C:\scenes\a.png", box, "accepted")]
    assert len(datasets.load(write_review("moved/r.geojson", contacts), ("train",)).samples) == 1
    with pytest.raises(LssDetError, match=r"its image .*a\.png is not there"):
        datasets.load(write_review("moved/r.geojson", [*contacts, ("other/a.png", box, None)]), ("train",))


@pytest.mark.parametrize(
    ("verdict", "members", "message"),
    [
        (None, {}, "has no accepted or rejected contact"),
        ("maybe", {}, "feature 1: its review is 'maybe'"),
        ("accepted", {"images": [{"name": "a.png", "width": 9, "height": 9}]}, "is not the image that was reviewed"),
        ("accepted", collection((None, {"source": "a.xtf", "box": [], "review": None})), "review of sonar contacts"),
    ],
)
def test_a_review_that_cannot_be_used_is_refused(verdict, members, message):
    review = write_review("a.geojson", [("a.png", write_picture("a.png"), verdict)], **members)
    with pytest.raises(LssDetError, match=rf"^a\.geojson: [^(]*{message}"):
        datasets.load(review, ("train",))
    with pytest.raises(LssDetError, match="is a saved review"):  # and its rejected contacts are never taken for ships
        datasets.load(Path(), ("train",))
