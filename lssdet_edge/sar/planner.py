"""Deciding whether each tile is skipped, cropped or run whole.

Most tiles of open sea hold nothing that stands out. Many others hold a faint spot or two, which is far more often
speckle than a boat. Those spots are cut out and shown to the network together, dozens to a sheet. What is left in a
tile is often one ship, and a crop around it takes a quarter of a sheet.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.backends.base import Network, Tile
from lssdet_edge.backends.device_arrays import to_host
from lssdet_edge.bundle import CHIP
from lssdet_edge.imaging.boxes import intersection
from lssdet_edge.imaging.prefetch import prefetched
from lssdet_edge.imaging.tiling import BLOCK_TILES, Block, Pixels, Windows, blocks, cut, own_parts
from lssdet_edge.sar.sea import CELL, SATURATED, contrasts, stands_out
from lssdet_edge.sar.sheets import Sheets, Square

Spots = NDArray[np.integer]  # (N, 2): the x and y in a tile of the cells that stand out from the sea

FEW_SPOTS = 24  # a tile with more is searched whole
CROWDED = 0.4  # of a block's tiles: if so many have bright things far apart, screening would cost more than it saves
SURROUNDINGS = 48  # px that a crop keeps around its spots
MANY_TILES = 100  # from which a ship on its own is searched in a crop, and not in its whole tile
BLOCKS_AHEAD = 2


class Action(enum.Enum):
    """What is done with a tile."""

    SKIP_SEA = enum.auto()
    CROP = enum.auto()
    WHOLE = enum.auto()


class TilePlan(NamedTuple):
    """One tile: its number in the flattened grid, its window in its block, and what to do with it."""

    number: int
    window: list[int]
    action: Action
    crop: Square | None = None


class Inland(NamedTuple):
    """`on_the_map` says which windows (N, 4) a map calls land. Without `shows_water`, those are not even read."""

    on_the_map: Callable[[Windows], NDArray[np.bool_]]
    shows_water: Callable[[NDArray[np.uint8]], bool] | None = None  # of a tile's pixels


class _Screened(NamedTuple):
    """A block, and its tiles that are not dry land: their numbers, their windows in it, and what stands out in them."""

    block: Block
    numbers: NDArray[np.integer]
    windows: Windows
    spots: Sequence[Spots | None]


@dataclass(frozen=True)
class Planner:
    """With `read_ahead`, a second thread reads and screens the blocks.

    With `shares_calls`, spots and crops of several tiles share a call of the network. On a GPU that would cost the host
    more than it saves.
    """

    skip_sea: bool = False
    inland: Inland | None = None
    block_tiles: int = BLOCK_TILES
    read_ahead: bool = False
    shares_calls: bool = True

    def is_plain_sea(self, tile: Tile) -> bool:
        """Whether an image of one tile is to be skipped. A chip never is, as the network takes hardly longer."""
        if not self.skip_sea or max(tile.shape) <= CHIP:
            return False
        pixels = to_host(tile)
        return bool(pixels.max() < SATURATED) and not stands_out(contrasts(pixels)).any()

    def plan(
        self, image: Pixels, grid: Windows, network: Network, suspicion: float, in_area: NDArray[np.bool_]
    ) -> Iterator[tuple[Block, list[TilePlan]]]:
        """Each block, with a plan for each of its tiles. Tiles of dry land, and those not `in_area`, have none.

        A faint spot is searched if it scores `suspicion` or more on its own.
        """
        windows = grid.reshape(-1, 4)
        parts = own_parts(grid).reshape(-1, 4)
        side = crop_side(network) if self.shares_calls and len(windows) > MANY_TILES else None
        on_land = np.zeros(len(windows), bool)
        if self.inland:
            on_land[in_area] = self.inland.on_the_map(windows[in_area])
        shows_water = self.inland.shows_water if self.inland else None

        def screened(block: Block) -> _Screened:
            numbers = block.numbers
            if shows_water:
                tiles = (cut(block.on_host, window) for window in block.within(windows[numbers]).tolist())
                pairs = zip(on_land[numbers].tolist(), tiles, strict=True)
                numbers = numbers[[not is_on_land or shows_water(tile) for is_on_land, tile in pairs]]
            inside = block.within(windows[numbers])
            if not self.skip_sea or not len(numbers):
                return _Screened(block, numbers, inside, [None] * len(numbers))
            spots = _spots(block.on_host, inside, block.within(parts[numbers]), may_crop=bool(side))
            return _Screened(block, numbers, inside, spots)

        unread = ~in_area | (on_land & (shows_water is None))
        read = blocks(image, grid, ~unread.reshape(grid.shape[:2]), self.block_tiles, narrow=not in_area.all())
        depth = BLOCKS_AHEAD if self.read_ahead and len(windows) > self.block_tiles // 2 else 0
        with closing(prefetched(map(screened, read), depth)) as queue:
            for block, numbers, inside, spots in queue:
                if self.shares_calls:
                    spots = _confirmed(block, inside, spots, network, suspicion)
                tiles = zip(numbers.tolist(), inside.tolist(), spots, strict=True)
                yield block, [_decide(block, number, window, cells, side) for number, window, cells in tiles]


def crop_side(network: Network) -> int:
    """The side of a crop, in whole cells. Four fit a tile."""
    return network.tile // (2 * CELL) * CELL


def _decide(block: Block, number: int, window: list[int], spots: Spots | None, side: int | None) -> TilePlan:
    """`side` is that of a crop, or None if there are to be none."""
    if spots is None:
        return TilePlan(number, window, Action.WHOLE)
    if not len(spots):
        return TilePlan(number, window, Action.SKIP_SEA)
    low = spots.min(0)
    high = spots.max(0) + CELL
    if side is None or (high - low).max() > side - 2 * SURROUNDINGS:
        return TilePlan(number, window, Action.WHOLE)
    tile = cut(block.on_host, window)
    centred = (low + high - side + CELL) // (2 * CELL) * CELL
    x, y = np.clip(centred, 0, np.maximum(np.array(tile.shape[::-1]) - side, 0)).tolist()
    return TilePlan(number, window, Action.CROP, Square(tile, x, y))


def _spots(pixels: NDArray[np.uint8], windows: Windows, parts: Windows, may_crop: bool) -> list[Spots | None]:
    """What stands out in the own part of each window of some pixels. None where all of it must be searched."""
    tile = windows[0, 2] - windows[0, 0]
    widest = tile / 2 - 2 * SURROUNDINGS if may_crop else -1
    bright_columns = [np.flatnonzero(cut(pixels, part).max(0) >= SATURATED) for part in parts.tolist()]
    crowded = sum(len(columns) > 0 and columns[-1] - columns[0] > widest for columns in bright_columns)
    if crowded > CROWDED * len(windows):
        return [None] * len(windows)
    peaks = contrasts(pixels)
    found: list[Spots | None] = []
    for (x1, y1, x2, y2), part in zip(windows.tolist(), parts, strict=True):
        column, row = x1 // CELL, y1 // CELL
        outstanding = stands_out(peaks[:, row : -(-y2 // CELL), column : -(-x2 // CELL)])
        cells = (np.argwhere(outstanding.T) + (column, row)) * CELL
        if len(cells):
            own = ((cells + CELL > part[:2]) & (cells < part[2:])).all(1)
            cells = np.maximum(cells[own] - (x1, y1), 0)
        found.append(cells if len(cells) <= FEW_SPOTS else None)
    return found


class _FaintSpot(NamedTuple):
    tile: int  # its index in the block
    x: int
    y: int
    surroundings: Square


def _confirmed(
    block: Block, windows: Windows, spots: Sequence[Spots | None], network: Network, suspicion: float
) -> Sequence[Spots | None]:
    """Those of each tile's spots that are bright, or in which the network suspects a target."""
    faint = []
    for index, cells in enumerate(spots):
        for x, y in [] if cells is None else cells.tolist():
            tile = cut(block.on_host, windows[index].tolist())
            if tile[y : y + CELL, x : x + CELL].max() < SATURATED:
                faint.append(_FaintSpot(index, x, y, Square(tile, max(x - CELL // 2, 0), max(y - CELL // 2, 0))))
    sheets = Sheets(network, 2 * CELL)
    if not faint or not sheets.saves(len(faint), len({spot.tile for spot in faint})):
        return spots

    cleared = set()
    for spot, seen in zip(faint, sheets.predict([spot.surroundings for spot in faint], suspicion), strict=True):
        cell = np.array([spot.x, spot.y, spot.x + CELL, spot.y + CELL], float)
        if not seen.boxes.size or not intersection(cell, seen.boxes.T).any():
            cleared.add((spot.tile, spot.x, spot.y))
    return [
        None if cells is None else cells[[(index, x, y) not in cleared for x, y in cells.tolist()]]
        for index, cells in enumerate(spots)
    ]
