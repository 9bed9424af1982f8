"""A line on standard error that shows how long work is going."""

from __future__ import annotations

import os
import shutil
import sys
from time import monotonic

ON_TERMINAL = 0.2  # seconds between updates
ERASE = "\r\033[K"  # the terminal's line
WHITE_ON_RED, PLAIN = "\033[1;37;41m", "\033[0m"


class StatusLine:
    """A terminal's is rewritten in place. A log gets a new line every `seconds`. Quick work shows nothing.

    A line that is too long for the terminal loses its start or, with `keep_start`, its end.
    """

    def __init__(self, seconds: float = 2.0, keep_start: bool = False):
        self._keep_start = keep_start
        self._is_terminal = sys.stderr.isatty()
        self._interval = ON_TERMINAL if self._is_terminal else seconds
        self._due = monotonic() + self._interval
        self._needs_erasing = False

    def show(self, text: str, is_alarm: bool = False) -> None:
        """Shows the text, unless the last was shown only a moment ago."""
        now = monotonic()
        if now < self._due:
            return
        self._due = now + self._interval
        self._needs_erasing = self._is_terminal
        line = ERASE + self._fitted(text, is_alarm) if self._is_terminal else f"{text}\n"
        print(line, end="", file=sys.stderr, flush=True)

    def _fitted(self, text: str, is_alarm: bool) -> str:
        room = shutil.get_terminal_size().columns - 1
        text = text[:room] if self._keep_start else text[-room:]
        return f"{WHITE_ON_RED}{text}{PLAIN}" if is_alarm and not os.environ.get("NO_COLOR") else text

    def clear(self) -> None:
        """Takes it off a terminal."""
        if self._needs_erasing:
            print(ERASE, end="", file=sys.stderr, flush=True)
            self._needs_erasing = False

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
