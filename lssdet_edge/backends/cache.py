"""Compiled graphs, kept from one run to the next. A file is its content's SHA-256, and the content."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from lssdet_edge.files import write_bytes


@dataclass(frozen=True)
class Entry:
    path: Path

    @classmethod
    def of(cls, graph: bytes, settings: object, suffix: str) -> Entry:
        """`settings` is all else that the compiled form depends on."""
        try:
            shared = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        except RuntimeError:  # a container's user may have no home, and nothing can be kept below this
            shared = os.devnull
        folder = os.environ.get("LSSDET_CACHE") or Path(shared, "lssdet-edge")
        return cls(Path(folder, hashlib.sha256(graph + repr(settings).encode()).hexdigest()[:32] + suffix))

    def read(self) -> bytes | None:
        """None if it is absent or damaged."""
        stored = self.path.read_bytes() if os.access(self.path, os.R_OK) else b""
        return content if hashlib.sha256(content := stored[32:]).digest() == stored[:32] else None

    def write(self, content: bytes) -> None:
        write_bytes(self.path, hashlib.sha256(content).digest() + content)
