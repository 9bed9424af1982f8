"""The settings of a training run, and the network that it starts from."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import torch

from lssdet_edge import models
from lssdet_edge.architectures import REFINER, TASK_OF
from lssdet_edge.bundle import WEIGHTS, Bundle, shipped
from lssdet_edge.errors import InputError
from lssdet_edge.models.base import DetectionNetwork, TileNetwork
from lssdet_edge.models.blocks import DilatedSeparable
from lssdet_edge.models.refiner import Refiner

REFINER_STEPS = 4  # of the detector, for each of its refiner's


@dataclass(frozen=True)
class Recipe:
    """Settings that most runs do not use are None, which is also what a checkpoint that lacks them says."""

    architecture: str
    steps: int
    batch: int
    lr: float
    seed: int
    tile: int
    without: tuple[str, ...] = ()
    options: dict[str, str] | None = None  # of `models.build`
    start: str | None = None  # the model to fine-tune
    only: list[str] | None = None  # the modules to train
    particles: int | None = None  # QPSO's, in place of backpropagation
    teacher: str | None = None  # the detector to imitate

    @property
    def task(self) -> str:
        """Its key in `tasks.TASKS`."""
        return "refine" if self.architecture == REFINER else TASK_OF[self.architecture]

    def stages(self) -> Stages:
        """The recipes of the network and of its refiner."""
        if self.task != "detect" or (self.only and REFINER not in self.only):
            return Stages(self, None)
        refiner = Recipe(REFINER, self.steps, self.batch, self.lr, self.seed, self.tile, start=self.start)
        if self.only == [REFINER]:
            if not self.start:
                raise InputError(f"--only {REFINER} needs --from, the detector to give it to")
            return Stages(None, refiner)
        parts = [name for name in self.only or () if name != REFINER]
        return Stages(replace(self, only=parts or None), replace(refiner, steps=math.ceil(self.steps / REFINER_STEPS)))

    def settings(self) -> dict[str, Any]:
        """What must be the same for a run to resume."""
        start, teacher = (each and Bundle.open(each).checksums[WEIGHTS][:12] for each in (self.start, self.teacher))
        return asdict(self) | {"without": sorted(self.without), "start": start, "teacher": teacher}

    def of_shipped_models(self) -> list[str]:
        """The settings that name one. A release may give it new weights, which must not strand a stopped run."""
        return [name for name in ("start", "teacher") if getattr(self, name) in shipped()]

    def network(self, classes: int) -> TileNetwork:
        """Only the parameters to train require a gradient."""
        torch.manual_seed(self.seed)
        if self.architecture == REFINER:
            return (self.start and models.load_refiner(self.start)) or Refiner()
        network = models.build(self.architecture, classes, self.without, self.options)
        if self.start:
            _take_weights(network, self.start)
        if self.only:
            self._train_only(network, self.only)
        return network

    def _train_only(self, network: TileNetwork, names: list[str]) -> None:
        network.requires_grad_(False)
        parts = {name: module for name, module in network.named_modules() if name and list(module.parameters())}
        for name in names:
            if name not in parts:
                known = [name for name in parts if "." not in name]
                if self.task == "detect":
                    known.append(REFINER)
                raise InputError(f"{self.architecture} has no part called {name!r}: choose from {', '.join(known)}")
            parts[name].requires_grad_(True)


class Stages(NamedTuple):
    """What has no recipe is not trained."""

    network: Recipe | None
    refiner: Recipe | None


def _take_weights(network: TileNetwork, model: str) -> None:
    """Layers whose shape differs, as with other classes, stay as they are."""
    trained = models.load(model)
    if isinstance(trained, DetectionNetwork):  # the loss wants the scores as they were before calibration
        manifest = Bundle.open(model).manifest
        trained.rescale_scores(1 / manifest.score_slope, -manifest.score_offset / manifest.score_slope)
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    weights = trained.state_dict()
    for name, layer in trained.named_modules():
        if isinstance(layer, DilatedSeparable):  # in case the new network has a dense layer in its place
            weights |= layer.as_dense().state_dict(prefix=f"{name}.")
    fitting = {name: value for name, value in weights.items() if shapes.get(name) == value.shape}
    network.load_state_dict(fitting, strict=False)
