"""What `Detector` and `Segmenter` share: a bundle, loaded on a back end."""

from __future__ import annotations

import os
from typing import ClassVar, TypeVar

from lssdet_edge import backends
from lssdet_edge.bundle import Bundle
from lssdet_edge.errors import BackendError, InputError, ModelError
from lssdet_edge.runtime.tiling import Network

Self = TypeVar("Self", bound="LoadedModel")

USERS = {
    "detect": "ships in SAR: use `lssdet detect` or Detector",
    "segment": "side-scan sonar: use `lssdet segment` or Segmenter",
}


class LoadedModel:
    task: ClassVar[str]

    def __init__(
        self, model: str | os.PathLike[str], backend: str, conf: float | None, precision: str, threads: int | None
    ):
        if conf is not None and not 0 < conf <= 1:
            raise InputError(f"conf must be above 0 and at most 1, not {conf}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        bundle = Bundle.open(model)
        self.manifest = bundle.manifest
        if self.manifest.task != self.task:
            raise ModelError(f"{model}: is a model for {USERS.get(self.manifest.task, self.manifest.task)}")
        self.names, self.tile = self.manifest.classes, self.manifest.tile
        self.conf = self.manifest.threshold if conf is None else conf
        network = backends.load(bundle, backend, precision, threads)
        self.backend, self.precision = network.name, network.precision
        self._network: Network | None = network

    @property
    def network(self) -> Network:
        if (network := self._network) is None:
            raise BackendError(f"this {type(self).__name__} is closed")
        return network

    def close(self) -> None:
        self._network = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
