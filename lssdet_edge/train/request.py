"""What a user asks of a training run, and the recipe that follows once the defaults are filled in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from lssdet_edge.architectures import ALIASES, REFINER, TASK_OF, TILE_MULTIPLE
from lssdet_edge.bundle import Bundle, Manifest
from lssdet_edge.errors import InputError
from lssdet_edge.limits import check_choice, check_ranges
from lssdet_edge.train import distributed
from lssdet_edge.train.checkpoint import stored_settings
from lssdet_edge.train.recipe import Recipe
from lssdet_edge.train.tasks import TASKS

FINE_TUNING = 0.25  # of the steps and the rate of a run from scratch
STEPS_AN_IMAGE = 30  # of fine-tuning a detector, which a small set cuts short
FEWEST_STEPS = 600


@dataclass(frozen=True)
class TrainingRequest:
    """The arguments of `train_model` that shape the run. None leaves one open."""

    model: str | None = None
    start: str | None = None
    teacher: str | None = None
    only: list[str] | None = None
    without: list[str] | None = None
    options: dict[str, str] | None = None  # DS-CNN's
    particles: int | None = None  # of QPSO, which then stands for backpropagation
    pixel_size: float | None = None
    steps: int | None = None
    batch: int | None = None
    lr: float | None = None
    seed: int = 0
    tile: int | None = None

    def recipe(self, start: Manifest | None) -> Recipe:
        """What is left open comes from the model to fine-tune, and then from the task."""
        check_choice("model", self.model, (*TASK_OF, *ALIASES))
        check_ranges(**{name: getattr(self, name) for name in ("particles", "pixel_size", "steps", "batch", "lr")})
        check_ranges(seed=self.seed, tile=self.tile)
        architecture = self._architecture(start)
        task = TASKS[TASK_OF[architecture]]
        share = FINE_TUNING if start else 1
        recipe = Recipe(
            architecture,
            steps=self.steps or int(task.steps * share),
            batch=self.batch or task.batch,
            lr=self.lr or task.lr * share,
            seed=self.seed,
            tile=self.tile or (start or task).tile,
            without=tuple(self.without or (start.without if start else ())),
            options=(start.options if start else {}) | (self.options or {}) or None,
            start=self.start,
            only=self.only,
            particles=self.particles,
            teacher=self.teacher,
        )
        _check(recipe)
        return recipe

    def fine_tuning(self, recipe: Recipe, images: int, checkpoint: Path) -> Recipe:
        """A detector's recipe for so many images.

        A run that was begun keeps its length and its layers, whatever the defaults and the shipped models are now.
        """
        stored = distributed.read_at_first(checkpoint)
        if stored is None:
            return replace(recipe, steps=self.steps or min(recipe.steps, max(STEPS_AN_IMAGE * images, FEWEST_STEPS)))
        begun = stored_settings(checkpoint, stored)
        if begun["architecture"] != recipe.architecture or self.only == [REFINER]:
            return recipe
        return replace(recipe, steps=self.steps or begun["steps"], without=tuple(self.without or begun["without"]))

    def as_begun(self, recipe: Recipe, checkpoint: Path) -> Recipe:
        """A segmenter's recipe, with the layers and the tile of a run that was begun from an earlier shipped model."""
        stored = distributed.read_at_first(checkpoint)
        if stored is None or not recipe.of_shipped_models():
            return recipe
        begun = stored_settings(checkpoint, stored)
        options = (begun.get("options") or {}) | (self.options or {})
        return replace(recipe, options=options or None, tile=self.tile or begun["tile"])

    def _architecture(self, start: Manifest | None) -> str:
        if self.model:
            architecture = ALIASES.get(self.model, self.model)
            if start and start.architecture != architecture:
                raise InputError(f"{self.start} is a {start.architecture}, so its weights do not fit a {architecture}")
            return architecture
        if start:
            return start.architecture
        return "dscnn-slim" if self.particles or self.pixel_size or self.options else "lssdet-edge"


def _check(recipe: Recipe) -> None:
    if recipe.task == "detect" and recipe.tile % TILE_MULTIPLE:
        raise InputError(f"--tile must be a multiple of {TILE_MULTIPLE}, not {recipe.tile}")
    if recipe.task == "detect" and recipe.particles:
        raise InputError("--optimizer qpso is for sonar models, such as dscnn-slim")
    if recipe.teacher and {recipe.task, Bundle.open(recipe.teacher).manifest.task} != {"detect"}:
        raise InputError("--teacher is for ships: the model and its teacher must both be detectors")
    if recipe.particles and distributed.size() > 1:
        raise InputError("--optimizer qpso runs in one process, and not under torchrun")
