"""Searching a whole image for ships: plan each tile, infer, and merge what the tiles found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network, Tile
from lssdet_edge.backends.refiner import RunRefiner
from lssdet_edge.box_rules import VOTER_SCORE
from lssdet_edge.imaging.boxes import Boxes, Floats, clip, concatenate, iou, shifted
from lssdet_edge.imaging.prefetch import prefetched
from lssdet_edge.imaging.tiling import Block, Pixels, Windows, cut, grid, own_parts
from lssdet_edge.postprocess.suppression import suppress
from lssdet_edge.postprocess.tiles import TileDetector
from lssdet_edge.sar import hulls, sea, seams
from lssdet_edge.sar.planner import Action, Planner, TilePlan, crop_side
from lssdet_edge.sar.sheets import Sheets

Progress = Callable[[int, int], None]  # takes the tiles that are done, and all of them

# Shares of the threshold, before calibration.
SUSPICION = 0.25  # from which a faint spot is searched
SECOND_LOOK = 0.5  # for a ship whose pieces have passed the threshold already

PIECE_IOU = 0.25  # between pieces and what a second look finds; a piece can be a small part of the whole
LOOKS_AT_ONCE = 16


@dataclass(frozen=True)
class TileCounts:
    """`plain` tiles, of empty sea or no data, and `inland` ones are among `total`, and were not searched."""

    total: int
    plain: int = 0
    inland: int = 0

    def __add__(self, other: TileCounts) -> TileCounts:
        return TileCounts(self.total + other.total, self.plain + other.plain, self.inland + other.inland)


@dataclass(frozen=True)
class Sightings(Boxes):
    """Ships in the pixels of the image that was searched."""

    hulls: Floats  # a row of `hulls.COLUMNS` for each, or NaN if that was not asked for


class _Searched(NamedTuple):
    """A tile, the x and y at which it starts, and its ships."""

    tile: Tile
    corner: NDArray[np.integer]
    found: Sightings


NOTHING = Sightings(np.empty((0, 4)), np.empty(0, np.float32), np.empty(0, int), np.empty((0, len(hulls.COLUMNS))))


@dataclass(frozen=True)
class Search:
    """Finds what scores `conf` or more. With a `gauge`, each ship's hull is measured too."""

    network: Network
    conf: float
    refiner: RunRefiner | None = None
    planner: Planner = field(default_factory=Planner)
    gauge: hulls.Gauge | None = None
    progress: Progress | None = None
    touches_area: Callable[[Windows], NDArray[np.bool_]] | None = None  # which windows (N, 4) are to be searched
    score_slope: float = 1.0  # by which calibration multiplied the network's logits

    def __call__(self, image: Pixels) -> tuple[Sightings, TileCounts]:
        """Every ship, best first, and what became of the tiles."""
        if max(image.shape) <= self.network.tile and self.takes_tiles:
            return self.each_tile([cut(image, (0, 0, *image.shape[::-1]))])[0]
        windows = grid(image.shape, self.network.tile)
        parts = own_parts(windows).reshape(-1, 4)
        in_area = self.touches_area(parts) if self.touches_area else np.ones(len(parts), bool)
        total = int(in_area.sum())
        by_tile: dict[int, Sightings] = {}
        actions: Counter[Action] = Counter()
        planner = replace(self.planner, shares_calls=not self._detector.on_device)
        for block, plans in planner.plan(image, windows, self.network, self._lowered(SUSPICION), in_area):
            by_tile |= self._infer(block, plans)
            actions.update(plan.action for plan in plans)
            if self.progress:
                self.progress(actions.total(), total)
        counts = TileCounts(total, actions[Action.SKIP_SEA], inland=total - actions.total())
        return self._merge(image, windows, by_tile), counts

    @property
    def takes_tiles(self) -> bool:
        """Whether nothing in it depends on where an image lies, so that `each_tile` may be used."""
        return not (self.gauge or self.touches_area or self.planner.inland)

    def each_tile(self, tiles: Sequence[Tile]) -> list[tuple[Sightings, TileCounts]]:
        """The same as a call, for several images that each fit one tile."""
        is_plain = [self.planner.is_plain_sea(tile) for tile in tiles]
        found = self._detector([tile for tile, plain in zip(tiles, is_plain, strict=True) if not plain], self.conf)
        results = [(NOTHING if plain else _unmeasured(next(found)), TileCounts(1, int(plain))) for plain in is_plain]
        if self.progress:
            self.progress(len(tiles), len(tiles))
        return results

    @property
    def _detector(self) -> TileDetector:
        return TileDetector(self.network, self.refiner)

    def _lowered(self, share: float) -> float:
        """The threshold, lowered to about that share of what it was before calibration."""
        return float(self.conf * share**self.score_slope)

    def _infer(self, block: Block, plans: list[TilePlan]) -> dict[int, Sightings]:
        """What each tile that is not skipped holds, by its number."""
        searched = [plan for plan in plans if plan.action in (Action.CROP, Action.WHOLE)]
        pixels = {plan.number: cut(block.pixels, plan.window) for plan in searched}
        cropped = dict(self._in_crops(plans))
        whole = [number for number in pixels if number not in cropped]
        in_crops = self._detector.finished(list(cropped.values()), [pixels[number] for number in cropped])
        in_whole = self._detector([pixels[number] for number in whole], self.conf)
        found = dict(zip([*cropped, *whole], [*in_crops, *in_whole], strict=True))
        sightings = {}
        tiles = []
        for plan in searched:
            corner = np.array([block.left + plan.window[0], block.top + plan.window[1]])
            sightings[plan.number] = _unmeasured(found[plan.number], corner)
            tiles.append(_Searched(pixels[plan.number], corner, sightings[plan.number]))
        self._measure(tiles)
        return sightings

    def _in_crops(self, plans: list[TilePlan]) -> Iterator[tuple[int, Boxes]]:
        """The boxes of each cropped tile. One whose crop cuts a box is left out, and so is run whole."""
        crops = {plan.number: plan.crop for plan in plans if plan.crop}
        if not crops:
            return
        sheets = Sheets(self.network, crop_side(self.network))
        predictions = sheets.predict(list(crops.values()), self.conf * VOTER_SCORE)
        for (number, crop), prediction in zip(crops.items(), predictions, strict=True):
            boxes = suppress(prediction, self.conf)
            height, width = crop.tile.shape
            window = np.array([crop.x, crop.y, min(crop.x + sheets.side, width), min(crop.y + sheets.side, height)])
            xyxy = clip(boxes.xyxy, window)
            if (seams.clearances(xyxy, window, crop.tile.shape) >= sea.CELL / 2).all():
                yield number, replace(boxes, xyxy=xyxy)

    def _measure(self, tiles: Sequence[_Searched]) -> None:
        """Fills in the hulls of what was found in some tiles, all at once. Each ship is measured in its tile alone."""
        occupied = [each for each in tiles if len(each.found)]
        if self.gauge and occupied:
            parts = [hulls.Part(tile, corner, shifted(found.xyxy, -corner)) for tile, corner, found in occupied]
            ends = np.cumsum([len(each.found) for each in occupied])
            for each, measured in zip(occupied, np.split(self.gauge(parts), ends[:-1]), strict=True):
                each.found.hulls[:] = measured

    def _merge(self, image: Pixels, windows: Windows, by_tile: dict[int, Sightings]) -> Sightings:
        """One box a ship, best first."""
        numbers = sorted(by_tile)
        pieces = concatenate([by_tile[number] for number in numbers] or [NOTHING])
        total = windows[..., 0].size
        if total == 1:  # there is no seam
            return pieces
        homes = np.repeat(np.array(numbers, int), [len(by_tile[number]) for number in numbers])
        boxes, leaders, partial = seams.join(pieces, homes, windows, set(range(total)) - set(numbers))
        ships = Sightings(boxes.xyxy, boxes.scores, boxes.classes, pieces.hulls[leaders])
        return self._look_again(image, ships, np.flatnonzero(partial)).best_first()

    def _look_again(self, image: Pixels, ships: Sightings, partial: NDArray[np.integer]) -> Sightings:
        """Centres a tile on each ship that was seen only in pieces. If that too fails, it keeps the box around them."""
        partial = partial[np.argsort(ships.xyxy[partial, 1], kind="stable")]  # files are quickest read downward
        pieces = ships.xyxy[partial]
        size = np.array(image.shape[::-1])
        tile = self.network.tile
        starts = np.clip((pieces[:, :2] + pieces[:, 2:] - tile) // 2, 0, np.maximum(size - tile, 0))
        windows = np.hstack([starts, np.minimum(starts + tile, size)]).astype(int)
        fits = (clip(pieces, windows) == pieces).all(1)

        unmeasured = dict.fromkeys(partial.tolist())
        looks = self._looks(image, windows[fits])
        for index, window, seen in zip(partial[fits].tolist(), windows[fits], looks, strict=True):
            box = ships.xyxy[index]
            overlap = iou(box, seen.xyxy) * (seen.classes == ships.classes[index])
            if overlap.max(initial=0) < PIECE_IOU:
                continue
            best = (overlap * seen.scores).argmax()
            ships.scores[index] = max(ships.scores[index], seen.scores[best])
            if seams.clearances(seen.xyxy[best], window, image.shape) >= seams.CUT_MARGIN:
                box[:] = seen.xyxy[best]
                ships.hulls[index] = seen.hulls[best]
                del unmeasured[index]
            else:
                box[:2] = np.minimum(box, seen.xyxy[best])[:2]
                box[2:] = np.maximum(box, seen.xyxy[best])[2:]
        if self.gauge:
            ships.hulls[list(unmeasured)] = self.gauge([hulls.Part(image, (0, 0), ships.xyxy[list(unmeasured)])])
        return ships.take(~seams.repeats(ships, partial))

    def _looks(self, image: Pixels, windows: Windows) -> Iterator[Sightings]:
        """What each window holds, at a lower threshold."""
        groups = [windows[start : start + LOOKS_AT_ONCE] for start in range(0, len(windows), LOOKS_AT_ONCE)]

        def read(group: Windows) -> Sequence[Tile]:
            return [cut(image, window) for window in group.tolist()]

        depth = 1 if self.planner.read_ahead and len(groups) > 1 else 0
        with closing(prefetched(map(read, groups), depth)) as queue:
            for group, tiles in zip(groups, queue, strict=True):
                found = self._detector(tiles, self._lowered(SECOND_LOOK))
                seen = list(map(_unmeasured, found, group[:, :2]))
                self._measure(list(map(_Searched, tiles, group[:, :2], seen)))
                yield from seen


def _unmeasured(boxes: Boxes, corner: NDArray[np.integer] | None = None) -> Sightings:
    """The boxes of a tile that starts at `corner`, in the image's pixels."""
    if not len(boxes):
        return NOTHING
    no_hulls = np.full((len(boxes), len(hulls.COLUMNS)), np.nan)
    xyxy = boxes.xyxy if corner is None else shifted(boxes.xyxy, corner)
    return Sightings(xyxy, boxes.scores, boxes.classes, no_hulls)
