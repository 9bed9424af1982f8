"""Recordings as sonars really write them. Each must give the clean line's contact."""

import pickle
import re
import struct
import tracemalloc
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import pytest
import pyxtf
import rasterio.warp

from lssdet_edge import LssDetError, geodesy
from lssdet_edge.sonar import synthetic_xtf as xtf
from lssdet_edge.sonar.blocks import FACTS, concatenated
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.readers import xtf_packets
from lssdet_edge.sonar.readers.xtf import read_xtf
from tests.sonar.faults import navigation_packets
from tests.sonar.habits import (
    HABITS,
    NO_FIX,
    each,
    one_packet_a_side,
    port_runs_near_to_far,
    two_frequencies,
    two_frequencies_in_turn,
    weighted_samples,
)
from tests.sonar.lines import INTERVAL, LENGTH, PINGS, SPEED, TARGET_PING, WIDTH, Bright, Line


@pytest.fixture
def path(tmp_path):
    return tmp_path / "line.xtf"


def east_north(contact):
    """Metres from the fix abeam of the target, by PROJ, for a line that heads east."""
    local = f"+proj=aeqd +lon_0={xtf.ORIGIN[0]} +lat_0={xtf.ORIGIN[1]} +datum=WGS84"
    (east,), (north,) = rasterio.warp.transform("EPSG:4326", local, *zip(contact.lonlat))
    return east - (TARGET_PING - 0.5) * INTERVAL * SPEED, north


def check(found, east=0.0, north=-24.0, slack=0.2):
    (contact,) = found.contacts
    assert east_north(contact) == pytest.approx((east, north), abs=slack)
    assert (contact.length_m, contact.width_m) == pytest.approx((LENGTH, WIDTH), abs=0.3)
    assert contact.side == ("starboard" if north < 0 else "port")
    return contact


