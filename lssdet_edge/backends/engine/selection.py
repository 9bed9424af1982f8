"""The end of a detector's program: selecting and refining boxes on the device."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from lssdet_edge import box_rules
from lssdet_edge.backends.engine.program import Upload

ROWS = 256  # of a tile's table. One that is full may have left ships out.
COLUMNS = 6  # x1, y1, x2, y2, score and class


class Selection:
    """Turns the dense outputs of up to `capacity` tiles into a table each, best first. Unused rows score 0."""

    def __init__(self, kernels: ModuleType, classes: int, cells: int, capacity: int, upload: Upload):
        self._kernels = kernels
        self._classes = classes
        self._cells = cells
        self._upload = upload
        self._rules = np.array([tuple(getattr(box_rules, name.upper()) for name in kernels.RULES.names)], kernels.RULES)
        self._candidates = upload(np.zeros((capacity, cells), np.int32))
        self._sizes = upload(np.zeros((capacity, 2), np.float32))
        self.refiner: Any = None

    def take_refiner(self, graph: bytes) -> None:
        """Uploads a refiner, from its float32 ONNX."""
        from lssdet_edge.backends.engine.refiner import upload_refiner

        self.refiner = upload_refiner(self._kernels, graph, self._upload)

    def enqueue(self, windows: Any, dense: list[int], tables: int, conf: float, refine: bool, stream: int) -> None:
        """`dense` has the addresses of the boxes and the scores that the network made of those `windows`."""
        shared = (windows, self._rules, self._sizes, tables, ROWS)
        self._kernels.select(*shared, *dense, self._classes, self._cells, conf, self._candidates, stream)
        if refine:
            self._kernels.refine(*shared, self.refiner, stream)
