"""COCO metrics through faster-coco-eval, and precision and recall at one threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from lssdet_edge.errors import InputError
from lssdet_edge.runtime.boxes import Boxes, Floats, area, intersection, iou
from lssdet_edge.train.labels import Sample

SCORE_FLOOR = 0.05  # the threshold to detect at when the result is for AP
COCO_NAMES = ("AP", "AP50", "AP75", "APs", "APm", "APl")


@dataclass(frozen=True)
class Evaluation:
    """Figures are percentages. A COCO figure is None where the labels have no box of that size."""

    HEADLINE: ClassVar = ("AP", "recall")

    coco: dict[str, float | None]
    scores: Floats  # of all detections, best first
    hits: NDArray[np.bool_]  # whether each matched a label at IoU 0.5
    labels: int

    @property
    def ap(self) -> float:
        return self.coco["AP"] or 0.0

    def recall(self, threshold: float) -> float:
        return 100 * int(self.hits[self.scores >= threshold].sum()) / self.labels

    def precision(self, threshold: float) -> float:
        kept = self.hits[self.scores >= threshold]
        return 100 * int(kept.sum()) / max(len(kept), 1)

    def summary(self, threshold: float) -> dict[str, float | None]:
        figures = self.coco | {"precision": self.precision(threshold), "recall": self.recall(threshold)}
        return {name: None if value is None else round(value, 2) for name, value in figures.items()}

    def best_threshold(self) -> float:
        """The middle of the thresholds whose F1 is within one point of the best, which is steadier than the peak."""
        grid = np.arange(5, 96) / 100
        kept = self.scores >= grid[:, None]
        f1 = 2 * (kept & self.hits).sum(1) / (kept.sum(1) + self.labels)
        return round(float(np.median(grid[f1 >= f1.max() - 0.01])), 2)


def evaluate(samples: Sequence[Sample], detect: Callable[[Sample], Boxes]) -> Evaluation:
    labels = sum(len(sample.xyxy) for sample in samples)
    if not labels:
        raise InputError("the images to score have no labelled box, so there is no AP")
    found = [detect(sample) for sample in samples]
    scores, hits = map(np.concatenate, zip(*map(_match, samples, found), strict=True))
    order = np.argsort(-scores, kind="stable")
    return Evaluation(_coco(samples, found), scores[order], hits[order], labels)


def _match(sample: Sample, found: Boxes) -> tuple[Floats, NDArray[np.bool_]]:
    """COCO's greedy matching at IoU 0.5, for detections that come best first: the scores that count, and which hit."""
    overlap = iou(found.xyxy[:, None], sample.xyxy) * (found.classes[:, None] == sample.classes)
    hits = np.zeros(len(found), bool)
    for row in np.flatnonzero((overlap >= 0.5).any(1)):
        if overlap[row].max() >= 0.5:
            hits[row] = True
            overlap[:, overlap[row].argmax()] = 0
    inside = intersection(found.xyxy[:, None], sample.crowds) >= 0.5 * area(found.xyxy)[:, None]
    counted = hits | ~(inside & (found.classes[:, None] == sample.crowds[:, 4])).any(1)
    return found.scores[counted], hits[counted]


def _coco(samples: Sequence[Sample], found: Sequence[Boxes]) -> dict[str, float | None]:
    truth, results = [], []
    for image, (sample, boxes) in enumerate(zip(samples, found, strict=True)):
        truth += [_entry(image, box, label) for box, label in zip(sample.xyxy, sample.classes, strict=True)]
        truth += [_entry(image, crowd[:4], crowd[4], iscrowd=1) for crowd in sample.crowds]
        rows = zip(boxes.xyxy, boxes.classes, boxes.scores.tolist(), strict=True)
        results += [_entry(image, box, label, score=score) for box, label, score in rows]
    shared = {
        "images": [{"id": image} for image in range(len(samples))],
        "categories": [{"id": label} for label in sorted({entry["category_id"] for entry in truth})],
    }
    indexes = [
        COCO(shared | {"annotations": [entry | {"id": number} for number, entry in enumerate(entries, 1)]})
        for entries in (truth, results)
    ]
    run = COCOeval_faster(*indexes, "bbox", print_function=lambda *_: None)
    # COCO's limit of 100 boxes an image would cap the recall of a scene that holds more ships than that.
    run.params.maxDets = [1, 10, max(100, 2 * max(len(sample.xyxy) for sample in samples))]
    run.run()
    return {name: 100 * float(v) if v >= 0 else None for name, v in zip(COCO_NAMES, run.stats, strict=False)}


def _entry(image: int, box: Floats, label: Any, **more: float) -> dict[str, Any]:
    bbox = [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]
    return {"image_id": image, "category_id": int(label), "bbox": bbox, "area": float(area(box)), "iscrowd": 0, **more}
