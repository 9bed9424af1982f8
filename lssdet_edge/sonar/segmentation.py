"""What `Segmenter` returns."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.imaging.boxes import Index
from lssdet_edge.imaging.scene import Origin
from lssdet_edge.imaging.strips import Strip, paint
from lssdet_edge.imaging.tiling import strips_of
from lssdet_edge.outputs.outlines import as_wkt
from lssdet_edge.outputs.results import Results
from lssdet_edge.outputs.writers import PICTURE_SUFFIXES, Record, check_suffix
from lssdet_edge.sonar.contacts import Contact
from lssdet_edge.sonar.images import open_image
from lssdet_edge.sonar.pings import PingCounts
from lssdet_edge.sonar.recordings import SearchedLine
from lssdet_edge.sonar.sightings import Sighting, Target, merged

if TYPE_CHECKING:
    from PIL.Image import Image

    from lssdet_edge.sonar.chips import Chip

HEADINGS = (
    *("source", "class", "score", "x1", "y1", "x2", "y2", "longitude", "latitude"),
    *("length_m", "width_m", "side", "range_m", "ping", "time", "crs", "easting", "northing"),
    *("id", "height_m", "outline", "terms", "sightings", "spread_m", "also_seen"),
)
LONGEST = 65_000  # px, of a picture: JPEG's limit


@dataclass(frozen=True)
class Segmentation(Results[Contact]):
    """The contacts of one image or line, best first. Iterate it or index it for `Contact`s, or use its arrays.

    Nothing as large as the image is held until `mask` is read.

    Attributes:
        contacts: All of them.
        name: That of the model's first class.
        shape: The height and width of the image, or of a line's waterfall.
        pings: What became of a line's pings. It is None for an image.
        track_column: A waterfall's first column to starboard.
        terms: Those on which the model's weights may be used, if its bundle states them.
        unwanted: The number of contacts that were left out as too short or too long.
        wreck_parts: The number of objects that were left out as parts of a wreck.
        smallest_m: The length of the smallest target that a line resolves. It is None for an image.
    """

    contacts: list[Contact]
    name: str
    shape: tuple[int, int]
    origin: Origin = field(repr=False)
    is_georeferenced: bool = field(default=False, repr=False)  # of an image
    pings: PingCounts | None = None
    track_column: int | None = None
    line: SearchedLine | None = field(default=None, repr=False)
    pixel_width: float | None = field(default=None, repr=False)  # m, of an image
    terms: str | None = None
    unwanted: int = 0
    wreck_parts: int = 0
    smallest_m: float | None = None

    def __len__(self) -> int:
        return len(self.contacts)

    def __iter__(self) -> Iterator[Contact]:
        return iter(self.contacts)

    @overload
    def __getitem__(self, index: int) -> Contact: ...

    @overload
    def __getitem__(self, index: Index) -> Segmentation: ...

    def __getitem__(self, index: int | Index) -> Contact | Segmentation:
        """A number gives that contact. A slice, a mask or a list of numbers gives those as another `Segmentation`."""
        if isinstance(index, int | np.integer):
            return self.contacts[index]
        return replace(self, contacts=[self.contacts[row] for row in np.arange(len(self))[index]])

    @functools.cached_property
    def mask(self) -> NDArray[np.bool_]:
        """True on the contacts."""
        return self.mask_rows(0, self.shape[0])

    def mask_rows(self, top: int, bottom: int) -> NDArray[np.bool_]:
        """Some rows of `mask`, without making all of it."""
        boxes = self.xyxy
        near = np.flatnonzero((boxes[:, 1] < bottom) & (boxes[:, 3] > top))
        return paint((self.contacts[index].blob for index in near), top, 0, bottom, self.shape[1], bool).values

    @functools.cached_property
    def xyxy(self) -> NDArray[np.int64]:
        """(N, 4) boxes in the mask's pixels."""
        return np.array([contact.box for contact in self.contacts], np.int64).reshape(-1, 4)

    @property
    def scores(self) -> NDArray[np.float64]:
        """(N,) each contact's mean score."""
        return np.array([contact.score for contact in self.contacts])

    @property
    def lonlat(self) -> NDArray[np.float64] | None:
        """(N, 2), with NaN for a contact that had no fix. None if the source has no positions at all."""
        if not (self.is_georeferenced or (self.pings and self.pings.without_fix < self.pings.used)):
            return None
        return np.array([contact.lonlat or (np.nan, np.nan) for contact in self.contacts]).reshape(-1, 2)

    @property
    def names(self) -> list[str]:
        """The model's class, and any other that a contact has."""
        return list(dict.fromkeys([self.name, *(contact.kind for contact in self if contact.kind)]))

    @property
    def headings(self) -> tuple[str, ...]:
        """The columns of its CSV."""
        return HEADINGS

    def records(self, source: str) -> Iterator[Record]:
        """Each target's position and properties. One that the recording passed several times is given once."""
        return map(self.record_of, merged(self.sightings(source)))

    def sightings(self, source: str) -> list[Sighting]:
        """The contacts, with that name for their source."""
        return [Sighting(source, each, each.blob.top * self.line.pixel if self.line else None) for each in self]

    def record_of(self, target: Target) -> Record:
        """A target whose best sighting is one of these contacts, as the writers take it."""
        best, *others = target.sightings
        point, properties = record(target.contact, best.source, self.name, self.terms)
        return point, properties | {
            "sightings": len(target.sightings),
            "spread_m": _centimetres(target.spread_m),
            "also_seen": "; ".join(map(_described, others)) or None,
        }

    def account(self) -> str:
        """What was found, and what became of a line's pings, in a line."""
        found = f"{len(self)} found" + (f" and {self.unwanted} left out by length" if self.unwanted else "")
        remarks = [f"{found} in {self.pings.summary()}" if self.pings else found]
        if self.wreck_parts:
            remarks.append(f"{self.wreck_parts} left out as parts of a wreck")
        if self.smallest_m:
            remarks.append(f"resolves targets from {self.smallest_m:.1f} m")
        return "; ".join(remarks)

    def pixels(self) -> Iterator[Strip]:
        """Reads the image, or draws the waterfall, again, at the mask's size."""
        if self.line:
            for rows in self.line.rows(self.line.pixel):
                yield replace(rows.pixels, left=rows.pixels.left + (self.track_column or 0))
        else:
            with open_image(self.origin.source, self.origin.unit) as scene:
                yield from strips_of(scene)

    def plot(self, longest: int = LONGEST) -> Image:
        """The source at its own resolution with the contacts outlined, reduced to at most `longest` pixels a side."""
        from lssdet_edge.outputs.drawing import draw_outlines
        from lssdet_edge.sonar.preview import draw_line

        if self.line:
            return draw_line(self.line, self.shape, self.track_column or 0, self.contacts, longest)
        return draw_outlines(self.pixels(), self.shape, self.contacts, math.ceil(max(self.shape) / longest))

    def save_chips(self, folder: str | os.PathLike[str]) -> None:
        """Writes a picture of each contact at the source's own resolution, named by its rank and id.

        Args:
            folder: It is made if need be. The chips of an earlier run are removed from it.

        Raises:
            InputError: The source can no longer be read.
            OutputError: A picture cannot be written.
        """
        from lssdet_edge.sonar import chips

        chips.write(self.chips(), self.contacts, self.name, Path(folder))

    def chips(self) -> Iterator[Chip]:
        """Reads the source again, for the pictures of each contact. They come from its top downward."""
        from lssdet_edge.sonar import chips

        if self.line:
            return chips.of_line(self.line, self.track_column or 0, self.contacts)
        return chips.of_image(self.origin, self.pixel_width, self.contacts)

    def save_preview(self, path: str | os.PathLike[str]) -> None:
        """Writes `plot`'s picture as .png or .jpg."""
        check_suffix(Path(path), PICTURE_SUFFIXES)
        self.save(path)

    def save_mask(self, path: str | os.PathLike[str]) -> None:
        """As .png or .tif, with 255 on the contacts. A TIFF keeps the image's georeferencing."""
        from lssdet_edge.outputs.masks import write_mask

        self.origin.refuse_overwriting(Path(path))
        georeference: dict[str, Any] = {}
        if self.is_georeferenced:
            with open_image(self.origin.source, self.origin.unit) as scene:
                georeference = scene.georeference
        write_mask(self.mask_rows, self.shape, georeference, Path(path))


