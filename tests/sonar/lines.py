"""Generated survey lines with one bright target, and a segmenter that marks whatever is bright."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pyxtf

from lssdet_edge import Segmenter
from lssdet_edge.backends.base import PlainNetwork
from lssdet_edge.bundle import Manifest
from lssdet_edge.sonar import synthetic_xtf as xtf

PIXEL, SPEED, INTERVAL, PINGS, TARGET_PING = 0.1, 1.5, 0.1, 300, 200
LENGTH, WIDTH = 3.0, 1.2  # along the track, and across it


class Bright(Segmenter):
    """Leaves the trained networks out of tests of geometry."""

    def __init__(self, pixel=PIXEL, tile=96, level=150):
        self.manifest = Manifest("dscnn-slim", ["target"], tile, 0.5, task="segment", pixel_size=pixel, min_area=40)
        self.names, self.tile, self.conf = ["target"], tile, 0.5
        self.threads = 2
        self._model = SimpleNamespace(network=PlainNetwork(lambda tiles: ((tiles > level).astype(np.float32),), tile))


def _numbers(structure):
    fields = {name: getattr(structure, name) for name, _ in structure._fields_}
    return {name: value for name, value in fields.items() if isinstance(value, int | float)}


@dataclass
class Line:
    """The target is abeam at TARGET_PING, `across` metres to starboard. Tests edit `infos` and `pings`."""

    across: float = 24.0
    heading: float = 90.0
    altitude: float = 10.0
    dtype: str = "<u2"
    gain: float = 2000.0
    count: int = PINGS

    def __post_init__(self):
        size = np.dtype(self.dtype).itemsize
        self.infos = [{"TypeOfChannel": side, "BytesPerSample": size, "Frequency": 400} for side in (1, 2)]
        self.header = {}
        self.pings = [
            (xtf.navigation(number, number * INTERVAL, SPEED, self.heading, self.altitude), self.channels(number))
            for number in range(self.count)
        ]

    @classmethod
    def read(cls, path):
        """A real recording, to be edited in the same way."""
        line = cls(count=0)
        header, packets = pyxtf.xtf_read(str(path))
        line.infos = [_numbers(info) for info in header.sonar_info[:2]]
        for packet in packets[pyxtf.XTFHeaderType.sonar]:
            channels = zip(map(_numbers, packet.ping_chan_headers), packet.data, strict=True)
            line.pings.append((_numbers(packet), list(channels)))
        return line

    def channels(self, number, reach=40.0, samples=800, first=0):
        rng = np.random.default_rng(number)
        ground = (np.arange(2000) + 0.5) * 0.05
        abeam = abs(number - TARGET_PING + 0.5) * INTERVAL * SPEED < LENGTH / 2
        result = []
        for index, sign in enumerate((-1, 1)):
            seabed = 1 + 2.8 * abeam * (np.abs(sign * ground - self.across) < WIDTH / 2)
            values = xtf.echo(seabed * self.gain, 0.05, self.altitude, reach, samples) * rng.gamma(60, 1 / 60, samples)
            result.append(({"ChannelNumber": first + index, "SlantRange": reach}, values[::sign].astype(self.dtype)))
        return result

    def packets(self):
        return [xtf.file_header(self.infos, **self.header), *(xtf.packet(*ping) for ping in self.pings)]

    def write(self, path, packets=None):
        path.write_bytes(b"".join(packets or self.packets()))
        return path

    def set(self, pings=slice(None), **fields):
        for header, _ in self.pings[pings]:
            header.update(fields)
