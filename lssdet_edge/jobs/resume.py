"""Knowing which sources are done, so that a run or a stream can be stopped and repeated.

A source is done while its key is the same. The key changes with the source's files and with the settings.
"""

from __future__ import annotations

import hashlib
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lssdet_edge.files import stamp, write_bytes
from lssdet_edge.jobs import storing


def settings_key(weights: Sequence[object], options: Sequence[object]) -> str:
    """Text that changes with the models' `weights`, with the options, and with the files that those name.

    Contact logs keep it, so to change how it is made has every stream read its files again.
    """
    facts = [stamp(Path(each)) if isinstance(each, str | Path) and Path(each).is_file() else each for each in options]
    return hashlib.sha256(json.dumps([list(weights), facts], default=str).encode()).hexdigest()[:12]


def source_key(settings: str, source_stamp: str) -> str:
    """Take the `files.stamp` before the source is read, so that one that changes meanwhile is not taken for done."""
    return f"{settings} {source_stamp}"


def key_parts(key: str) -> tuple[str, str]:
    """The settings and the stamp that `source_key` was given."""
    settings, _, source_stamp = key.partition(" ")
    return settings, source_stamp


def done_path(output: Path) -> Path:
    """Where what is done is noted, beside an output or a log."""
    return output.with_name(f"{output.name}.done")


class KeptResults:
    """A folder with one file a source. It is a cache: what is damaged or of other settings is worked out again."""

    def __init__(self, folder: Path, settings: str):
        self._folder = folder
        self._settings = settings

    def key(self, source: Path) -> str:
        """The source's key as it is now."""
        return source_key(self._settings, stamp(source))

    def get(self, source: Path, key: str) -> Any:
        """The result that was kept with that key, or None."""
        try:
            stored_key, _, data = self._file(source).read_bytes().partition(b"\n")
            return storing.load(data) if stored_key == key.encode() else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def put(self, source: Path, key: str, result: object) -> None:
        """Keeps a result in the place of any earlier one."""
        write_bytes(self._file(source), key.encode() + b"\n" + storing.dump(result))

    def _file(self, source: Path) -> Path:
        return self._folder / hashlib.sha256(bytes(source.resolve())).hexdigest()[:24]
