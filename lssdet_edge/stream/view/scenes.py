"""The view's pictures of a SAR scene: the whole of it, reduced, and a chip of each ship.

They add a tenth to a quarter to a scene's search. So a scene that is searched in a hurry gets none, and is read again
if somebody asks to see it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from lssdet_edge.errors import InputError
from lssdet_edge.files import stamp
from lssdet_edge.outputs.chips import chip_boxes, cut_chips
from lssdet_edge.outputs.overview import Overview
from lssdet_edge.outputs.report.content import Frame
from lssdet_edge.sar.detections import Detections
from lssdet_edge.sar.scene import open_scene
from lssdet_edge.stream.log import Entry
from lssdet_edge.stream.view.history import Facts, History, Shown
from lssdet_edge.stream.view.waterfall import as_jpeg

CHIP_QUALITY = 90


class Scenes:
    """Puts scenes into the history. Until one is drawn, its facts have `undrawn`, with what it takes to draw it."""

    def __init__(self, history: History):
        self._history = history
        self._drawing = threading.Lock()

    def add(self, facts: Facts, found: Detections, entries: Sequence[Entry], source_stamp: str) -> None:
        """`found` has its overview and its chips, or neither."""
        facts = facts | {"shape": found.shape}
        boxes = chip_boxes(found.xyxy).tolist()
        ships = [Shown(entry.line, entry.contact, {"box": box}) for entry, box in zip(entries, boxes, strict=True)]
        lines = [entry.line for entry in entries]
        if found.overview is not None and found.chips is not None:
            self._keep(self._history.add_file(facts, ships), facts, found.overview, lines, found.chips)
            return
        assert found.origin is not None
        undrawn = {"path": str(found.origin.source), "stamp": source_stamp, "unit": found.origin.unit}
        self._history.add_file(facts | {"undrawn": undrawn | {"lines": lines, "boxes": found.xyxy.tolist()}}, ships)

    def drawn(self, serial: int) -> Facts | None:
        """A file's facts once it has its pictures, or with the `problem` that keeps it from getting them."""
        with self._drawing:
            facts = self._history.file(serial)
            if not facts or "undrawn" not in facts:
                return facts
            undrawn = facts.pop("undrawn")
            path = Path(undrawn["path"])
            try:
                if stamp(path) != undrawn["stamp"]:
                    raise InputError("the file has changed or gone since it was searched")
                with open_scene(path, undrawn["unit"]) as scene:
                    overview = Overview(scene.shape).completed(scene)
                    chips = cut_chips(scene, np.reshape(undrawn["boxes"], (-1, 4)))
            except (InputError, OSError) as error:
                return facts | {"problem": str(error)}
            return self._keep(serial, facts, overview, undrawn["lines"], chips)

    def _keep(
        self, serial: int, facts: Facts, overview: Overview, lines: Sequence[int], chips: Iterable[Image.Image]
    ) -> Facts:
        height, width = overview.pixels.shape
        covered = (0, 0, width * overview.factor, height * overview.factor)
        facts = facts | {"covered": covered, "frame": vars(overview.frame or Frame())}
        jpegs = {line: as_jpeg(chip, CHIP_QUALITY) for line, chip in zip(lines, chips, strict=True)}
        self._history.add_pictures(serial, facts, as_jpeg(Image.fromarray(overview.pixels)), jpegs)
        return facts
