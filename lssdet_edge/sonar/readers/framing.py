"""Cutting a file into records whose headers give their sizes, and finding the next one after damage."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from lssdet_edge.sonar.pings import PingCounts

SCAN_BYTES = 2**16


@dataclass(frozen=True)
class Framing:
    """How a format's records are told apart.

    Attributes:
        head: The number of bytes from which a record's size can be told.
        size: The whole size of the record that starts with those bytes, or 0 if none does. It may be given fewer.
        starts: The places in some bytes at which a record may start.
    """

    head: int
    size: Callable[[bytes], int]
    starts: Callable[[bytes], Iterable[int]]


class Fields:
    """A header of fixed layout, from each field's NumPy type and its offset in bytes.

    It ends with its last field, unless its `size` is given.
    """

    def __init__(self, layout: Mapping[str, tuple[DTypeLike, int]], size: int | None = None):
        self._names = list(layout)
        kinds, offsets = zip(*layout.values(), strict=True)
        fields: Any = {"names": self._names, "formats": kinds, "offsets": offsets}
        self.dtype = np.dtype(fields | {"itemsize": size} if size else fields)

    def read(self, data: bytes, offset: int = 0) -> dict[str, Any]:
        """The fields of the header at `offset`, as Python's own numbers."""
        return dict(zip(self._names, np.frombuffer(data, self.dtype, 1, offset)[0].item(), strict=True))


def places_of(magic: bytes) -> Callable[[bytes], Iterable[int]]:
    """`Framing.starts` for records that begin with a magic number."""
    pattern = re.compile(re.escape(magic))
    return lambda data: (match.start() for match in pattern.finditer(data))


def records(file: BinaryIO, framing: Framing, counts: PingCounts) -> Iterator[bytes]:
    """The whole records from the file's position on. A stretch that is damaged or cut off is one skipped ping."""
    position = file.tell()
    while head := _read(file, position, framing.head):
        end = position + framing.size(head)
        following: int | None = end
        if end == position or not _is_boundary(file, end, framing):
            following = _next_record(file, position + 1, framing)
            counts.skipped += any(head)  # a recorder may fill the rest of its file with zeros
        # A record that another starts in was cut short, or has a wrong size.
        if end > position and (following is None or following >= end):
            data = _read(file, position, end - position)
            if len(data) == end - position:
                yield data
        if following is None:
            return
        position = following


def _read(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _is_boundary(file: BinaryIO, position: int, framing: Framing) -> bool:
    """Whether the file ends just here, or a record starts."""
    last_and_next = _read(file, position - 1, 1 + framing.head)
    return len(last_and_next) == 1 or framing.size(last_and_next[1:]) > 0


def _next_record(file: BinaryIO, position: int, framing: Framing) -> int | None:
    """The start of the first record from `position` on that ends at a boundary, as a header alone may be chance."""
    while data := _read(file, position, SCAN_BYTES + framing.head):
        for start in framing.starts(data):
            size = framing.size(data[start : start + framing.head])
            if size and _is_boundary(file, position + start + size, framing):
                return position + start
        position += SCAN_BYTES
    return None
