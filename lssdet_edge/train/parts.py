"""The labelled sets of a training run, joined into one to train on and one to validate on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lssdet_edge import datasets
from lssdet_edge.datasets.dataset import Dataset, join, shared_classes
from lssdet_edge.errors import InputError


class Parts(NamedTuple):
    """They have the same classes."""

    training: Dataset
    validation: Dataset

    def numbered_like(self, classes: Sequence[str]) -> Parts:
        """The same labels with the class numbers of a model."""
        return Parts(self.training.numbered_like(classes), self.validation.numbered_like(classes))


def load_parts(exact: Sequence[Path], loose: Sequence[Path], val: Path | None, unit: str | None, task: str) -> Parts:
    """Without `val`, each set is validated on its own val part, or on a tenth of its images."""
    paths = [*exact, *loose]
    if not paths:
        raise InputError("name at least one labelled set to train on")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a labelled set is named twice")
    if loose and task != "detect":
        raise InputError("--loose is for the boxes of ships")

    trainings = []
    validations = [datasets.load(val, ("val",), unit, task)] if val else []
    for path in paths:
        training = datasets.load(path, ("train",), unit, task)
        if path in loose:
            training = _loosened(training)
        if not val and not (training.is_small_review() and len(paths) > 1):
            own = datasets.load_part(path, "val", unit, task)
            if own is None:
                training, own = training.split()
            validations.append(_loosened(own) if path in loose else own)
        trainings.append(training)

    if not validations:
        raise InputError("these reviews have too few accepted ships to validate on; add a labelled set, or give --val")

    if task == "segment":
        trainings, validations = ([each.as_one_class() for each in sets] for sets in (trainings, validations))
    classes = shared_classes(trainings)
    parts = Parts(join(trainings, classes), join(validations, classes))
    for part in parts:
        if not any(len(sample.xyxy) for sample in part.samples):
            raise InputError(f"{part.source}: has no labelled {'box' if task == 'detect' else 'target'}")
    return parts


def _loosened(dataset: Dataset) -> Dataset:
    return replace(dataset, samples=[replace(sample, exact=False) for sample in dataset.samples])
