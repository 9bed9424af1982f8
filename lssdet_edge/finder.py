"""What `Detector` and `Segmenter` share: a loaded model, its limits, and working through many sources."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, ClassVar, Generic, TypeVar

from lssdet_edge.backends.base import Network
from lssdet_edge.backends.cpu import cores
from lssdet_edge.errors import BackendError, InputError, LssDetError, ModelError
from lssdet_edge.imaging.scene import Source
from lssdet_edge.jobs.side_by_side import in_groups, side_by_side
from lssdet_edge.model import BundledModel, Model, Runtime

Self = TypeVar("Self", bound="Finder[Any]")
Result = TypeVar("Result")

LEAST_MB = 128
MB_A_THREAD = 64
USERS = {
    "detect": "ships in SAR: use `lssdet detect` or Detector",
    "segment": "side-scan sonar: use `lssdet segment` or Segmenter",
}


class Finder(Generic[Result]):
    """Finds targets with one model. It is a context manager, and threads may share it.

    Attributes:
        names: The model's classes.
        conf: The lowest score that is reported.
        tile: The side of the network's tile, in pixels.
        backend: The back end that was chosen.
        precision: The precision that was chosen.
        threads: The number of threads that run the network.
    """

    task: ClassVar[str]

    def __init__(
        self,
        model: str | os.PathLike[str],
        backend: str,
        conf: float | None,
        precision: str,
        threads: int | None,
        memory_mb: int | None,
        throughput: bool = False,
    ):
        if conf is not None and not 0 < conf <= 1:
            raise InputError(f"conf must be above 0 and at most 1, not {conf}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        if memory_mb is not None and memory_mb < LEAST_MB:
            raise InputError(f"memory_mb must be {LEAST_MB} or more, not {memory_mb}")
        self.memory_mb = memory_mb
        self.threads = threads or cores()
        if memory_mb:
            self.threads = min(self.threads, memory_mb // MB_A_THREAD)

        opened = self.open_model(model)
        self.manifest = opened.manifest
        if self.manifest.task != self.task:
            raise ModelError(f"{model}: is a model for {USERS.get(self.manifest.task, self.manifest.task)}")
        opened.load(Runtime(backend, precision, self.threads, throughput))
        self._model: Model | None = opened
        self.backend = opened.backend
        self.precision = opened.precision
        self.names = self.manifest.classes
        self.tile = self.manifest.tile
        self.conf = self.manifest.threshold if conf is None else conf

    @staticmethod
    def open_model(name: str | os.PathLike[str]) -> Model:
        """The model that a shipped name or a path stands for, not loaded yet."""
        return BundledModel(name)

    @property
    def model(self) -> Model:
        """The loaded model."""
        model = self._model
        if model is None:
            raise BackendError(f"this {type(self).__name__} is closed")
        return model

    @property
    def network(self) -> Network:
        """The model's network, on its back end."""
        return self.model.network

    def __call__(self, source: Source, unit: str | None = None) -> Result:
        """Finds the targets in one source."""
        raise NotImplementedError

    def each(self, sources: Iterable[Source], **options: Any) -> Iterator[Result]:
        """Works through many sources, with all cores busy.

        Args:
            sources: Paths or arrays. They are taken as they are needed, so there may be no end to them.
            **options: Those of a call, such as `unit`, for every source.

        Yields:
            The result of each source, in their order.

        Raises:
            InputError: A source cannot be read. It is raised in that source's turn.
        """
        if isinstance(sources, str | os.PathLike):
            raise InputError(f"each takes a list of sources, and {sources} is one")
        groups = in_groups(sources, self.threads)
        with closing(side_by_side(functools.partial(self.attempts, **options), groups, self.threads)) as calls:
            for call in calls:
                for result in call():
                    if isinstance(result, LssDetError):
                        raise result
                    yield result

    def attempts(self, sources: Sequence[Source], **options: Any) -> list[Result | LssDetError]:
        """The result of each of a few sources, or its error, so that the others go on."""
        results: list[Result | LssDetError] = []
        for source in sources:
            try:
                results.append(self(source, **options))
            except LssDetError as error:
                results.append(error)
        return results

    def close(self) -> None:
        """Frees the model."""
        self._model = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
