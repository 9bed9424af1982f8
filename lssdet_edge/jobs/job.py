"""What a job over many sources is, and what comes of each source."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lssdet_edge.errors import LssDetError


@dataclass(frozen=True)
class Job:
    """`finder` is `Detector` or `Segmenter`. It is made with the `settings`, and called with the `options`.

    Files among them are given as paths, so that a cluster can find them and a resumed run can tell if they changed.
    """

    finder: Callable[..., Any]
    settings: Mapping[str, Any]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    """A source's result and how it was reached, or else its error."""

    source: Path
    result: Any = None
    how: str = ""
    error: LssDetError | None = None


def attempt(finder: Any, sources: Sequence[Path], options: Mapping[str, Any]) -> list[Outcome]:
    """Searches a few sources. A failure is an outcome too, so that the other sources go on."""
    how = f"{finder.backend} {finder.precision}"
    return [
        Outcome(source, error=result) if isinstance(result, LssDetError) else Outcome(source, result, how)
        for source, result in zip(sources, finder.attempts(sources, **options), strict=True)
    ]
