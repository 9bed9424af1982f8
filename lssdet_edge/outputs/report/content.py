"""What a report shows, whichever job found it. The page's scripts read these fields by the same names."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lssdet_edge.imaging.geolocation import Locator, ground_steps
from lssdet_edge.outputs.writers import Record

OVERVIEW_PIXELS = 2**26  # that the overviews of a report share
OVERVIEW_SIDES = (1024, 4096)  # px: the least and the most that one gets

Box = Sequence[float]  # left, top, right and bottom
Line = list[list[float]]  # x and y of each point


@dataclass(frozen=True)
class Picture:
    """An `image`, as a data URL, that fills `box`. It is drawn from `min_scale` screen pixels a unit upward."""

    image: str
    box: Box
    title: str = ""
    min_scale: float = 0

    @classmethod
    def of(cls, image: Image.Image, box: Box, longest: int, title: str = "", min_scale: float = 0) -> Picture:
        """Reduced to at most `longest` pixels a side. JPEG is the quickest, but has no transparency."""
        if max(image.size) > longest:
            image = image.copy()
            image.thumbnail((longest, longest))
        kind = "webp" if image.has_transparency_data else "jpeg"
        data = io.BytesIO()
        image.save(data, kind, quality=85, method=0)
        return cls(f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}", box, title, min_scale)


@dataclass(frozen=True)
class Frame:
    """How a view's own x and y are laid on the screen.

    Attributes:
        matrix: The 2 x 2 transform, column by column.
        is_in_metres: Whether it gives metres on the ground.
        north: In degrees clockwise from up, or None if that is not known.
    """

    matrix: Sequence[float] = (1, 0, 0, 1)
    is_in_metres: bool = False
    north: float | None = None

    @classmethod
    def of_pixels(cls, side: float | None) -> Frame:
        """For an image that has no place on the Earth. `side` is that of its pixels in metres, if known."""
        return cls((side, 0, 0, side), True) if side else cls()

    @classmethod
    def on_the_ground(cls, locate: Locator, middle: NDArray[np.float64]) -> Frame:
        """The ground as seen from above, which an image in radar geometry is a mirror image of.

        It is turned so that its rows stay level or upright, with north within 45 degrees of up.
        """
        _, steps = ground_steps(locate, middle[None])
        north_up = steps[0].T * [[1], [-1]]  # a screen's y runs south
        if not abs(np.linalg.det(north_up)) > 0:
            return cls()
        slant = math.degrees(math.atan2(north_up[1, 0], north_up[0, 0]))  # of the rows
        north = (45 - slant) % 90 - 45
        cos, sin = math.cos(math.radians(north)), math.sin(math.radians(north))
        matrix = np.array([[cos, -sin], [sin, cos]]) @ north_up
        return cls(matrix.T.ravel().tolist(), True, north)


@dataclass(frozen=True)
class View:
    """A scene, a waterfall or a site's mosaic.

    Attributes:
        title: What the reader chooses it by.
        box: Its extent, in its own x and y. Those of an image are its pixels.
        frame: How those are laid on the screen.
        pictures: The lowest first.
        tracks: The sonar's.
        dropped: The records of what was found and then dropped.
        unit: What the user said that the image's values are.
    """

    title: str
    box: Box
    frame: Frame
    pictures: Sequence[Picture]
    tracks: Sequence[Line] = ()
    dropped: Sequence[Record] = ()
    unit: str | None = None


@dataclass(frozen=True)
class CloseUp:
    """A contact's own pictures, with its outline on them. With no `frame`, their x and y are those of its view."""

    pictures: Sequence[Picture]
    outline: Line
    frame: Frame | None = None


@dataclass(frozen=True)
class Entry:
    """One contact: its record as the writers take it, and its outline in its view if it has a place there."""

    record: Record
    outline: Line | None = None
    close_up: CloseUp | None = None


@dataclass(frozen=True)
class Sheet:
    """Contacts with the view that shows them, if one could be drawn."""

    view: View | None
    entries: Sequence[Entry]


@dataclass(frozen=True)
class Outcome:
    """What became of one input: an account of what was found, or else why it failed."""

    name: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Run:
    """What a report opens with, so that a run with failures cannot look complete.

    Attributes:
        task: "detect" or "segment".
        model: Its name.
        threshold: The lowest score that was reported, in words where the model has several.
        files: Every input, in order.
        problems: What else went wrong.
        facts: More lines for the summary, by their names.
    """

    task: str
    model: str
    threshold: str
    files: Sequence[Outcome]
    problems: Sequence[str] = ()
    facts: dict[str, str | None] = field(default_factory=dict)


def overview_side(count: int) -> int:
    """The longest side in pixels of each of so many overviews, so that a report of many stays quick to open."""
    return int(np.clip(math.sqrt(OVERVIEW_PIXELS / max(count, 1)), *OVERVIEW_SIDES))


def corners(box: Box) -> Line:
    """A box as an outline."""
    left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]
