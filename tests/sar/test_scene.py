import numpy as np
import pytest
import rasterio
from PIL import Image

from lssdet_edge import LssDetError
from lssdet_edge.sar.scene import images_in, open_scene
from lssdet_edge.sar.synthetic import generate
from tests.samples import EQUATOR, write_tiff

PICTURE = generate(150, 300)[0].clip(1)
AMPLITUDE = PICTURE.astype(np.float32) / 512
DB = 20 * np.log10(AMPLITUDE)


def pixels(source, unit=None):
    with open_scene(source, unit) as scene:
        return scene[:, :].astype(int)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("name", ["a.png", "é & b!.TIF"])
def test_an_8_bit_picture_is_used_as_it_is(tmp_path, mode, name):
    picture = Image.fromarray(PICTURE).convert(mode)
    if mode == "P":
        picture = picture.remap_palette(list(range(255, -1, -1)))
    picture.save(tmp_path / name)
    np.testing.assert_array_equal(pixels(tmp_path / name), PICTURE)


@pytest.mark.parametrize(
    ("values", "description", "unit"),
    [
        (PICTURE.astype(np.uint16) * 37, None, None),
        (PICTURE.astype(np.float32) * 4, None, None),
        (DB.astype(np.float64), None, None),
        (DB + 60, "Sigma0_VV_db", None),
        (AMPLITUDE**2, "Sigma0_VV", None),
        (AMPLITUDE, "Amplitude_VV", None),
        (AMPLITUDE**2, None, "power"),
    ],
)
def test_every_unit_gives_the_same_picture(tmp_path, values, description, unit):
    path = write_tiff(tmp_path / "a.tif", values, values[::-1], description=description)
    result = pixels(path, unit)
    assert np.abs(result - pixels(AMPLITUDE, "amplitude")).max() <= 1
    assert 21 <= np.median(result) <= 29


def test_a_scale_tag_is_applied(tmp_path):
    path = write_tiff(tmp_path / "a.tif", (DB * 100).round().astype(np.int16), **EQUATOR)
    with rasterio.open(path, "r+") as raster:
        raster.scales = [0.01]
    assert np.abs(pixels(path) - pixels(DB)).max() <= 1


@pytest.mark.parametrize(("values", "message"), [(AMPLITUDE, "say which with --unit"), (DB * 100, "cannot be")])
def test_unclear_values_are_refused(tmp_path, values, message):
    with pytest.raises(LssDetError, match=f"a.tif: .*{message}"):
        pixels(write_tiff(tmp_path / "a.tif", values))


@pytest.mark.parametrize(
    ("fill", "tagged"), [(0, False), (np.nan, False), (-np.inf, False), (-9999, False), (-99, True), (3e38, True)]
)
@pytest.mark.parametrize("border", [10, 2000])
def test_nodata_is_black_and_moves_nothing(tmp_path, fill, tagged, border):
    padded = np.pad(DB, ((border, 0), (border, 0)), constant_values=fill)
    result = pixels(write_tiff(tmp_path / "a.tif", padded, nodata=fill if tagged else None))
    np.testing.assert_array_equal(result, np.pad(pixels(DB), ((border, 0), (border, 0))))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.95])
def test_a_cut_off_file_is_refused(tmp_path, suffix, share):
    Image.fromarray(PICTURE).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(LssDetError, match=f"cut{suffix}: "):
        pixels(path)


def test_a_file_cannot_point_at_other_sources(tmp_path):
    inner = write_tiff(tmp_path / "inner.tif", PICTURE)
    band = f"<VRTRasterBand><SimpleSource><SourceFilename>{inner}</SourceFilename></SimpleSource></VRTRasterBand>"
    (tmp_path / "a.tif").write_text(f'<VRTDataset rasterXSize="300" rasterYSize="150">{band}</VRTDataset>')
    with pytest.raises(LssDetError, match="not a readable"):
        pixels(tmp_path / "a.tif")


def test_complex_samples_are_refused(tmp_path):
    with pytest.raises(LssDetError, match="SLC"):
        pixels(write_tiff(tmp_path / "a.tif", AMPLITUDE.astype(np.complex64)))


def test_folders_are_searched_through_links_and_without_hidden_files(tmp_path):
    for name in ("in/b.JPG", "in/._b.JPG", "in/.thumbs/c.png", "in/notes.txt", "out/a.tiff"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/link").symlink_to(tmp_path / "out")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert images_in(tmp_path / "in") == [tmp_path / "in/b.JPG", tmp_path / "in/link/a.tiff"]
