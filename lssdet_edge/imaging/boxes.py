"""Scored boxes, and their geometry. A box is x1, y1, x2 and y2, and arrays of them broadcast against each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Index = NDArray[np.integer] | NDArray[np.bool_] | slice
SomeBoxes = TypeVar("SomeBoxes", bound="Boxes")

STARTS = np.array([0, 1, 0, 1])  # picks x1, y1, x1, y1 of a box
ENDS = np.array([2, 3, 2, 3])
OUTWARD = np.array([-1, -1, 1, 1])  # added to a box, grows it by a pixel all round


@dataclass(frozen=True)
class Boxes:
    """A table with a row a target. Every field of a subclass that holds an array is one more column."""

    xyxy: Floats  # (N, 4)
    scores: Floats  # (N,)
    classes: NDArray[np.integer]  # (N,)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self: SomeBoxes, index: Index) -> SomeBoxes:
        """Some of the rows."""
        rows: dict[str, Any] = {name: column[index] for name, column in self.columns().items()}
        return replace(self, **rows)

    def best_first(self: SomeBoxes) -> SomeBoxes:
        """The rows by falling score."""
        return self.take(np.argsort(-self.scores, kind="stable"))

    def columns(self) -> dict[str, NDArray[Any]]:
        """The fields that have a value a row, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def concatenate(parts: Sequence[SomeBoxes]) -> SomeBoxes:
    """The rows of one or more tables. What is no column comes from the first."""
    if len(parts) == 1:
        return parts[0]
    names = parts[0].columns()
    columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return replace(parts[0], **columns)


def area(xyxy: Floats) -> Floats:
    """Of each box."""
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def centres(xyxy: Floats) -> Floats:
    """The x and y of each box's middle."""
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sides(xyxy: Floats) -> Floats:
    """The width and height of each box."""
    return xyxy[..., 2:] - xyxy[..., :2]


def intersection(a: Floats, b: Floats, xp: ModuleType = np) -> Floats:
    """The area that boxes share. For tensors, `xp` is torch."""
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0])
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def iou(a: Floats, b: Floats, xp: ModuleType = np) -> Floats:
    """Intersection over union."""
    shared = intersection(a, b, xp)
    return shared / (area(a) + area(b) - shared).clip(min=1e-9)


def clip(xyxy: Floats, window: NDArray[np.integer]) -> Floats:
    """The part of each box that lies in the window, which is a box too."""
    return np.minimum(np.maximum(xyxy, window.take(STARTS, -1)), window.take(ENDS, -1))


def shifted(xyxy: NDArray[Any], by: NDArray[Any]) -> NDArray[Any]:
    """The boxes moved by an x and a y."""
    return xyxy + by.take(STARTS, -1)
