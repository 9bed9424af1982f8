"""A picture of each contact at its source's own resolution. On a line, the recorded echoes lie beside it."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.files import replacing
from lssdet_edge.imaging.scene import Origin
from lssdet_edge.imaging.strips import paint
from lssdet_edge.sonar import water_column
from lssdet_edge.sonar.contacts import ID_LENGTH, Contact, ring_around
from lssdet_edge.sonar.images import open_image
from lssdet_edge.sonar.lettering import Pen, brightened, font, zoomed_ring
from lssdet_edge.sonar.pings import Ping
from lssdet_edge.sonar.recordings import SearchedLine
from lssdet_edge.sonar.waterfall import Rows

MARGIN = 64  # px around a contact at the least, or a quarter of its size
LONGEST_SHADOW = 30.0  # m that a chip makes room for
LETTERS = 14  # px
LINE = 20  # px between lines of text
GUTTER = 8  # px
NAME = re.compile(rf"\d{{4,}}-[A-Z0-9]{{{ID_LENGTH}}}\.png")


class Chip(NamedTuple):
    """The pictures of one contact.

    Attributes:
        number: Its place in the list.
        views: Grey pictures, by their titles.
        ring: Its outline in the first of them.
        pixel: The side of their pixels in metres, if that is known.
    """

    number: int
    views: dict[str, Image.Image]
    ring: NDArray[np.float64]
    pixel: float | None


@dataclass(frozen=True)
class _Frame:
    """The part of a picture that a chip shows."""

    number: int
    ring: NDArray[np.float64]
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, number: int, ring: NDArray[np.float64], shadow: float = 0) -> _Frame:
        """`shadow` is its length in pixels, and is negative toward the left."""
        margin = max(MARGIN, np.ptp(ring, axis=0).max() / 4)
        left, top = np.floor(ring.min(0) - margin + np.array([min(shadow, 0), 0])).astype(int).tolist()
        right, bottom = np.ceil(ring.max(0) + margin + np.array([max(shadow, 0), 0])).astype(int).tolist()
        return cls(number, ring, left, max(top, 0), right, bottom)

    def chip(self, views: dict[str, NDArray[np.uint8]], left: int, pixel: float | None) -> Chip:
        """The first view starts at the frame's top, and at the column `left`."""
        pictures = {title: Image.fromarray(pixels) for title, pixels in views.items()}
        return Chip(self.number, pictures, self.ring - np.array([left, self.top]), pixel)


def write(chips: Iterable[Chip], contacts: Sequence[Contact], name: str, folder: Path) -> None:
    """As 0001-ID.png for the first contact. `name` is the model's class. An earlier run's chips are removed."""
    written = set()
    for number, greys, ring, pixel in chips:
        views = {title: brightened(grey) for title, grey in greys.items()}
        Pen(next(iter(views.values())), LETTERS).outline(ring)
        picture = _laid_out(views, _caption(contacts[number], name), pixel)
        path = folder / f"{number + 1:04}-{contacts[number].id}.png"
        written.add(path)
        with replacing(path, durable=False) as partial:
            picture.save(partial, compress_level=1)
    for path in set(folder.glob("*.png")) - written:
        if NAME.fullmatch(path.name):
            path.unlink()


def of_image(origin: Origin, pixel: float | None, contacts: Sequence[Contact]) -> Iterator[Chip]:
    """`pixel` is the width of the image's pixels in metres."""
    frames = [_Frame.around(number, ring_around(contact.blob)) for number, contact in enumerate(contacts)]
    with open_image(origin.source, origin.unit) as scene:
        height, width = scene.shape
        for frame in sorted(frames, key=lambda frame: frame.top):  # files are quickest read downward
            left = max(frame.left, 0)
            pixels = scene[frame.top : min(frame.bottom, height), left : min(frame.right, width)]
            yield frame.chip({"": pixels}, left, pixel)


def of_line(line: SearchedLine, track_column: int, contacts: Sequence[Contact]) -> Iterator[Chip]:
    """Reads the recording once, and holds only the rows and pings of the chips that are under way."""
    zoom = line.pixel / line.resolution
    frames = [
        _Frame.around(number, zoomed_ring(contact, track_column, zoom), _shadow(contact, line) / line.resolution)
        for number, contact in enumerate(contacts)
    ]
    waiting = deque(sorted(frames, key=lambda frame: frame.top))
    pages: deque[Rows] = deque()
    pings: dict[int, Ping] = {}  # by index

    def chip(frame: _Frame) -> Chip:
        return _with_echoes(frame, pages, pings, line.resolution)

    for rows in line.rows(line.resolution, pings.__setitem__) if waiting else ():
        pages.append(rows)
        while waiting and waiting[0].bottom <= rows.pixels.bottom:
            yield chip(waiting.popleft())
        if not waiting:
            return
        while len(pages) > 1 and pages[0].pixels.bottom <= waiting[0].top:
            pages.popleft()
        for index in [index for index in pings if index < pages[0].poses["index"][0]]:
            del pings[index]
    yield from map(chip, waiting)


