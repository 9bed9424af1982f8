"""Searching small images several at a time, as each is one tile or so and keeps only one core busy."""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from lssdet_edge.backends.cpu import MAX_LANES
from lssdet_edge.imaging.rasters import SUFFIXES

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALL_FILE = 2**20  # bytes
SMALL_ARRAY = 2**22  # values
AHEAD = 4  # calls a thread
GROUP = 24  # small images


class Group(tuple[Any, ...]):
    """Sources that are searched in one call: several small images, or one source of any size."""


def in_groups(sources: Iterable[Any], threads: int) -> Iterator[Group]:
    """Groups the small images that follow each other. What has no length may be live, and is not held back."""
    if not isinstance(sources, Sized):
        yield from (Group([source]) for source in sources)
        return
    size = max(min(len(sources) // (2 * threads), GROUP), 1)
    for are_small, run in itertools.groupby(sources, is_small_image):
        while group := Group(itertools.islice(run, size if are_small else 1)):
            yield group


def is_small_image(source: Any) -> bool:
    """Whether a path, an array or a group is too small to keep several cores busy."""
    if isinstance(source, Group):
        return is_small_image(source[0])
    if not isinstance(source, str | os.PathLike):
        return math.prod(getattr(source, "shape", ())) < SMALL_ARRAY
    path = source if isinstance(source, Path) else Path(source)
    try:
        return path.suffix.lower() in SUFFIXES and path.stat().st_size < SMALL_FILE
    except OSError:  # which whoever reads it will report
        return False


def side_by_side(
    search: Callable[[Item], Result], sources: Iterable[Item], threads: int
) -> Generator[Callable[[], Result], None, None]:
    """For each source in turn, a call that gives its result or raises its error. Only small ones start before it."""
    threads = min(threads, MAX_LANES)
    with ThreadPoolExecutor(threads, "lssdet-file") as pool:
        calls: deque[Callable[[], Result]] = deque()
        try:
            for source in sources:
                if threads > 1 and is_small_image(source):
                    calls.append(pool.submit(search, source).result)
                    ahead = AHEAD * threads
                else:
                    calls.append(functools.partial(search, source))
                    ahead = 0  # or large arrays would pile up
                while len(calls) > ahead:
                    yield calls.popleft()
            yield from calls
        finally:
            pool.shutdown(cancel_futures=True)
