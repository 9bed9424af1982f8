"""A ping, whatever recorded it, and the counts of what became of a line's pings."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from lssdet_edge.sonar.findings import Correction, Doubt

SHORTEST_RANGE = 0.5  # m, of an echo
LONGEST_RANGE = 1500.0
MAX_SAMPLES = 2**17
STRONGEST = 1e25  # an amplitude above this is garbage
KNOT = 1852 / 3600  # m/s
FIRST_DATE = 315_532_800  # 1980, in seconds since 1970: an earlier clock was never set


@dataclass(frozen=True)
class Echo:
    """What one side of the sonar heard.

    Attributes:
        samples: Amplitudes, not decibels, spread evenly from `near` to `far`.
        near: The slant range in metres at which the first sample starts.
        far: The slant range in metres at which the last sample ends.
        on_ground: Whether those are ground ranges, as the recorder has corrected them already.
    """

    samples: NDArray[Any]
    near: float
    far: float
    on_ground: bool = False


@dataclass(frozen=True)
class Ping:
    """One ping of a side-scan sonar. What is not known is NaN.

    Attributes:
        number: The recording's own.
        port: That side's echo, or None.
        starboard: That side's echo, or None.
        time: Seconds since 1970, in UTC.
        lon: The longitude of the latest fix, in WGS 84.
        lat: Its latitude.
        heading: Degrees from true north.
        altitude: Metres above the seabed.
        speed: Metres a second.
        layback: The horizontal distance in metres from the fix back to the sonar.
        cable: Metres of tow cable out. With `depth`, it gives the layback where that is 0.
        depth: Metres from the surface down to the sonar.
        doubt: Set by a reader that knows why the fix does not show where the sonar is.
    """

    number: int
    port: Echo | None
    starboard: Echo | None
    time: float = math.nan
    lon: float = math.nan
    lat: float = math.nan
    heading: float = math.nan
    altitude: float = math.nan
    speed: float = math.nan
    layback: float = 0.0
    cable: float = math.nan
    depth: float = math.nan
    doubt: Doubt | None = None

    @property
    def echoes(self) -> list[Echo]:
        """Those of the sides that it has."""
        return [echo for echo in (self.port, self.starboard) if echo]

    @property
    def far(self) -> float:
        """The longest range of its echoes."""
        return max(echo.far for echo in self.echoes)


@dataclass
class PingCounts:
    """What became of a line's pings.

    Attributes:
        used: Those that were drawn.
        skipped: Those that were damaged, cut off or blank.
        without_fix: Used ones that had no fix.
        without_speed: Used ones that were spaced by an assumed speed.
        gaps: Pauses between the pings.
        frequency: That of the channels that were used, in kHz.
        crs: The coordinate reference system that the fixes were converted from, if they were.
        corrected: Each fault that was corrected, with the number of pings that had it.
        unplaced: Each fault that left pings with no position, with their number.
        has_date: False for a recording whose clock only counts from its own start.
    """

    used: int = 0
    skipped: int = 0
    without_fix: int = 0
    without_speed: int = 0
    gaps: int = 0
    frequency: float | None = None
    crs: str | None = None
    corrected: dict[str, int] = field(default_factory=dict)
    unplaced: dict[str, int] = field(default_factory=dict)
    has_date: bool = True

    def note(self, finding: Correction | Doubt, pings: int = 1) -> None:
        """Counts more pings that have a fault."""
        tally = self.corrected if isinstance(finding, Correction) else self.unplaced
        if pings:
            tally[finding.value] = tally.get(finding.value, 0) + pings

    def remarks(self) -> list[str]:
        """A phrase for each fault, for a summary."""
        corrected = [f"corrected in {count} pings: {fault}" for fault, count in self.corrected.items()]
        unplaced = [f"no position for {count} pings: {fault}" for fault, count in self.unplaced.items()]
        return corrected + unplaced

    def summary(self) -> str:
        """One line with all of it, such as "461 pings at 600 kHz; 1 with no fix, 0 skipped"."""
        frequency = f" at {self.frequency:g} kHz" if self.frequency else ""
        losses = f"{self.without_fix} with no fix, {self.skipped} skipped"
        if self.gaps:
            losses += ", 1 gap" if self.gaps == 1 else f", {self.gaps} gaps"
        crs = [f"fixes read as {' '.join(self.crs.split())}"] if self.crs else []
        return "; ".join([f"{self.used} pings{frequency}", losses, *crs, *self.remarks()])


def is_range(near: Any, far: Any) -> Any:
    """Whether an echo can run from `near` to `far` metres. They may be arrays."""
    return (near >= 0) & (near < far - SHORTEST_RANGE) & (far <= LONGEST_RANGE)