def test_heading_layback_and_altitude_place_the_contact(path):
    line = Line(across=(26**2 - 10**2) ** 0.5)
    line.set(Layback=30)
    found = Bright()(line.write(path))
    contact = check(found, east=-30, north=-24, slack=0.1)
    assert contact.range_m == pytest.approx(24, abs=0.05)
    assert contact.ping in (199, 200)
    assert abs((contact.time - datetime(2024, 5, 1, 12, 0, 19, 950_000, timezone.utc)).total_seconds()) < 0.06
    assert found.shape == pytest.approx((PINGS * SPEED * INTERVAL / 0.1, 2 * (40**2 - 10**2) ** 0.5 / 0.1), abs=3)
    rows, columns = np.nonzero(found.mask)
    assert (rows.mean(), columns.mean() - found.track_column) == pytest.approx((299.25, 239.5), abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_any_heading_side_and_altitude(path, seed):
    rng = np.random.default_rng(seed)
    line = Line(rng.uniform(9, 33) * (-1) ** seed, rng.uniform(0, 360), rng.uniform(2, 15))
    (contact,) = Bright()(line.write(path)).contacts
    angle, along = np.radians(line.heading), (TARGET_PING - 0.5) * INTERVAL * SPEED
    expected = complex(line.across, along) * np.exp(-1j * angle)
    assert geodesy.offset(xtf.ORIGIN, np.array(contact.lonlat)) == pytest.approx(
        (expected.real, expected.imag), abs=0.15
    )


def test_the_waterfall_is_level_and_has_no_water_column(path):
    found = Bright()(Line().write(path))
    image = np.vstack([strip.values for strip in found.pixels()])
    assert image.shape == found.shape
    assert np.abs(np.median(image[:, 2:-2], 0) - 64).max() < 5


@pytest.mark.parametrize("habit", HABITS, ids=lambda habit: habit.__name__)
def test_a_recorders_habit_changes_nothing(path, habit):
    across = 24 if habit is weighted_samples or HABITS.index(habit) % 2 else -24
    line = Line(across=-24 if habit is port_runs_near_to_far else across)
    habit(line)
    found = Bright()(line.write(path))
    check(found, north=-line.across)
    assert (found.pings.used, found.pings.skipped, found.pings.gaps) == (PINGS, 0, 0)
    assert found.shape[0] == pytest.approx(450, abs=5)
    assert bool(found.pings.remarks()) == (habit is port_runs_near_to_far)


@pytest.mark.parametrize("side", [0, 1], ids=["port", "starboard"])
def test_one_side_only(path, side):
    line = Line(across=(-24, 24)[side])
    line.infos = [line.infos[side]]
    line.pings = [
        (header, [(channels[side][0] | {"ChannelNumber": 0}, channels[side][1])]) for header, channels in line.pings
    ]
    check(Bright()(line.write(path)), north=-line.across)


@pytest.mark.parametrize(
    ("dtype", "gain", "sample_format"),
    [("u1", 45, 0), ("<u2", 9000, 3), ("<u4", 1e6, 0), ("<u4", 3e8, 2), ("<f4", 3e3, 5), ("<f4", 3e3, 0)],
)
def test_sample_types(path, dtype, gain, sample_format):
    line = Line(dtype=dtype, gain=gain)
    line.infos = [info | {"SampleFormat": sample_format} for info in line.infos]
    check(Bright()(line.write(path)))


def as_ibm(values):
    exponent = np.ceil(np.log2(values) / 4 + 1e-6)
    return ((exponent + 64).astype("<u4") << 24 | (values / 16.0**exponent * 2**24).astype("<u4")).astype("<u4")


@pytest.mark.parametrize(
    ("sample_format", "convert"),
    [
        (5, lambda values: values * np.float32(1e-9)),
        (5, lambda values: np.where(np.arange(800) % 97, values, np.float32([np.nan, np.inf] * 400))),
        (5, lambda values: 20 * np.log10(values) - 110),
        (1, as_ibm),
    ],
    ids=["volts", "not finite", "decibels", "IBM"],
)
def test_floats(path, sample_format, convert):
    line = Line(dtype="<f4")
    line.infos = [info | {"SampleFormat": sample_format} for info in line.infos]
    line.pings = [(header, [(each, convert(samples)) for each, samples in channels]) for header, channels in line.pings]
    check(Bright()(line.write(path)))


def test_the_frequency_can_be_chosen(path):
    line = Line()
    two_frequencies(line)
    low = Bright()(line.write(path), frequency=120)
    assert (len(low), low.pings.frequency) == (0, 100)
    with pytest.raises(LssDetError, match="no channel near 900 kHz, only 100, 400"):
        Bright()(path, frequency=900)


def test_the_frequency_that_reaches_furthest_is_the_default(path):
    line = Line()
    line.infos += [info | {"Frequency": 900_000} for info in line.infos]
    line.pings = [(header, channels + line.channels(n, reach=20, first=2)) for n, header, channels in each(line)]
    check(Bright()(line.write(path)))


@pytest.mark.parametrize("units", [0, 3], ids=["declared", "declared as degrees"])
def test_fixes_in_metres_need_their_crs(path, units):
    line = Line()
    line.header = {"NavUnits": units}
    for header, _ in line.pings[1:]:
        (x,), (y,) = rasterio.warp.transform("EPSG:4326", "EPSG:32632", *([header[name]] for name in NO_FIX))
        header.update(SensorXcoordinate=x, SensorYcoordinate=y)  # in this zone, grid north is 5 degrees off
    line.set(slice(0, 1), **NO_FIX)
    line.set(slice(70, 71), SensorXcoordinate=9e8)
    with pytest.raises(LssDetError, match=r"line\.xtf: its fixes.*--crs") as unnamed:
        Bright()(line.write(path))
    with pytest.raises(LssDetError, match="is not a CRS") as misnamed:
        Bright()(path, crs="UTM")
    assert not re.search(r"EPSG:\d", f"{unnamed.value} {misnamed.value}")  # a zone that users would paste

    contact = check(Bright()(path, crs="EPSG:32632"))
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", "EPSG:32632", *zip(contact.lonlat))
    for crs in ("EPSG:32632", "EPSG:32619"):  # with the wrong zone, the survey's own coordinates survive
        ((_, properties),) = Bright()(path, crs=crs).records("line")
        assert properties["crs"] == crs
        assert (properties["easting"], properties["northing"]) == pytest.approx((x, y), abs=0.05)


def test_a_crs_for_other_files_leaves_degrees_alone(path):
    contact = check(Bright()(Line().write(path), crs="EPSG:32632"))
    assert (contact.crs, contact.easting) == (None, None)


def test_a_line_across_the_antimeridian(path, monkeypatch):
    monkeypatch.setattr(xtf, "ORIGIN", np.array([179.9998, -17.0]))
    assert check(Bright()(Line().write(path))).lonlat[0] < -179


def test_with_no_navigation_a_contact_has_no_position(path, caplog):
    line = Line()
    line.set(**NO_FIX)
    found = Bright()(line.write(path))
    assert (found.lonlat, found.contacts[0].lonlat, found.pings.without_fix) == (None, None, PINGS)
    assert found.contacts[0].length_m == pytest.approx(LENGTH, abs=0.3)
    assert not caplog.text
    line.set(SensorSpeed=0)
    assert len(Bright()(line.write(path))) == 1
    assert "1.5 m/s was assumed" in caplog.text


def test_a_stale_fix_gives_no_position(path):
    line = Line()
    line.set(slice(20, None), **NO_FIX)
    assert np.isnan(Bright()(line.write(path)).lonlat).all()


@pytest.mark.parametrize("pings", [slice(100, 160), slice(150, 170)], ids=["six seconds", "two seconds"])
def test_a_gap_is_not_smeared_over(path, pings):
    line = Line()
    line.pings[pings.start - 1][1][1][1][300:500] *= 4  # a bright last ping, which must stay one ping long
    del line.pings[pings]
    found = Bright()(line.write(path))
    assert sorted(contact.box[3] - contact.box[1] for contact in found.contacts) == pytest.approx([2, 30], abs=2)
    check(replace(found, contacts=[contact for contact in found.contacts if contact.ping > 190]))
    assert found.pings.gaps == (pings.start == 100)


def test_a_clock_that_jumps_a_year_costs_a_few_rows(path):
    line = Line()
    line.set(slice(100, None), Year=2025)
    found = Bright()(line.write(path))
    check(found)
    assert found.shape[0] < 500


def fixes_in_packets(line):
    return navigation_packets(line, 42, 84)


def vendor(kind, size):
    return struct.pack("<HBBH4xI", 0xFACE, kind, 0, 0, size) + (b"\xce\xfa\x00" * size)[: size - 14]


@pytest.mark.parametrize(
    ("edit", "used", "skipped"),
    [
        (lambda p: [*p[:50], vendor(199, 64), vendor(3, 77), vendor(255, 9000), *p[50:], vendor(6, 14)], PINGS, 0),
        (lambda p: [*p[:-1], p[-1][:1500]], PINGS - 1, 1),
        (lambda p: [*p[:-1], p[-1][:5]], PINGS - 1, 1),
        (lambda p: [*p, bytes(5000)], PINGS, 0),
        (lambda p: [*p[:50], p[50][:700], *p[51:]], PINGS - 1, 1),
        (lambda p: [*p[:50], b"garbage" * 99, *p[50:]], PINGS, 1),
        (lambda p: [*p[:50], p[50][:10] + struct.pack("<I", 0) + p[50][14:], *p[51:]], PINGS - 1, 1),
        (lambda p: [*p[:50], p[50][:10] + struct.pack("<I", 99_999) + p[50][14:], *p[51:]], PINGS - 1, 1),
        (lambda p: [*p[:50], p[50][:298] + b"\xff" * 4 + p[50][302:], *p[51:]], PINGS - 1, 1),
        (lambda p: [*p[:50], p[50][:256] + bytes(len(p[50]) - 256), *p[51:]], PINGS - 1, 1),
    ],
    ids=[
        "vendor",
        "cut off",
        "cut in its header",
        "padded",
        "cut mid-file",
        "garbage",
        "size 0",
        "size wrong",
        "count wrong",
        "blank",
    ],
)
def test_good_pings_are_kept_and_the_others_counted(path, edit, used, skipped):
    line = Line()
    found = Bright()(line.write(path, edit(line.packets())))
    check(found)
    assert (found.pings.used, found.pings.skipped) == (used, skipped)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("error")
def test_damaged_bytes_give_a_result_or_one_error(path, seed):
    rng = np.random.default_rng(seed)
    packets = [bytearray(packet) for packet in Line(count=int(rng.integers(1, 30))).packets()]
    for packet in packets[seed % 4 > 0 :]:
        for _ in range(rng.integers(30)):
            packet[rng.integers(320 if seed % 2 else len(packet))] = rng.integers(256)
    path.write_bytes(b"".join(packets))
    try:
        found = Bright(pixel=0.5)(path)
    except LssDetError as error:
        assert str(error).startswith(str(path))
    else:
        assert 0 < found.pings.used < len(packets)
        assert found.mask.shape == found.shape


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"PK" * 900, "not an XTF file"), (Line(count=0).packets()[0], "no usable side-scan ping")],
    ids=["empty", "other", "header only"],
)
def test_what_is_no_recording_is_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(LssDetError, match=message):
        Bright()(path)


