"""The settings of a training run, and the network that it starts from."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import torch

from lssdet_edge import models
from lssdet_edge.architectures import REFINER, TASK_OF
from lssdet_edge.bundle import WEIGHTS, Bundle, shipped
from lssdet_edge.errors import InputError
from lssdet_edge.models.base import TileNetwork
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
        return "refine" if self.architecture == REFINER else TASK_OF[self.architecture]

    def stages(self) -> tuple[Recipe | None, Recipe | None]:
        """The recipes of the network and of its refiner. What has none is not trained."""
        parts = [name for name in self.only or () if name != REFINER]
        if self.task != "detect" or (parts and parts == self.only):
            return self, None
        refiner = Recipe(REFINER, self.steps, self.batch, self.lr, self.seed, self.tile, start=self.start)
        if parts or not self.only:
            return replace(self, only=parts or None), replace(refiner, steps=-(-self.steps // REFINER_STEPS))
        if not self.start:
            raise InputError(f"--only {REFINER} needs --from, the detector to give it to")
        return None, refiner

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
        if self.start:  # layers whose shape differs, as with other classes or another convolution, start anew
            own, trained = network.state_dict(), models.load(self.start).state_dict()
            fitting = {name: value for name, value in trained.items() if name in own and own[name].shape == value.shape}
            network.load_state_dict(fitting, strict=False)
        if self.only:
            network.requires_grad_(False)
            parts = {name: module for name, module in network.named_modules() if name and [*module.parameters()]}
            for name in self.only:
                if name not in parts:
                    known = ", ".join([name for name in parts if "." not in name] + [REFINER] * (self.task == "detect"))
                    raise InputError(f"{self.architecture} has no part called {name!r}: choose from {known}")
                parts[name].requires_grad_(True)
        return network
