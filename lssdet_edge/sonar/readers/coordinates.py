"""Fixes in a recording's own coordinates, as WGS 84."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from rasterio.crs import CRS

from lssdet_edge.errors import InputError
from lssdet_edge.projections import parse_crs, reproject
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.checks import could_be_degrees
from lssdet_edge.sonar.pings import PingCounts

FIRST_PINGS = 64  # from the first fix on, which decide what all fixes are in


def in_degrees(
    blocks: Iterator[PingBlock], says_degrees: Callable[[], bool], crs_name: str | None, counts: PingCounts
) -> Iterator[PingBlock]:
    """Converts the fixes to WGS 84. `says_degrees` is asked only once the first of them have been read."""
    crs = None if crs_name is None else parse_crs(crs_name)
    first = np.zeros((0, 2))
    held: list[PingBlock] = []
    for block in blocks:
        first = np.concatenate([first, _fixes(block)])
        is_from_first_fix = np.logical_or.accumulate(np.isfinite(first[:, 0]))
        first = first[is_from_first_fix][:FIRST_PINGS]
        if not len(first):
            yield block
            continue
        held.append(block)
        if len(first) == FIRST_PINGS:
            break
    if not held:
        return
    if _are_degrees(first[np.isfinite(first[:, 0])], says_degrees(), crs) and crs and not crs.is_geographic:
        crs = None  # it was given for other files
    counts.crs = crs_name if crs else None
    in_order = itertools.chain(iter(held), blocks)
    del held  # or those pings would be kept to the end of the file
    for block in in_order:
        yield _converted(block, crs) if crs else block


def _fixes(pings: PingBlock) -> NDArray[np.float64]:
    return np.column_stack([pings.facts["lon"], pings.facts["lat"]])


def _converted(pings: PingBlock, crs: CRS) -> PingBlock:
    fixes = _fixes(pings)
    known = np.isfinite(fixes[:, 0])
    facts = pings.facts.copy()
    if known.any():
        facts["lon"][known], facts["lat"][known] = reproject(fixes[known], crs).T
    return PingBlock(facts, pings.samples)


def _are_degrees(fixes: NDArray[np.float64], says_degrees: bool, crs: CRS | None) -> bool:
    """False for fixes in a projected `crs`. Raises InputError for those that need one and have none."""
    are_small = could_be_degrees(*fixes.T).mean() > 0.5
    if are_small and (says_degrees or (crs and crs.is_geographic)):
        return True
    if crs and crs.is_projected:
        return False
    x, y = fixes[0]
    # No zone is offered as an example, since any zone gives positions that look right.
    advice = "EPSG:4326 if they are in fact degrees" if are_small else "the survey's records have it"
    raise InputError(
        f"its fixes, such as ({x:.2f}, {y:.2f}), are in a projection that the file does not name: "
        f"give it with --crs (crs= in Python) as an EPSG code, PROJ text or WKT ({advice})"
    )
