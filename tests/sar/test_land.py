import json

import numpy as np
import pytest
import rasterio
import shapefile
import shapely

from lssdet_edge import Detector, LssDetError
from lssdet_edge.projections import reproject
from lssdet_edge.sar import coastline
from lssdet_edge.sar.land import Land
from lssdet_edge.sar.places import Structures, read_polygons
from tests.samples import EQUATOR, add_ship, assert_same_ships, picture, sea, write_tiff


def degrees(pixels):
    return reproject(np.array(pixels, float) * (10, -10) + (500_000, 0), EQUATOR["crs"])


def ring(x1, y1, x2, y2):
    return degrees([(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)]).tolist()


def write_json(path, record, encoding="utf-8"):
    path.write_text(json.dumps(record), encoding)
    return path


@pytest.mark.parametrize(
    ("lon", "lat", "land"),
    [
        (11, 47, True),
        (134, -25, True),
        (179.9, 67, True),
        (-179.9, 67, True),
        (30, -80, True),
        (-86.0, 45.02, False),  # Lake Michigan
        (-82.3, 45.8, True),  # an island in Lake Huron
        (3, 54, False),
        (180, 0, False),
        (-118.25, 33.72, False),  # the harbour of Los Angeles
    ],
)
def test_the_coastline(lon, lat, land):
    assert Land().holds(np.array([[lon, lat], [np.nan, np.nan]])).tolist() == [land, False]


@pytest.mark.parametrize("seed", range(6))
def test_thinning_a_continent_keeps_its_coast(seed):
    rng = np.random.default_rng(seed)
    offset, size = coastline._index(0, 60)[seed, 1:]
    outline = np.fromfile(coastline._file("gshhs_f.dat"), "<f4", 2 * size, offset=8 * offset).reshape(-1, 2)
    corner = np.floor(outline[rng.integers(size)])
    points = corner + rng.random((300, 2))
    thinned = coastline._near_part(outline, (*corner, *corner + 1))
    whole = shapely.contains_xy(shapely.polygons(outline), points)
    np.testing.assert_array_equal(shapely.contains_xy(thinned, points), whole)


def test_a_scene_inland_is_dropped_or_skipped_by_default(detector, tmp_path):
    amplitude, alps = sea(2400, 2400), {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 650e3, 0, -10, 5200e3)}
    add_ship(amplitude, 100, 100)
    small, large = (write_tiff(tmp_path / f"{n}.tif", picture(amplitude[:n, :n]), **alps) for n in (200, 2400))
    assert detector(small).account() == "0 found; dropped 1 on land"
    assert detector(large).account() == "0 found; of 25 tiles, skipped 25 inland"
    assert Detector(skip=["sea"])(large).dropped.reason.tolist() == ["land"]
    assert len(Detector(land=None)(large)) == 1


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    """The land is x < 300. Ships lie inland, at the quay, half over its edge, at a platform and at sea."""
    amplitude = sea(600, 600)
    places = [(150, 300), (305, 100), (299, 300), (450, 200), (450, 450)]
    truth = np.array([add_ship(amplitude, x, y, angle=90) for x, y in places])
    return write_tiff(tmp_path_factory.mktemp("harbour") / "a.tif", picture(amplitude), **EQUATOR), truth


@pytest.mark.parametrize("form", ["geometry", "abutting", "projected", "utf-16", "shapefile"])
def test_own_polygons_drop_land_and_keep_the_quay(harbour, tmp_path, form):
    (scene, truth), file = harbour, tmp_path / "land.geojson"
    metres = [[499_000, 1000], [503_000, 1000], [503_000, -9000], [499_000, -9000], [499_000, 1000]]
    record = {"type": "Polygon", "coordinates": [ring(-50, -50, 300, 700)]}
    if form == "abutting":
        halves = [{"type": "Polygon", "coordinates": [ring(-50, y, 300, y + 350)]} for y in (-50, 300)]
        record = {"type": "FeatureCollection", "features": [{"geometry": each} for each in [*halves, None]]}
    elif form == "projected":
        crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32631"}}
        record = {"type": "Feature", "crs": crs, "geometry": {"type": "Polygon", "coordinates": [metres]}}
    write_json(file, record, "utf-16" if form == "utf-16" else "utf-8-sig")
    if form == "shapefile":
        with shapefile.Writer(file := tmp_path / "land.shp") as writer:
            writer.field("name")
            writer.poly([metres])
            writer.record("quay")
        file.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(32631).to_wkt(version="WKT1_ESRI"))
    ships = Detector(land=file)(scene)
    assert_same_ships(ships.xyxy, truth[1:])
    assert_same_ships(ships.dropped.xyxy, truth[:1])


