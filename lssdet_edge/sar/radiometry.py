"""From a product's measurements to the 8-bit amplitude picture that the networks were trained on."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError

UNITS = ("amplitude", "power", "db")

# Sea is the darkest wide surface, so the lower quartile is sea even in a scene that is mostly land. This level
# puts its median near 25, as in a typical training image.
SEA_QUANTILE, SEA_LEVEL = 0.25, 21.0
LOWEST_DB = -80.0  # anything lower is a fill value such as -99 or -9999


@dataclass(frozen=True)
class Scaling:
    unit: str
    gain: float

    def __call__(self, values: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Pixels with no measurement become 0, like the padding of a tile."""
        level = np.where(measured(values), _amplitude(values, self.unit), 0) * self.gain
        return (np.minimum(level, 255) + 0.5).astype(np.uint8)


def measured(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    return np.isfinite(values) & (values != 0) & (values > LOWEST_DB)


def check_range(sample: NDArray[np.float32]) -> None:
    """A fill is one value. Many different ones below any radar's noise are hundredths of a dB, or not SAR."""
    low = sample[sample <= LOWEST_DB]
    if len(low) > np.count_nonzero(measured(sample)) and len(np.unique(low)) > 16:
        raise InputError(
            f"its values, around {np.median(low):.4g}, cannot be dB: rescale them, or set the band's scale"
        )


def fit_scaling(values: NDArray[np.float32], unit: str | None, metadata: str, usual_unit: str) -> Scaling:
    """The scaling for a scene, from some of its measured pixels. `metadata` is the band's description and unit."""
    if not values.size:
        return Scaling(unit or "amplitude", 0.0)
    unit = unit or _unit(values, metadata, usual_unit)
    sea = float(np.quantile(_amplitude(values, unit), SEA_QUANTILE))
    if not 0 < sea < np.inf:
        raise InputError(f"its values, around {np.median(values):.4g}, cannot be {unit}")
    return Scaling(unit, SEA_LEVEL / sea)


def _unit(values: NDArray[np.float32], metadata: str, usual_unit: str) -> str:
    words = set(re.findall("[a-z]+0?", metadata.lower()))
    if words & {"db", "decibel", "decibels"} or np.median(values) < 0:
        return "db"
    if "amplitude" in words:
        return "amplitude"
    if words & {"power", "intensity", "sigma0", "gamma0", "beta0"}:
        return "power"
    if (values == values.round()).all():  # the digital numbers of a detected product
        return "amplitude"
    if usual_unit:
        return usual_unit
    raise InputError("its positive values could be amplitude, power or dB: say which with --unit (unit= in Python)")


def _amplitude(values: NDArray[np.float32], unit: str) -> NDArray[Any]:
    if unit == "db":
        return np.exp(np.minimum(values, 300) * np.float32(np.log(10) / 20))
    positive = np.maximum(values, 0)  # noise removal leaves slightly negative power
    return np.sqrt(positive) if unit == "power" else positive
