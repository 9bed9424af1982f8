"""Which files are recordings, and the reader of each. A reader is imported when a file first needs it."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from pathlib import Path

from lssdet_edge.errors import InputError
from lssdet_edge.files import beam_files
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import Ping, PingCounts
from lssdet_edge.sonar.readers.base import Reader, Request

MODULES = {
    ".xtf": "xtf",
    ".jsf": "jsf",
    ".sl2": "lowrance",
    ".sl3": "lowrance",
    ".svlog": "svlog",
    ".dat": "humminbird",
}
SUFFIXES = tuple(MODULES)
BEAM_SUFFIX = ".son"


def is_recording(path: Path) -> bool:
    """Whether its name says that it is a sonar recording, or a part of one."""
    return path.suffix.lower() in (*SUFFIXES, BEAM_SUFFIX)


def is_stray(path: Path) -> bool:
    """Whether it is the .dat file of some other program, which a search of a folder passes over."""
    return path.suffix.lower() == ".dat" and not beam_files(path)


def read_blocks(path: Path, counts: PingCounts, request: Request) -> Iterator[PingBlock]:
    """The pings of a recording in any format. See `Reader.blocks`."""
    return _reader(path).blocks(path, counts, request)


def read_pings(path: Path, counts: PingCounts, request: Request) -> Iterator[Ping]:
    """The same, a ping at a time."""
    return _reader(path)(path, counts, request)


def _reader(path: Path) -> Reader:
    if path.suffix.lower() == BEAM_SUFFIX:
        raise InputError(f"{path}: is one beam of a Humminbird recording: name the .DAT file beside its folder")
    name = MODULES[path.suffix.lower()]
    reader: Reader = getattr(importlib.import_module(f"{__package__}.{name}"), f"read_{name}")
    return reader
