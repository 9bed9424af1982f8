"""A line on standard error that shows how long work is going."""

from __future__ import annotations

import shutil
import sys
from time import monotonic

ON_TERMINAL = 0.2  # seconds between updates


class StatusLine:
    """A terminal's is rewritten in place. A log gets a new line every `seconds`. Quick work shows nothing."""

    def __init__(self, seconds: float = 2.0):
        self._terminal = sys.stderr.isatty()
        self._interval = ON_TERMINAL if self._terminal else seconds
        self._due, self._shown = monotonic() + self._interval, False

    def show(self, text: str) -> None:
        if (now := monotonic()) >= self._due:
            self._due, self._shown = now + self._interval, self._terminal
            line = f"\r\033[K{text[1 - shutil.get_terminal_size().columns :]}" if self._terminal else f"{text}\n"
            print(line, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
            self._shown = False

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
