"""`evaluate`: scoring a bundled model on a labelled set, as users run it."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lssdet_edge import datasets
from lssdet_edge.errors import InputError
from lssdet_edge.evaluation import mask_metrics, metrics
from lssdet_edge.evaluation.noise import add_noise
from lssdet_edge.files import check_writable
from lssdet_edge.imaging.boxes import Boxes
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.imaging.tiling import strips_of
from lssdet_edge.limits import NOISES, check_choice, check_ranges
from lssdet_edge.outputs.writers import check_suffix
from lssdet_edge.sar.detector import Detector
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.sonar.stitching import stitch

log = logging.getLogger(__name__)


def evaluate(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    *,
    backend: str = "auto",
    precision: str = "auto",
    conf: float | None = None,
    threads: int | None = None,
    unit: str | None = None,
    noise: str | None = None,
    snr: float = 35.0,
    roc: str | os.PathLike[str] | None = None,
    classes: Sequence[str] = (),
    notify: Callable[[str], None] = log.info,
) -> dict[str, Any]:
    """Scores a model on labelled images. It needs the `eval` extra.

    Args:
        model: A shipped name, "cfar", or the path of a bundle or a training run.
        data: Labels in any format that training takes. Of a split set, the test or else the val part is scored.
        backend: As for `Detector`.
        precision: As for `Detector`.
        conf: The score at which precision, recall, F1 and Dice are taken, or None for the model's threshold.
        threads: CPU threads, or None for every core.
        unit: What the images' values are, where they do not show it.
        noise: For sonar, also score with this added: "gaussian", "poisson", "multiplicative", "salt" or "all".
        snr: The signal-to-noise ratio that `noise` leaves, in dB.
        roc: For sonar, a .png, .svg or .pdf file to draw the ROC curve in.
        classes: For sonar, the classes of boxes to find. A contact on another is neither right nor wrong.
        notify: Is given a line of progress.

    Returns:
        Percentages by name, such as "AP" and "F1" for boxes or "Dice" for masks, and the "threshold". With `noise`,
        "noise" has the same for each kind.

    Raises:
        InputError: The labels, an image or an argument cannot be used.
        ModelError: The model is missing or damaged.
        BackendError: The back end cannot run here.
    """
    check_choice("noise", noise, ("all", *NOISES))
    check_ranges(snr=snr)
    task = Detector.open_model(model).manifest.task
    if task != Segmenter.task and (noise or roc or classes):
        raise InputError(f"--noise, --roc and --classes are for sonar models, which {model} is not")
    if roc:
        check_suffix(Path(roc), (".png", ".svg", ".pdf"))
        check_writable(Path(roc))

    finder: Detector | Segmenter
    if task == Segmenter.task:
        finder = Segmenter(model, backend, conf, precision=precision, threads=threads)
    else:
        finder = Detector(model, backend, conf, precision=precision, threads=threads, land=None)
    with finder:
        labelled = datasets.load(Path(data), ("test", "val"), unit, task)
        labelled = labelled.as_one_class(classes) if task == Segmenter.task else labelled.numbered_like(finder.names)
        notify(f"{labelled.source}: {len(labelled.samples)} images ({finder.backend} {finder.precision})")
        if isinstance(finder, Detector):
            return score_detector(finder, labelled.samples).summary(finder.conf) | {"threshold": finder.conf}
        if labelled.exact_only().samples:
            return _score_segmenter(finder, labelled.samples, noise, snr, roc)
        if noise or roc:
            raise InputError(f"{labelled.source}: has boxes, and --noise and --roc need masks")
        return _score_contacts(finder, labelled.samples)


def _score_contacts(segmenter: Segmenter, samples: list[datasets.Sample]) -> dict[str, Any]:
    """A segmenter's contacts against boxes, by the centre rule."""

    def boxes(sample: datasets.Sample) -> Boxes:
        found = segmenter(sample.image, sample.unit)
        return Boxes(found.xyxy.astype(float), found.scores, np.zeros(len(found), int))

    figures = metrics.evaluate(samples, boxes).summary(0)
    by_centre = {name: figures[name] for name in ("centre_precision", "centre_recall", "F1")}
    return by_centre | {"threshold": segmenter.conf}


def score_detector(detector: Detector, samples: list[datasets.Sample]) -> metrics.Evaluation:
    """Runs it at a threshold that is low enough for AP, and then gives it its own back."""
    threshold = detector.conf
    detector.conf = min(threshold, detector.manifest.calibrated(metrics.SCORE_FLOOR))
    try:
        return metrics.evaluate(samples, lambda sample: detector(sample.image, sample.unit))
    finally:
        detector.conf = threshold


def _score_segmenter(
    segmenter: Segmenter,
    samples: list[datasets.Sample],
    noise: str | None,
    snr: float,
    roc: str | os.PathLike[str] | None,
) -> dict[str, Any]:
    def scored(kind: str | None) -> mask_metrics.MaskEvaluation:
        rng = np.random.default_rng(0)

        def scores(sample: datasets.Sample) -> Iterator[Strip]:
            image = add_noise(sample.pixels(), kind, snr, rng) if kind else sample.pixels()
            return stitch(strips_of(image), segmenter.network)

        manifest = segmenter.manifest
        evaluation = mask_metrics.evaluate_masks(samples, scores, manifest.min_area or 1, segmenter.conf)
        return replace(evaluation, peak_odds=manifest.peak_odds)

    clean = scored(None)
    result: dict[str, Any] = {**clean.summary(segmenter.conf), "threshold": segmenter.conf}
    if noise:
        kinds = NOISES if noise == "all" else [noise]
        result |= {"snr": snr, "noise": {kind: scored(kind).summary(segmenter.conf) for kind in kinds}}
    if roc:
        from lssdet_edge.evaluation.curves import draw_roc

        draw_roc(*clean.roc(), f"Pixels of {len(samples)} images: AUC {result['AUC']:.2f}%", Path(roc))
    return result