def test_own_polygons_across_the_antimeridian_and_with_a_dock(tmp_path):
    outer, dock = [[179, 0], [-179, 0], [-179, 1], [179, 1], [179, 0]], [[179.2, 0.2], [179.4, 0.2], [179.3, 0.4]]
    land = Land(
        read_polygons(write_json(tmp_path / "a.json", {"type": "Polygon", "coordinates": [outer, [*dock, dock[0]]]}))
    )
    points = [(179.9, 0.5), (-179.5, 0.5), (180, 0.5), (179.3, 0.25), (0, 0.5), (178, 0.5)]
    assert [land.holds(np.array([point]))[0] for point in points] == [True, True, True, False, False, False]


@pytest.mark.parametrize(
    "text",
    [
        "longitude,latitude,radius_m\n{lon},{lat},200\n",
        "\ufeffName;Latitude;Longitude;Radius (m)\r\nÅsgard;{lat_comma};{lon_comma};200\r\n;;;\r\n",
        'lat, lon, name\n\n"{lat}", {lon},"A, B"',
        "sep=;\nPlatforms, May\n\nlon;lat\n{lon};{lat}\n",
        "X\tY\n{lon}\t{lat}\n",
        '{{"type":"Feature","properties":{{"radius_m":200}},"geometry":{{"type":"Point","coordinates":[{lon},{lat}]}}}}',
    ],
)
def test_structures_as_people_save_them(tmp_path, text):
    ((lon, lat),) = degrees([(453, 205)]).tolist()
    commas = {"lon_comma": str(lon).replace(".", ","), "lat_comma": str(lat).replace(".", ",")}
    file = tmp_path / ("rigs.geojson" if text[0] == "{" else "rigs.CSV")
    file.write_bytes(text.format(lon=lon, lat=lat, **commas).encode())
    assert Structures(file).hold(degrees([(450, 200), (453, 230), (450, 450)])).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("option", "name", "text", "message"),
    [
        ("structures", "a.csv", "1,2,3\n", "a line that names"),
        ("structures", "a.csv", "lon,lat\n1,2\n3,95\n", "line 3"),
        ("structures", "a.csv", "lon,lat\n3,5,54,2\n", "line 2 has more fields"),
        ("structures", "a.csv", "lon,lat,radius\n1,2,-5\n", "line 2"),
        ("structures", "a.csv", 'lon,lat,radius\n1,2,"1,500"\n', "decimals or thousands"),
        ("land", "a.geojson", "{", "cannot be read"),
        ("land", "a.geojson", "[]", "cannot be read"),
        ("land", "a.shp", "not a shapefile", "cannot be read"),
        ("land", "a.gpkg", "x", "give a .geojson or a .shp"),
        ("land", "a.json", '{"type":"LineString","coordinates":[[0,0],[1,1]]}', "holds no polygon"),
        ("land", "a.json", '{"type":"Polygon","coordinates":[[[0,0],[5e5,0],[0,5e6],[0,0]]]}', "names no CRS"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, option, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(LssDetError, match=f"{name}: .*{message}"):
        Detector("cfar", **{option: tmp_path / name})


def test_the_coastlines_index_is_read_as_a_parser_would():
    latitudes = np.loadtxt(coastline._file("gshhsmeta_f.dat"), usecols=(3, 4))
    np.testing.assert_array_equal(coastline._lines()[2], np.trunc(latitudes))
