"""Tiling and merging, with a stand-in network that reports the exact extent of each grey level in its tile."""

import numpy as np
import pytest

from lssdet_edge.backends.base import PlainNetwork
from lssdet_edge.imaging import tiling
from lssdet_edge.imaging.boxes import Boxes, area, clip, iou
from lssdet_edge.sar import seams
from lssdet_edge.sar.search import Search

TILE = 192


def perfect(tiles):
    boxes = [[0, 0, 1, 1]]
    for level in np.unique(tiles[tiles > 0]):
        rows, columns = np.nonzero(tiles[0, 0] == level)
        boxes.append([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return np.array(boxes, np.float32).T[None], np.array([[[0] + [0.9] * (len(boxes) - 1)]], np.float32)


def found_in(shape, boxes):
    image = np.zeros(shape, np.uint8)
    for level, (x1, y1, x2, y2) in enumerate(boxes, 1):
        image[y1:y2, x1:x2] = level
    return sorted(map(tuple, Search(PlainNetwork(perfect, TILE), 0.5)(image)[0].xyxy.round().astype(int).tolist()))


def test_tiles_cover_every_length_and_overlap():
    for length in range(1, 3000):
        starts = tiling.origins(length, 608)
        assert (starts[0], starts[-1]) == (0, max(length - 608, 0))
        assert all(0 < step <= 608 - 101 for step in np.diff(starts))


@pytest.mark.parametrize("seed", range(150))
def test_each_target_gets_one_whole_box_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, TILE - 1, TILE, TILE + 1, *rng.integers(200, 700, 6)], 2)
    boxes = np.empty((0, 4), int)
    for _ in range(25):
        size = np.minimum(np.exp(rng.uniform(0.5, 5.8, 2)).astype(int), shape[::-1])
        start = rng.integers(shape[::-1] - size + 1)
        box = np.array([*start, *start + size])
        if not iou(box, boxes).any():
            boxes = np.vstack([boxes, box])
    assert found_in(shape, boxes) == sorted(map(tuple, boxes.tolist()))


def test_a_wide_image_is_read_once_in_blocks_of_bounded_size():
    image = np.random.default_rng(0).integers(256, size=(200, 3000), dtype=np.uint8)
    read = np.zeros(image.shape, int)

    class Counting:
        shape = image.shape

        def __getitem__(self, slices):
            read[slices] += 1
            return image[slices]

    windows, seen = tiling.grid(image.shape, 32), []
    for block in tiling.blocks(Counting(), windows, np.ones(windows.shape[:2], bool)):
        assert block.pixels.size <= tiling.BLOCK_TILES * 32**2
        for window in windows.reshape(-1, 4)[block.numbers]:
            np.testing.assert_array_equal(tiling.cut(block.pixels, block.within(window)), tiling.cut(image, window))
        seen += block.numbers.tolist()
    assert sorted(seen) == list(range(windows[..., 0].size))
    assert read.mean() < 1.01


def test_merging_100_000_candidates_compares_a_few_pairs_for_each(monkeypatch):
    corners = np.indices((320, 320)).reshape(2, -1).T * 50.0 + 7
    truth, windows = np.hstack([corners, corners + 12]), tiling.grid((16_000, 16_000), 608)
    pieces = [
        (part := clip(truth[abs(corners - w[:2] - 300).max(1) < 330], w))[area(part) > 0]
        for w in windows.reshape(-1, 4)
    ]
    homes, pairs = np.repeat(np.arange(len(pieces)), list(map(len, pieces))), []
    monkeypatch.setattr(seams, "iou", lambda a, b: pairs.append(len(a)) or iou(a, b))
    boxes = Boxes(np.vstack(pieces), np.ones(len(homes)), np.zeros(len(homes), int))
    joined, _, partial = seams.join(boxes, homes, windows)
    np.testing.assert_array_equal(np.unique(joined.xyxy, axis=0), truth)
    assert (len(joined), partial.any()) == (102_400, False)
    assert len(boxes) - len(joined) <= sum(pairs) < 20 * len(boxes)  # each repeat took a comparison at least
