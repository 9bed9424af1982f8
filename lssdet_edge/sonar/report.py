"""A survey as the report shows it: a mosaic of each site with its tracks, and each contact's pictures."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from rasterio.io import DatasetReader
from rasterio.windows import Window

from lssdet_edge import geodesy
from lssdet_edge.imaging.rasters import open_raster
from lssdet_edge.model import Model
from lssdet_edge.outputs.drawing import BRIGHTEN, draw_outlines
from lssdet_edge.outputs.report.content import CloseUp, Entry, Frame, Line, Picture, Sheet, View, overview_side
from lssdet_edge.projections import WGS84, reproject
from lssdet_edge.sonar.chips import Chip
from lssdet_edge.sonar.contacts import Contact, ring_around
from lssdet_edge.sonar.images import open_image
from lssdet_edge.sonar.lettering import brightened
from lssdet_edge.sonar.mosaic import write_mosaic
from lssdet_edge.sonar.recordings import SearchedLine
from lssdet_edge.sonar.searchers import BothModels
from lssdet_edge.sonar.segmentation import Segmentation
from lssdet_edge.sonar.sightings import Target
from lssdet_edge.sonar.swaths import Swath, utm_zone
from lssdet_edge.union_find import DisjointSets

SITE_GAP = 1000.0  # m: lines that come no nearer each other than this are on separate maps
MOSAIC_PIXELS = 2**25  # of seabed, which the mosaics of a report share
TILE = 2048  # px
CHIP_SIDE = 768  # px at most
TRACK_TOLERANCE = 0.2  # m

# Calls a function with some arguments, and gives None if that fails. A picture that cannot be drawn loses no contact.
Attempt = Callable[..., Any]


def sheets_of(results: Mapping[str, Segmentation], targets: Sequence[Target], attempt: Attempt) -> list[Sheet]:
    """One for each site, and then one for each image and each recording with no positions."""
    entries = {source: _entries(source, found, targets, attempt) for source, found in results.items()}
    lines = {source: found.line for source, found in results.items() if found.line and found.line.stretches()}
    seabed = sum(_length(line) * line.knots["reach"].sum(1).max() for line in lines.values())  # m²
    sheets = []
    for sources in _sites(lines):
        site = _Map.of([lines[source] for source in sources])
        title = sources[0] if len(sources) == 1 else f"{sources[0]} and {len(sources) - 1} more"
        mosaic = attempt(site.mosaic, math.sqrt(seabed / MOSAIC_PIXELS)) or []
        placed = [replace(entry, outline=site.outline(contact)) for each in sources for contact, entry in entries[each]]
        sheets.append(Sheet(site.view(title, mosaic), placed))
    others = [source for source in results if source not in lines]
    for source in others:
        view = attempt(_view_of_image, source, results[source], overview_side(len(others)))
        outlined = [replace(entry, outline=_line(ring_around(contact.blob))) for contact, entry in entries[source]]
        sheets.append(Sheet(view, outlined if view else [entry for _, entry in entries[source]]))
    return sheets


def facts_of(results: Mapping[str, Segmentation]) -> dict[str, str | None]:
    """The summary's lines about a survey."""
    metres = sum(_length(found.line) for found in results.values() if found.line)
    smallest = [found.smallest_m for found in results.values() if found.smallest_m]
    return {
        "Model's terms": next(iter(results.values())).terms,
        "Track": f"{metres:,.0f} m with positions" if metres else None,
        "Smallest object": f"{max(smallest):.1f} m, on the line that resolves least" if smallest else None,
    }


def threshold_of(model: Model) -> str:
    """The model's own, or that of each of its networks."""
    if isinstance(model, BothModels):
        return f"{model.objects.manifest.threshold} for objects and {model.wrecks.manifest.threshold} for wrecks"
    return str(model.manifest.threshold)


def _length(line: SearchedLine) -> float:
    return sum(float(geodesy.distance(knots["lonlat"][:-1], knots["lonlat"][1:]).sum()) for knots in line.stretches())


def _line(points: NDArray[np.float64]) -> Line:
    return list(points.round(2).tolist())


def _entries(
    source: str, found: Segmentation, targets: Sequence[Target], attempt: Attempt
) -> list[tuple[Contact, Entry]]:
    """The targets that this source saw best."""
    own = [target for target in targets if target.sightings[0].source == source]
    best = replace(found, contacts=[target.sightings[0].contact for target in own])
    entries = [Entry(found.record_of(target)) for target in own]

    def add_pictures() -> None:
        for chip in best.chips():
            entries[chip.number] = replace(entries[chip.number], close_up=_side_by_side(chip))

    if own:
        attempt(add_pictures)
    return [(target.contact, entry) for target, entry in zip(own, entries, strict=True)]


def _side_by_side(chip: Chip) -> CloseUp:
    pictures = []
    left = 0.0
    for title, image in chip.views.items():
        box = (left, 0, left + image.width, image.height)
        pictures.append(Picture.of(image.point(BRIGHTEN), box, CHIP_SIDE, title))
        left += 1.03 * image.width
    return CloseUp(pictures, _line(chip.ring), Frame.of_pixels(chip.pixel))


