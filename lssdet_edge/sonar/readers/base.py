"""What every reader takes, and how it fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import Ping, PingCounts


class NoPingsError(InputError):
    """The header is good, and nothing usable follows it."""


def _open_plainly(path: Path) -> BinaryIO:
    return path.open("rb")


@dataclass(frozen=True)
class Request:
    """How a recording is to be read.

    Attributes:
        crs: That of fixes in metres.
        frequency: In kHz, to choose among several.
        layback: Metres from the ship's fix back to the sonar, in place of the file's layback and cable out.
        open: Opens each of its files.
    """

    crs: str | None = None
    frequency: float | None = None
    layback: float | None = None
    open: Callable[[Path], BinaryIO] = _open_plainly

    @property
    def may_wait(self) -> bool:
        """Whether reading can wait for a file to grow, so that a reader should not keep pings back."""
        return self.open is not _open_plainly


AS_RECORDED = Request()


class Reader:
    """Reads the recordings of one format. It decorates a function that gives their pings in blocks.

    Errors then name the file, and a recording with no ping is refused.
    """

    def __init__(self, read: Callable[[Path, PingCounts, Request], Iterator[PingBlock]]):
        self._read = read

    def __call__(self, path: Path, counts: PingCounts, request: Request = AS_RECORDED) -> Iterator[Ping]:
        """As `blocks`, a ping at a time."""
        for block in self.blocks(path, counts, request):
            yield from block.pings()

    def blocks(self, path: Path, counts: PingCounts, request: Request = AS_RECORDED) -> Iterator[PingBlock]:
        """Reads a recording's pings as they are asked for.

        Args:
            path: The recording.
            counts: Gets what only the reader knows: skipped pings, the frequency, the CRS and its corrections.
            request: What the user has said about it.

        Raises:
            InputError: It cannot be read, has no side-scan ping, or needs a `crs`.
        """
        is_empty = True
        try:
            for block in filter(None, self._read(path, counts, request)):
                is_empty = False
                yield block
            if is_empty:
                raise NoPingsError(f"has no usable side-scan ping ({counts.skipped} skipped)")
        except InputError as error:
            raise type(error)(f"{path}: {error}") from None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
