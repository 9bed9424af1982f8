"""An Omniscan pair and a GPS on loopback, which replay pings. The maker's library packs them, and pynmea2 the fixes."""

import itertools
import math
import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pynmea2
from brping import PingMessage, PingParser, definitions


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def profile(number, seconds, echo, sound_speed=1500):
    decibels = 20 * np.log10(np.maximum(echo.samples, echo.samples.max() * 1e-5))
    message = PingMessage(definitions.OMNISCAN450_OS_MONO_PROFILE)
    message.ping_number, message.timestamp_ms, message.num_results = number, round(1000 * seconds), len(decibels)
    message.start_mm, message.length_mm = round(1000 * echo.near), round(1000 * (echo.far - echo.near))
    message.sos_dmps = round(10 * sound_speed)
    message.min_pwr_db, message.max_pwr_db = float(decibels.min()), float(decibels.max())
    message.pwr_results = ((decibels - decibels.min()) / np.ptp(decibels) * 65535).round().astype("<u2").tobytes()
    return bytes(message.pack_msg_data())


def sentences(ping):
    def angle(degrees, digits, sides):
        return f"{int(abs(degrees)):0{digits}}{abs(degrees) % 1 * 60:09.6f}", sides[degrees < 0]

    if math.isnan(ping.lon):
        return b""
    stamp = time.strftime("%H%M%S", time.gmtime(ping.time)) + f"{ping.time % 1:.3f}"[1:]
    fix = pynmea2.GGA("GP", "GGA", (stamp, *angle(ping.lat, 2, "NS"), *angle(ping.lon, 3, "EW"), "1", "09", "0.9"))
    heading = "" if math.isnan(ping.heading) else f"{pynmea2.HDT('HE', 'HDT', (f'{ping.heading:.2f}', 'T'))}\r\n"
    return f"{fix}\r\n{heading}".encode()


class Simulator:
    def __init__(self):
        self._servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self._gps, self._nav_port, self._origin = socket.socket(type=socket.SOCK_DGRAM), free_port(), None
        self.links, self.commands = [], []
        self.addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in self._servers]
        self.source = "omniscan://" + ",".join(self.addresses)
        self.options = [self.source, "--nav", f"udp://127.0.0.1:{self._nav_port}"]

    def accept(self):
        """Waits until both transducers are told to ping."""
        self.hang_up()
        for server in self._servers:
            server.settimeout(60)
            self.links.append(link := server.accept()[0])
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.commands.append(self.command(link))

    def keep_accepting(self):
        """From now on each transducer takes any new link in the place of its old one."""

        def serve(side, server):
            with suppress(OSError):
                while True:
                    link = server.accept()[0]
                    old, self.links[side] = self.links[side], link
                    old.close()

        self.accept()
        for side, server in enumerate(self._servers):
            threading.Thread(target=serve, args=(side, server), daemon=True).start()

    @contextmanager
    def playing(self, pings, rate=30.0):
        """Plays them for as long as the block runs. One that meets a link that was given up is lost."""
        done = threading.Event()

        def play():
            for ping in itertools.takewhile(lambda _: not done.is_set(), pings):
                with suppress(OSError):
                    self.play([ping], rate)

        (thread := threading.Thread(target=play, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def command(self, link):
        parser = PingParser()
        link.settimeout(60)
        while parser.parse_byte(link.recv(1)[0]) != PingParser.NEW_MESSAGE:
            pass
        return parser.rx_msg

    def play(self, pings, rate=300.0, fixes=True):
        due = time.monotonic()
        for ping in pings:
            self._origin = self._origin or ping.time
            if fixes:
                self.tell(sentences(ping))
            due += 1 / rate
            time.sleep(max(due - time.monotonic(), 0))
            for link, echo in zip(self.links, (ping.port, ping.starboard), strict=True):
                if echo:
                    link.sendall(profile(ping.number, ping.time - self._origin, echo))

    def play_in_background(self, *arguments):
        def play():
            self.accept()
            self.play(*arguments)

        (thread := threading.Thread(target=play, daemon=True)).start()
        return thread

    def tell(self, data):
        self._gps.sendto(data, ("127.0.0.1", self._nav_port))

    def hang_up(self):
        while self.links:
            self.links.pop().close()

    def close(self):
        self.hang_up()
        for each in (*self._servers, self._gps):
            with suppress(OSError):
                each.close()
