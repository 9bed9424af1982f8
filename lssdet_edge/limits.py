"""The range of each numeric option, which the commands and the Python functions both enforce."""

from __future__ import annotations

from typing import NamedTuple

from lssdet_edge.errors import InputError


class Range(NamedTuple):
    """Whole numbers where both ends are."""

    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        """Whether it takes no fractions."""
        return isinstance(self.low, int) and isinstance(self.high, int)


RANGES = {
    "batch": Range(1, 4096),
    "conf": Range(0.001, 1.0),
    "lr": Range(1e-6, 1.0),
    "max_batch": Range(1, 256),
    "max_detections": Range(1, 480),  # tensorrt-rtx ranks at most 3840 cells, which is 8 for each
    "particles": Range(3, 1024),
    "pixel_size": Range(0.005, 1000.0),
    "seed": Range(0, 2**32),
    "snr": Range(0.0, 80.0),
    "steps": Range(1, 10**8),
    "threads": Range(1, 1024),
    "tile": Range(160, 4096),
}
MAX_DETECTIONS = 128  # of an exported graph, by default
NOISES = ("gaussian", "poisson", "multiplicative", "salt")


def check_ranges(**options: float | None) -> None:
    """Raises an InputError for the first that is given and out of its range."""
    for name, value in options.items():
        allowed = RANGES[name]
        if value is None:
            continue
        if not allowed.low <= value <= allowed.high or (allowed.is_whole and value != int(value)):
            kind = "a whole number " if allowed.is_whole else ""
            raise InputError(f"{name} must be {kind}from {allowed.low} to {allowed.high}, not {value}")


def check_choice(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    """Raises an InputError if the value is given and is none of the choices."""
    if value is not None and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