def _shadow(contact: Contact, line: SearchedLine) -> float:
    """Its length in metres, which is negative to port."""
    if not (contact.height_m and contact.range_m) or contact.kind == water_column.CLASS:
        return 0.0
    altitude = float(np.interp(contact.blob.top, line.knots["row"], line.knots["altitude"]))
    length = min(contact.range_m * contact.height_m / max(altitude - contact.height_m, 1e-3), LONGEST_SHADOW)
    return -length if contact.side == "port" else length


def _with_echoes(frame: _Frame, pages: Sequence[Rows], pings: dict[int, Ping], pixel: float) -> Chip:
    """The levelled seabed and the recorded echoes, row for row."""
    strips = [page.pixels for page in pages]
    poses = np.concatenate([page.poses for page in pages])[frame.top - strips[0].top : frame.bottom - strips[0].top]
    left = max(frame.left, min(strip.left for strip in strips))
    right = min(frame.right, max(strip.right for strip in strips))
    ground = paint(strips, frame.top, left, frame.top + len(poses), right, np.uint8).values

    # A tall part is nearer than its foot, so the echoes begin earlier. Beside the track, the water column is shown.
    altitude = float(np.median(poses["altitude"])) / pixel
    first = math.hypot(left, altitude) - MARGIN if left > 0 else -math.hypot(left, altitude)
    last = MARGIN - math.hypot(right, altitude) if right < 0 else math.hypot(right, altitude)
    ranges = (np.arange(round(first), round(last)) + 0.5) * pixel
    indices, rows = np.unique(poses["index"], return_inverse=True)
    echoes = np.array([_echoes_at(pings[index], ranges) for index in indices.tolist()])
    white = np.quantile(echoes, 0.995) or 1
    slant = (np.minimum(echoes / white, 1) * 255).astype(np.uint8)[rows] * ground.any(1, keepdims=True)
    return frame.chip({"ground range": ground, "as recorded": slant}, left, pixel)


def _echoes_at(ping: Ping, ranges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The nearest sample to each slant range. Port's are negative."""
    values = np.zeros(len(ranges))
    for echo, outward in ((ping.port, -ranges), (ping.starboard, ranges)):
        if echo:
            inside = (outward >= echo.near) & (outward < echo.far)
            places = (outward[inside] - echo.near) / (echo.far - echo.near) * len(echo.samples)
            values[inside] = echo.samples.take(places.astype(int), mode="clip")
    return values


def _caption(contact: Contact, name: str) -> list[str]:
    size = contact.length_m and f"{contact.length_m:.1f} x {contact.width_m:.1f} m"
    height = contact.height_m and f"{contact.height_m:.1f} m high"
    abeam = contact.side and f"{contact.range_m:.1f} m to {contact.side}, ping {contact.ping}"
    place = contact.lonlat and f"{contact.lonlat[1]:.6f}, {contact.lonlat[0]:.6f}"
    time = contact.time and f"{contact.time:%Y-%m-%d %H:%M:%S} UTC"
    lines: list[list[object]] = [
        [f"{contact.id}  {contact.kind or name}", f"score {contact.score:.2f}"],
        [size, height],
        [abeam],
        [place],
        [time],
    ]
    return [", ".join(str(part) for part in parts if part) for parts in lines if any(parts)]


def _laid_out(views: dict[str, Image.Image], caption: list[str], pixel: float | None) -> Image.Image:
    """The views side by side under their titles, above a scale bar and the caption."""
    height = max(view.height for view in views.values())
    views_width = sum(view.width + GUTTER for view in views.values())
    width = max(views_width, *(round(font(LETTERS).getlength(text)) + GUTTER for text in caption)) + GUTTER
    picture = Image.new("RGB", (width, height + LINE * (len(caption) + 2) + GUTTER))
    pen = Pen(picture, LETTERS)
    x = GUTTER
    for title, view in views.items():
        pen.write(x, LINE / 2, title, "lm")
        picture.paste(view, (x, LINE))
        x += view.width + GUTTER
    if pixel:
        pen.scale_bar(GUTTER, height + 1.5 * LINE, pixel, views_width / 3)
    for number, text in enumerate(caption, 2):
        pen.write(GUTTER, height + number * LINE, text)
    return picture
