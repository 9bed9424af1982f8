"""Listing folders, and writing files so that a failure or a kill leaves the old one whole."""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lssdet_edge.errors import InputError, OutputError


def files_in(folder: Path, suffixes: tuple[str, ...], whole: Callable[[Path], bool] = lambda _: False) -> list[Path]:
    """The files of some kinds in a folder and below it, less hidden ones such as macOS's `._` companions.

    A file or folder that `whole` accepts is listed too, and not looked into.
    """
    found: list[Path] = []
    visited = set()
    for parent, below, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        paths = [Path(parent, name) for name in names if name[0] != "."]
        found += [path for path in paths if path.name.lower().endswith(suffixes) or whole(path)]
        folders = [Path(parent, name) for name in below if name[0] != "."]
        found += filter(whole, folders)
        below[:] = [path.name for path in folders if not whole(path) and os.path.realpath(path) not in visited]
    return sorted(found)


def sidecars(path: Path) -> list[Path]:
    """The files beside one that place or describe it: world files, a CRS, a shapefile's table, and GDAL's own."""
    whole, suffix = os.fspath(path), path.suffix  # as text, since this is asked of each of thousands of chips
    endings = [".prj", ".dbf", ".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w"]  # the last as in .tfw or .jgw
    names = [whole.removesuffix(suffix) + cased for ending in endings for cased in (ending.lower(), ending.upper())]
    names += [whole + ending for ending in (".prj", ".aux.xml", ".msk")]
    # Unlike pathlib's test, this one does not raise for a name that is too long.
    return [Path(name) for name in names if os.access(name, os.F_OK) and os.path.isfile(name)]  # noqa: PTH113


def beam_files(path: Path) -> list[Path]:
    """The .SON files of a Humminbird .DAT file, which lie in a folder of its name. Any other file has none."""
    return sorted(path.with_suffix("").glob("*.[Ss][Oo][Nn]")) if path.suffix.lower() == ".dat" else []


def stamp(path: Path) -> str:
    """Text that changes when a file or one of its sidecars does, or anything in a folder."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path, *sidecars(path), *beam_files(path)]
    statuses = [(file.name, file.stat()) for file in files if file.is_file()]
    facts = [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def check_readable(path: Path) -> None:
    """Refuses what is no file, or is empty."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")


def read_text(path: Path) -> str:
    """A UTF-8 file's text, less any byte order mark."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a name to write to, which takes the place of `path` once the block ends without an error.

    A file that is not `durable` is not waited for, and so may not outlast a power cut.
    """
    partial = path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                with partial.open("rb+") as written:
                    os.fsync(written.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_bytes(path: Path, data: bytes) -> None:
    """Replaces a file whole, or not at all."""
    with replacing(path) as partial:
        partial.write_bytes(data)


def check_writable(path: Path) -> None:
    """Raises now what would otherwise come only after the work is done."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.exists() and not path.is_file():
        raise OutputError(f"{path}: cannot be written, as it is not a plain file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OutputError(f"{path}: cannot be written, as {folder} is not a folder that you may write to")
