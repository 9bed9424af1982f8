"""Things that recorders do, each as an edit of a clean `Line`."""

import itertools

import numpy as np

from lssdet_edge import geodesy
from tests.sonar.lines import Line

NO_FIX = {"SensorXcoordinate": 0, "SensorYcoordinate": 0}


def each(line):
    return ((number, header, channels) for number, (header, channels) in enumerate(line.pings))


def no_fix_at_times(line):
    for pings in (slice(0, 12), slice(180, 230), slice(None, None, 7)):
        line.set(pings, **NO_FIX)


def nan_navigation(line):
    names = (*NO_FIX, "SensorHeading", "SensorSpeed", "SensorPrimaryAltitude", "Layback")
    line.set(slice(199, 201), **dict.fromkeys(names, np.nan))


def one_fix_a_second(line):
    for number, header, _ in each(line):
        header.update({name: line.pings[number - number % 10][0][name] for name in NO_FIX})


def ships_fix_only(line):
    for _, header, _ in each(line):
        header.update(
            ShipXcoordinate=header["SensorXcoordinate"], ShipYcoordinate=header["SensorYcoordinate"], **NO_FIX
        )


def layback_already_applied(line):
    for _, header, _ in each(line):
        ship = geodesy.moved(np.array([header[name] for name in NO_FIX]), np.array([30.0, 0]))
        header.update(ShipXcoordinate=ship[0], ShipYcoordinate=ship[1], Layback=30)


def speed_spike(line):
    line.set(slice(198, 201), SensorSpeed=400)


def fix_spike(line):
    line.set(slice(195, 205), SensorXcoordinate=3.01, SensorYcoordinate=54.3)
    line.set(slice(0, 1), SensorXcoordinate=-120.0)


def heading_and_altitude_spikes(line):
    line.set(slice(199, 201), SensorHeading=200, SensorPrimaryAltitude=31)


def no_compass(line):
    line.set(SensorHeading=0)


def no_speed(line):
    line.set(SensorSpeed=0)


def no_altimeter(line):
    line.set(SensorPrimaryAltitude=0)


def altimeter_out_of_range(line):
    line.set(slice(150, 260), SensorPrimaryAltitude=9999)


def altimeter_reads_low(line):
    line.set(SensorPrimaryAltitude=8.5)


def whole_seconds(line):
    line.set(HSeconds=0)


def no_clock(line):
    line.set(Year=0, Month=0, Day=0)


def range_changes_on_the_target(line):
    line.pings[200:] = [(header, line.channels(n, reach=60)) for n, header, _ in each(line) if n >= 200]


def sample_count_varies(line):
    line.pings = [(header, line.channels(n, samples=700 + n % 5 + 900 * (n > 195))) for n, header, _ in each(line)]


def gain_steps(line):
    for _, _, channels in itertools.islice(each(line), 190, None):
        channels[:] = [(header, samples * np.uint16(4)) for header, samples in channels]


def weighted_samples(line):
    for number, _, channels in each(line):
        channels[1] = (channels[1][0] | {"Weight": number % 3}, channels[1][1] << np.uint16(number % 3))


def delayed_recording(line):
    delay = {"TimeDelay": 5 / 750, "TimeDuration": 35 / 750}
    for _, _, channels in each(line):
        channels[:] = [(channels[0][0] | delay, channels[0][1][:-100]), (channels[1][0] | delay, channels[1][1][100:])]


def already_ground_range(line):
    flat = Line(line.across, altitude=0.01, dtype="<f4")
    slant = (np.arange(800) + 0.5) * 40 / 800
    for number, _, channels in each(line):
        sides = zip(flat.channels(number), (slant[::-1], slant), strict=True)
        channels[:] = [(header, (samples * ranges / 0.01).astype("<u2")) for (header, samples), ranges in sides]
    line.infos = [info | {"CorrectionFlags": 2} for info in line.infos]


def sub_bottom_first(line):
    line.infos.insert(0, {"TypeOfChannel": 0, "BytesPerSample": 4})
    profile = ({"SlantRange": 90}, np.full(333, 2**31, "<u4"))
    line.pings = [(header, [profile, *line.channels(n, first=1)]) for n, header, _ in each(line)]


def sub_bottom_listed_but_apart(line):
    line.infos.insert(0, {"TypeOfChannel": 0, "BytesPerSample": 4})
    line.pings = [(header, line.channels(n, first=1)) for n, header, _ in each(line)]
    line.pings.insert(9, (line.pings[8][0], [({"SlantRange": 90}, np.ones(333, "<u4"))]))


def blank_low_frequency(line):
    line.infos = [info | {"Frequency": 100} for info in line.infos] + line.infos
    return Line(across=500)


def two_frequencies(line):
    low = blank_low_frequency(line)
    line.pings = [(header, low.channels(n) + line.channels(n, first=2)) for n, header, _ in each(line)]


def two_frequencies_in_turn(line):
    low = blank_low_frequency(line)
    pairs = [((header, low.channels(n)), (header, line.channels(n, first=2))) for n, header, _ in each(line)]
    line.pings = list(itertools.chain(*pairs))


def more_than_six_channels(line):
    line.infos = [{"TypeOfChannel": 3}] * 6 + line.infos
    line.header = {"NumberOfSonarChannels": 2, "NumberOfBathymetryChannels": 6}
    line.pings = [(header, line.channels(n, first=6)) for n, header, _ in each(line)]


def one_packet_a_side(line):
    line.pings = [(header, [channel]) for _, header, channels in each(line) for channel in channels]


def starboard_first(line):
    line.pings = [(header, channels[::-1]) for _, header, channels in each(line)]


def channels_not_numbered(line):
    for _, _, channels in each(line):
        channels[1][0]["ChannelNumber"] = 0


def sample_count_in_the_file_header(line):
    line.infos = [info | {"Reserved": 800} for info in line.infos]
    for _, _, channels in each(line):
        for header, _ in channels:
            header["NumSamples"] = 0


def port_runs_near_to_far(line):
    for _, _, channels in each(line):
        channels[0] = (channels[0][0], channels[0][1][::-1])


HABITS = [
    *(no_fix_at_times, nan_navigation, one_fix_a_second, ships_fix_only, layback_already_applied, speed_spike),
    *(fix_spike, heading_and_altitude_spikes, no_compass, no_speed, no_altimeter, altimeter_out_of_range),
    *(altimeter_reads_low, whole_seconds, no_clock, range_changes_on_the_target, sample_count_varies, gain_steps),
    *(weighted_samples, delayed_recording, already_ground_range, sub_bottom_first, sub_bottom_listed_but_apart),
    *(two_frequencies, two_frequencies_in_turn, more_than_six_channels, one_packet_a_side, starboard_first),
    *(channels_not_numbered, sample_count_in_the_file_header, port_runs_near_to_far),
]
