"""A blob as a contact: its size, its outline and its id."""

from __future__ import annotations

import hashlib
import math
import string
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from lssdet_edge import geodesy
from lssdet_edge.errors import InputError
from lssdet_edge.imaging.blobs import area
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.projections import WGS84, parse_crs, reproject

ID_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ"  # less those that are mistaken for digits or for each other
ID_LENGTH = 6


@dataclass(frozen=True)
class Lengths:
    """The lengths in metres of the contacts that are wanted. One whose length is not known is wanted too."""

    shortest: float | None = None
    longest: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.shortest or 0) <= (math.inf if self.longest is None else self.longest):
            raise InputError(f"no contact can be from {self.shortest} to {self.longest} m long")

    def admit(self, contact: Contact) -> bool:
        """Whether it is wanted."""
        length = contact.length_m
        return length is None or (self.shortest or 0) <= length <= (math.inf if self.longest is None else self.longest)


@dataclass(frozen=True)
class Contact:
    """One target. What is not known is None.

    Attributes:
        score: The mean over its pixels.
        blob: Its part of the mask.
        lonlat: Its centroid, in WGS 84.
        length_m: The long side of the smallest rectangle around it.
        width_m: The short side.
        side: "port" or "starboard".
        range_m: Along the ground, from the track.
        ping: The recording's own number.
        time: That of the ping, in UTC.
        crs: What the recording's fixes were converted from, if they were.
        easting: Of the centroid, in that CRS if it is projected.
        northing: Likewise.
        id: Six characters, which are the same whenever the same source is searched in the same way.
        height_m: Of its tallest part above the seabed, from its shadow or its echoes in the water.
        outline: A closed ring of longitudes and latitudes around it.
        passed_at: When its last part was abeam, in seconds on the pings' own clock. See `PingStream.delay`.
        among_pings: A ring around it, as (N, 4): the ping's place in its line, metres to starboard, metres along
            the track, and the altitude.
        kind: Its class: "wreck", "object", "water column", or that of a model of your own.
    """

    score: float
    blob: Strip = field(repr=False, compare=False)
    lonlat: tuple[float, float] | None = None
    length_m: float | None = None
    width_m: float | None = None
    side: str | None = None
    range_m: float | None = None
    ping: int | None = None
    time: datetime | None = None
    crs: str | None = None
    easting: float | None = None
    northing: float | None = None
    id: str = ""
    height_m: float | None = None
    outline: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)
    kind: str | None = None
    passed_at: float | None = field(default=None, repr=False, compare=False)
    among_pings: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)

    @property
    def label(self) -> str:
        """What a picture shows beside it."""
        return f"{self.id} {self.score:.2f}"

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x1, y1, x2, y2 in the mask's pixels."""
        return self.blob.left, self.blob.top, self.blob.right, self.blob.bottom


def describe(blob: Strip, pixel: NDArray[np.float64] | None) -> Contact:
    """`blob` holds scores. `pixel` is its pixels' width and height in metres, if known."""
    mask = blob.values > 0
    contact = Contact(float(blob.values.sum(dtype=float)) / area(blob), Strip(blob.top, blob.left, mask))
    if pixel is None:
        return contact
    width, length = _rectangle(mask, pixel)
    return replace(contact, length_m=length, width_m=width)


def _rectangle(mask: NDArray[np.bool_], pixel: NDArray[np.float64]) -> list[float]:
    """The short and the long side, in metres, of the smallest rectangle around the mask."""
    import shapely  # here, so that a line with no contact does not wait for it

    rows, firsts, lasts = _extents(mask)
    centres = np.column_stack([np.concatenate([firsts, lasts]), np.tile(rows, 2)]) * pixel
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(centres)))
    # Around centres that lie in one line, the envelope is a line or a point, which has fewer sides.
    sides = np.append(np.hypot(*np.diff(corners, axis=0).T), [0, 0])[:2]
    return sorted((sides + pixel.mean()).tolist())  # a pixel reaches beyond its centre


def _extents(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The rows that hold any of the mask, with the first and the last column of each."""
    rows = np.flatnonzero(mask.any(1))
    return rows, mask[rows].argmax(1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(1)


def ring_around(blob: Strip) -> NDArray[np.float64]:
    """(N, 2) x and y of one closed ring, which runs down the blob's left edge and up its right, within a pixel."""
    import shapely

    rows, firsts, lasts = _extents(blob.values > 0)
    ends = np.r_[0, : len(rows), -1]  # the first and the last row also give the corners
    y = np.r_[rows[0], rows + 0.5, rows[-1] + 1]
    points = np.vstack([np.column_stack([firsts[ends], y]), np.column_stack([lasts[ends] + 1, y])[::-1]])
    return shapely.get_coordinates(shapely.simplify(shapely.polygons(points), 1.0)) + np.array([blob.left, blob.top])


def as_outline(lonlat: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """A ring on the map as a valid, anticlockwise one. A turn can fold it, and then its convex hull stands in."""
    import shapely

    if not np.isfinite(lonlat).all():
        return None
    unbroken = (lonlat[0] + geodesy.wrap(lonlat - lonlat[0])).round(7)  # across the antimeridian
    polygon = shapely.polygons(unbroken)
    if not polygon.is_valid:
        polygon = polygon.convex_hull
    if not polygon.area:
        return None
    ring = shapely.get_coordinates(polygon)
    return np.asarray(ring if polygon.exterior.is_ccw else ring[::-1])


def identity(*facts: object) -> str:
    """An id that depends on the facts alone. It starts with two letters, so no spreadsheet takes it for a number."""
    digest = hashlib.sha256(repr(facts).encode()).digest()
    alphabets = [ID_LETTERS] * 2 + [ID_LETTERS + string.digits] * (ID_LENGTH - 2)
    return "".join(alphabet[byte % len(alphabet)] for alphabet, byte in zip(alphabets, digest, strict=False))


def with_crs(contacts: list[Contact], crs: str) -> list[Contact]:
    """Records the CRS that a line's fixes were given in, and each position in it.

    A wrong zone moves the longitude and latitude, but the easting and northing are still the survey's own.
    """
    contacts = [replace(contact, crs=crs) for contact in contacts]
    projection = parse_crs(crs)
    for index, contact in enumerate(contacts):
        if contact.lonlat and projection.is_projected:
            easting, northing = reproject(np.array([contact.lonlat]), WGS84, projection)[0].tolist()
            if math.isfinite(easting):
                contacts[index] = replace(contact, easting=easting, northing=northing)
    return contacts


def centroid(blob: Strip) -> NDArray[np.float64]:
    """x and y, with (0, 0) at the outer corner of the image's first pixel."""
    mask = blob.values > 0
    x = np.average(np.arange(mask.shape[1]), weights=mask.sum(0))
    y = np.average(np.arange(mask.shape[0]), weights=mask.sum(1))
    return np.add((x, y), (blob.left + 0.5, blob.top + 0.5))
