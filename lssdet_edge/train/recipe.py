"""The settings of a training run, and the network that it starts from."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import torch

from lssdet_edge import models
from lssdet_edge.bundle import WEIGHTS, Bundle
from lssdet_edge.errors import InputError
from lssdet_edge.models.base import TileNetwork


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

    def settings(self) -> dict[str, Any]:
        """What must be the same for a run to resume."""
        start = self.start and Bundle.open(self.start).checksums[WEIGHTS][:12]
        return asdict(self) | {"without": sorted(self.without), "start": start}

    def network(self, classes: int) -> TileNetwork:
        """Only the parameters to train require a gradient."""
        torch.manual_seed(self.seed)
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
                    known = ", ".join(name for name in parts if "." not in name)
                    raise InputError(f"{self.architecture} has no part called {name!r}: choose from {known}")
                parts[name].requires_grad_(True)
        return network
