import numpy as np
import pytest
import rasterio
from PIL import Image

from lssdet_edge import Detector, LssDetError, Segmenter, geodesy
from lssdet_edge.outputs import drawing
from lssdet_edge.sonar.synthetic import generate
from tests.samples import write_tiff
from tests.sonar.lines import Bright

IMAGE, MASK = generate(500, 500, seed=2)
WRECK = np.array([-68.82807, 48.44573])


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.mark.parametrize(
    ("backend", "precision"),
    [("openvino", "int8"), ("openvino", "fp32"), ("onnxruntime", "fp32"), ("onnxruntime", "int8")],
)
def test_every_back_end_outlines_the_targets(backend, precision):
    with Segmenter(backend=backend, precision=precision) as segmenter:
        found = segmenter(IMAGE)
    assert (found.mask.shape, found.mask.dtype, len(found), found.lonlat) == (IMAGE.shape, bool, 2, None)
    assert dice(found.mask, MASK) > 0.7
    with pytest.raises(LssDetError, match="closed"):
        segmenter(IMAGE)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image // 4,
        lambda image: np.dstack([image] * 3),
        lambda image: image * np.uint16(200),
        lambda image: image / 255,
        lambda image: 20 * np.log10(image / 255),
    ],
    ids=["dark", "RGB", "16-bit", "float", "dB"],
)
def test_the_gain_and_the_type_hardly_matter(segmenter, convert):
    assert dice(segmenter(convert(IMAGE)).mask, segmenter(IMAGE).mask) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (257, 255), (600, 3)])
@pytest.mark.parametrize("level", [0, 90, 255])
def test_a_plain_image_has_no_contact(segmenter, shape, level):
    found = segmenter(np.full(shape, level, np.uint8))
    assert (len(found), found.mask.shape, found.mask.any(), found.xyxy.shape) == (0, shape, False, (0, 4))


@pytest.mark.parametrize("size", [(0.1, 0.1), (0.03, 0.03), (0.25, 0.25), (0.05, 0.2)])
def test_a_mosaic_is_resampled_and_its_mask_keeps_its_place(tmp_path, size):
    x, y = np.meshgrid(*((np.arange(round(60 / step)) + 0.5) * step for step in size))
    target = (np.abs(x - 39) < 6) & (np.abs(y - 21) < 3)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(size[0], 0, 500_000, 0, -size[1], 0)}
    found = Bright()(write_tiff(tmp_path / "mosaic.tif", np.where(target, 250, 50).astype(np.uint8), **place))
    (contact,) = found.contacts
    assert dice(found.mask, target) > 0.98
    assert (contact.length_m, contact.width_m) == pytest.approx((12, 6), abs=0.15)
    assert geodesy.offset(np.array([3.0, 0]), found.lonlat[0]) == pytest.approx((39, -21), abs=0.1)

    found.save_mask(tmp_path / "mask.tif")
    with rasterio.open(tmp_path / "mask.tif") as raster:
        assert (raster.crs, raster.transform) == (rasterio.CRS.from_epsg(32631), place["transform"])
        assert np.array_equal(raster.read(1), found.mask * 255)


def test_a_pixel_size_can_be_given(segmenter):
    doubled = np.kron(IMAGE, np.ones((2, 2), np.uint8))
    found = segmenter(doubled, pixel_size=0.0175)
    assert dice(found.mask[::2, ::2], MASK) > 0.7
    assert [contact.length_m for contact in found.contacts] == pytest.approx([1.9, 1.9], abs=0.5)
    with pytest.raises(LssDetError, match="the array: pixels of 10 m are too coarse"):
        segmenter(IMAGE, pixel_size=10)


def test_a_large_picture_is_reduced_and_still_outlined(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_PIXELS", 100_000)
    image = np.full((1001, 700), 50, np.uint8)
    image[600:660, 300:390] = 250
    Bright()(image).save_preview(tmp_path / "small.png")
    picture = np.asarray(Image.open(tmp_path / "small.png"))
    assert picture.shape == (334, 234, 3)
    assert picture[[210, 210, 333], [115, 98, 233]].tolist() == [[250] * 3, list(drawing.COLOUR), [50] * 3]


def test_a_model_for_the_other_job_is_refused():
    with pytest.raises(LssDetError, match="use `lssdet detect`"):
        Segmenter("lssdet-edge")
    with pytest.raises(LssDetError, match="use `lssdet segment`"):
        Detector("sonar-small")


def test_sonar_small_meets_its_target_on_sdvd(data):
    segmenter = Segmenter("sonar-small")
    paths = sorted((data / "sdvd" / "test" / "images").iterdir())
    found = np.stack([segmenter(path).mask for path in paths])
    truth = np.stack([np.array(Image.open(path.parents[1] / "masks" / path.name).convert("L")) > 127 for path in paths])
    assert dice(found, truth) >= 0.75


def test_sonar_wreck_finds_the_scotsman(data):
    found = Segmenter("sonar-wreck")(data / "xtf" / "scotsman-iver2.xtf")
    assert len(found) <= 3
    assert geodesy.distance(WRECK, found.lonlat[0]) < 10
    assert found.contacts[0].side == "starboard"
