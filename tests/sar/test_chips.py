"""Small pictures are decoded without GDAL and searched in groups, which must change nothing but the time."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from lssdet_edge import LssDetError
from lssdet_edge.imaging.jpegs import plain_jpeg
from lssdet_edge.jobs.side_by_side import GROUP, in_groups
from lssdet_edge.sar.scene import open_scene
from lssdet_edge.sar.synthetic import generate
from tests.samples import picture, sea

SCENE = generate(900, 900, seed=4)[0]


def jpeg(path, pixels, **options):
    Image.fromarray(pixels).save(path, quality=92, **options)
    return path


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_plain_jpeg_has_the_pixels_that_gdal_gives(tmp_path, channels, options):
    path = jpeg(tmp_path / "a.JPG", np.dstack([SCENE[:201, :333]] * channels).squeeze(), **options)
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(path) as raster:
        assert np.array_equal(plain_jpeg(path), raster.read(1))


def test_a_jpeg_that_is_damaged_in_the_middle_is_refused(tmp_path, detector):
    path = jpeg(tmp_path / "a.jpg", SCENE[:256, :256])
    content = path.read_bytes()
    path.write_bytes(content[:3000] + content[9000:])
    with pytest.raises(LssDetError, match=r"a\.jpg: not a readable JPEG"):
        detector(path)


def test_a_world_file_and_a_sentinel_1_name_still_count(tmp_path):
    path = jpeg(tmp_path / "S1A_IW_GRDH_20240301T060000.jpg", SCENE[:256, :256])
    with open_scene(path) as scene:
        assert (scene.locate, scene.times[0]) == (None, np.datetime64("2024-03-01T06:00:00"))
    path.with_suffix(".jgw").write_text("10\n0\n0\n-10\n500005\n5999995\n")
    path.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(32631).to_wkt())
    with open_scene(path) as scene:
        assert scene.locate(np.zeros((1, 2)))[0, 0] == pytest.approx(3)


def test_a_group_gives_each_source_what_it_gets_alone(tmp_path, detector):
    rng = np.random.default_rng(0)
    sources = [picture(sea(400, 400)), SCENE, SCENE[:300, :300] * np.float32(0.01), tmp_path / "missing.jpg"]
    for number in range(12):
        y, x = rng.integers(400, size=2)
        height, width = rng.choice([100, 256, 500], 2)
        sources.append(jpeg(tmp_path / f"{number}.jpg", SCENE[y : y + height, x : x + width]))
    results = detector.attempts(sources)
    assert "missing.jpg: no such file" in str(results.pop(3))
    assert results[0].tiles.plain == 1
    assert sum(map(len, results[3:])) > 12
    for source, together in zip(sources[:3] + sources[4:], results, strict=True):
        alone = detector(source)
        assert np.array_equal(together.xyxy, alone.xyxy)
        assert np.array_equal(together.scores, alone.scores)
        assert (together.account(), together.source_name) == (alone.account(), alone.source_name)


def test_each_raises_an_error_in_its_turn_within_a_group(tmp_path, detector):
    (tmp_path / "bad.jpg").write_text("no picture")
    sources = [SCENE[:256, :256]] * 40
    sources[2] = tmp_path / "bad.jpg"
    results = detector.each(sources)
    assert len(next(results)) == len(next(results))
    with pytest.raises(LssDetError, match=r"bad\.jpg"):
        next(results)


def test_a_group_refuses_a_pixel_size_of_0_as_a_single_call_does(detector):
    with pytest.raises(LssDetError, match="pixel_size must be above 0"):
        next(detector.each([SCENE[:256, :256]] * 40, pixel_size=0))


def test_only_the_small_images_of_a_list_are_grouped():
    small, large = SCENE[:9, :9], np.broadcast_to(np.uint8(0), (3000, 3000))
    sources = [small] * (4 * GROUP + 1) + [large, large, small]
    assert [len(group) for group in in_groups(sources, 2)] == [GROUP] * 4 + [1, 1, 1, 1]
    assert {len(group) for group in in_groups(iter(sources), 2)} == {1}