@pytest.mark.parametrize("habit", [one_packet_a_side, two_frequencies_in_turn, fixes_in_packets, port_runs_near_to_far])
def test_where_a_read_ends_changes_nothing(path, habit, monkeypatch):
    def read():
        counts = PingCounts()
        pings = concatenated(list(read_xtf.blocks(path, counts)))
        return counts, [pings.facts[name].tobytes() for name in FACTS.names], [side.tobytes() for side in pings.samples]

    line = Line(count=90)
    line.write(path, habit(line))
    whole = read()
    monkeypatch.setattr(xtf_packets, "RUN_BYTES", 14_000)
    assert read() == whole


def test_the_pings_of_a_growing_file_are_not_kept_back(path):
    header, *packets = Line(count=100).packets()
    path.write_bytes(b"".join([header, *packets[:70]]))
    blocks = read_xtf.blocks(path, PingCounts())
    assert len(next(blocks)) + len(next(blocks)) == 69  # the last may not be whole yet
    with path.open("ab") as file:
        file.writelines(packets[70:73])
    assert next(blocks).facts["number"].tolist() == [69, 70, 71]


def test_an_index_file_is_never_unpickled(path, monkeypatch):
    path.with_suffix(".pyxtf_idx").write_bytes(pickle.dumps({}))
    monkeypatch.delattr(pickle, "load")
    check(Bright()(Line().write(path)))


def test_memory_does_not_grow_with_the_line(path):
    line, peaks = Line(count=1), []
    for count in (6500, 13_000):
        line.pings = [(xtf.navigation(n, n * INTERVAL, SPEED, 90, 10), line.pings[0][1]) for n in range(count)]
        line.write(path)
        tracemalloc.start()
        assert Bright(pixel=0.25)(path).shape[0] == pytest.approx(count * 0.6, abs=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_real_recording_reads_as_pyxtf_reads_it(data):
    source, counts = data / "xtf" / "scotsman-iver2.xtf", PingCounts()
    theirs = pyxtf.xtf_read(str(source))[1][pyxtf.XTFHeaderType.sonar]
    for ours, packet in zip(read_xtf(source, counts), theirs, strict=True):
        assert np.array_equal(ours.port.samples[::-1], packet.data[0])
        assert np.array_equal(ours.starboard.samples, packet.data[1])
        assert ours.time * 1000 == pytest.approx(packet.get_time().astype("M8[ms]").astype(float), abs=1)
    assert counts == PingCounts(frequency=600)