def record(contact: Contact, source: str, name: str, terms: str | None) -> Record:
    """A contact as the writers take it. `name` is its class, and `terms` are those of the model's weights."""
    point = [round(degrees, 7) for degrees in contact.lonlat] if contact.lonlat else None
    time = contact.time.isoformat(timespec="milliseconds").replace("+00:00", "Z") if contact.time else None
    return point, {
        "source": source,
        "class": contact.kind or name,
        "score": round(contact.score, 4),
        "box": list(contact.box),
        "length_m": _centimetres(contact.length_m),
        "width_m": _centimetres(contact.width_m),
        "range_m": _centimetres(contact.range_m),
        "side": contact.side,
        "ping": contact.ping,
        "time": time,
        "crs": contact.crs,
        "easting": _centimetres(contact.easting),
        "northing": _centimetres(contact.northing),
        "id": contact.id,
        "height_m": _centimetres(contact.height_m),
        "outline": None if contact.outline is None else as_wkt(contact.outline),
        "terms": terms,
    }


def _described(sighting: Sighting) -> str:
    contact = sighting.contact
    place = "{:.7f} {:.7f}".format(*contact.lonlat or ())
    return f"{contact.id} in {sighting.source} at ping {contact.ping} ({place})"


def _centimetres(metres: float | None) -> float | None:
    return None if metres is None else round(metres, 2)
