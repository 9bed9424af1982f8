"""What every ping passes before it is drawn."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from lssdet_edge.errors import InputError
from lssdet_edge.sonar.blocks import PingBlock
from lssdet_edge.sonar.pings import LONGEST_RANGE, MAX_SAMPLES, SHORTEST_RANGE, STRONGEST, Echo, Ping, is_range

LAST_TIME = 1e11  # seconds since 1970
LARGEST_READING = 1e4
LIMITS = {"time": LAST_TIME} | dict.fromkeys(("altitude", "speed", "cable", "depth"), LARGEST_READING)


def with_checked_echoes(ping: Ping) -> Ping:
    """A caller's ping without its blank echoes, and with its own float32 samples, as callers reuse buffers.

    Raises:
        InputError: An echo is not a row of amplitudes, or its ranges are impossible.
    """
    return replace(ping, port=_checked_echo(ping.port), starboard=_checked_echo(ping.starboard))


def with_checked_readings(pings: PingBlock) -> PingBlock:
    """With impossible values made unknown."""
    facts = pings.facts.copy()
    for name, limit in LIMITS.items():
        readings = facts[name]
        readings[(readings < 0) | (readings >= limit)] = np.nan
    lacks_fix = ~could_be_degrees(facts["lon"], facts["lat"])
    facts["lon"][lacks_fix] = np.nan
    facts["lat"][lacks_fix] = np.nan
    facts["heading"][np.isinf(facts["heading"])] = np.nan
    facts["layback"][~np.isfinite(facts["layback"])] = 0
    return PingBlock(facts, pings.samples)


def could_be_degrees(x: Any, y: Any) -> Any:
    """Whether a fix, or each of an array of them, is within the bounds of longitude and latitude."""
    return (abs(x) <= 360) & (abs(y) <= 90)


def _checked_echo(echo: Echo | None) -> Echo | None:
    """None for a blank one."""
    if echo is None:
        return None
    samples = np.asarray(echo.samples)
    if samples.ndim != 1 or samples.dtype.kind not in "uif" or len(samples) > MAX_SAMPLES:
        raise InputError(f"an echo is up to {MAX_SAMPLES} amplitudes, not {samples.dtype} of shape {samples.shape}")
    if not is_range(echo.near, echo.far):
        raise InputError(
            f"an echo from {echo.near} to {echo.far} m is not within 0 to {LONGEST_RANGE:g} m, "
            f"or is under {SHORTEST_RANGE:g} m long"
        )
    if samples.dtype.kind != "u" and not (samples.min(initial=0) >= 0 and samples.max(initial=0) < STRONGEST):
        if np.count_nonzero(samples < 0) > len(samples) / 4:
            raise InputError("an echo has many negative samples: turn decibels into amplitudes")
        samples = np.where((samples > 0) & (samples < STRONGEST), samples, 0)
    if not samples.any():
        return None
    return Echo(samples.astype(np.float32), echo.near, echo.far, echo.on_ground)