def _view_of_image(source: str, found: Segmentation, longest: int) -> View:
    """An image, or the waterfall of a recording."""
    height, width = found.shape
    frame = Frame.of_pixels(found.line.pixel if found.line else found.pixel_width)
    if found.is_georeferenced:
        with open_image(found.origin.source, found.origin.unit) as scene:
            assert scene.locate
            frame = Frame.on_the_ground(scene.locate, np.array([width, height]) / 2)
    longest *= 4 if found.line else 1  # a waterfall is long and thin
    picture = draw_outlines(found.pixels(), found.shape, [], math.ceil(max(found.shape) / longest)).convert("L")
    box = (0, 0, width, height)
    return View(source, box, frame, [Picture.of(picture.point(BRIGHTEN), box, longest)])


def _sites(lines: Mapping[str, SearchedLine]) -> list[list[str]]:
    """The sources, in groups that lie together."""
    if not lines:
        return []
    tracks = [np.vstack([knots["lonlat"] for knots in line.stretches()]) for line in lines.values()]
    middles = np.array([track[len(track) // 2] for track in tracks])
    reaches = np.array([geodesy.distance(middle, track).max() for middle, track in zip(middles, tracks, strict=True)])
    gaps = geodesy.distance(middles[:, None], middles) - reaches[:, None] - reaches
    groups = DisjointSets(len(tracks))
    for first, second in np.argwhere(gaps < SITE_GAP).tolist():
        groups.join(first, second)
    sources = list(lines)
    return [[sources[number] for number in group] for group in groups.groups(range(len(sources)))]


@dataclass(frozen=True)
class _Map:
    """One site in its UTM zone. Its x and y are metres east and south of `corner`."""

    lines: Sequence[SearchedLine]
    crs: str
    swaths: Sequence[Swath]
    corner: NDArray[np.float64]
    size: NDArray[np.float64]

    @classmethod
    def of(cls, lines: Sequence[SearchedLine]) -> _Map:
        stretches = [knots for line in lines for knots in line.stretches()]
        crs = utm_zone(stretches)
        swaths = [Swath.on_map(knots, crs) for knots in stretches]
        edges = np.vstack([edge for swath in swaths for edge in swath.edges])
        return cls(lines, crs, swaths, np.array([edges[:, 0].min(), edges[:, 1].max()]), np.ptp(edges, axis=0))

    def own(self, projected: NDArray[np.float64]) -> NDArray[np.float64]:
        """Eastings and northings as x and y."""
        return (projected - self.corner) * (1, -1)

    def outline(self, contact: Contact) -> Line | None:
        if contact.lonlat is None:
            return None
        lonlat = np.array([contact.lonlat]) if contact.outline is None else contact.outline
        return _line(self.own(reproject(lonlat, WGS84, self.crs)))

    def view(self, title: str, mosaic: Sequence[Picture]) -> View:
        frame = Frame.on_the_ground(lambda points: reproject(points * (1, -1) + self.corner, self.crs), self.size / 2)
        tracks = [shapely.linestrings(self.own(swath.track)).simplify(TRACK_TOLERANCE) for swath in self.swaths]
        box = [0, 0, *self.size.tolist()]
        return View(title, box, frame, mosaic, [_line(shapely.get_coordinates(track)) for track in tracks])

    def mosaic(self, finest: float) -> list[Picture]:
        """The whole of it in one picture and, if that is reduced, the tiles that hold any seabed."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "mosaic.tif")
            write_mosaic(self.lines, path, finest)
            with open_raster(path) as raster:
                whole = Window(0, 0, raster.width, raster.height)
                factor = math.ceil(max(raster.shape) / TILE)
                pictures = [self._picture(raster, whole, factor, 0)]
                if factor > 1:
                    min_scale = 0.5 / (factor * raster.res[0])
                    corners = [(x, y) for y in range(0, raster.height, TILE) for x in range(0, raster.width, TILE)]
                    tiles = [Window(x, y, TILE, TILE).intersection(whole) for x, y in corners]
                    pictures += [self._picture(raster, tile, 1, min_scale) for tile in tiles]
        return [picture for picture in pictures if picture]

    def _picture(self, raster: DatasetReader, window: Window, factor: int, min_scale: float) -> Picture | None:
        """Clear where there is no seabed, and None if there is none at all."""
        shape = (math.ceil(window.height / factor), math.ceil(window.width / factor))
        levels = raster.read(1, window=window, out_shape=shape)
        if not levels.any():
            return None
        image = brightened(Image.fromarray(levels))
        image.putalpha(Image.fromarray(levels > 0))
        (top, bottom), (left, right) = window.toranges()
        origin = self.own(np.array([raster.bounds.left, raster.bounds.top]))
        box = (origin + np.array([[left, top], [right, bottom]]) * raster.res).ravel().tolist()
        return Picture.of(image, box, TILE, min_scale=min_scale)
