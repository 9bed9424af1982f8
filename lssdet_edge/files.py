"""Listing folders, and writing files so that a failure or a kill leaves the old one whole."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lssdet_edge.errors import OutputError


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of some kinds in a folder and below it, less hidden ones such as macOS's `._` companions."""
    found, visited = [], set()
    for parent, below, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        below[:] = [name for name in below if name[0] != "." and os.path.realpath(Path(parent, name)) not in visited]
        found += [Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(suffixes)]
    return sorted(found)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which takes the place of `path` once the block ends without an error."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def check_writable(path: Path) -> None:
    """Raises now what would otherwise come only after the work is done."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.exists() and not path.is_file():
        raise OutputError(f"{path}: cannot be written, as it is not a plain file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OutputError(f"{path}: cannot be written, as {folder} is not a folder that you may write to")
