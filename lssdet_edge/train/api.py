"""`train_model`: from labelled images to a bundle."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from lssdet_edge import models
from lssdet_edge.architectures import REFINER
from lssdet_edge.bundle import Bundle, Manifest
from lssdet_edge.errors import InputError
from lssdet_edge.export.package import make_bundle
from lssdet_edge.files import check_writable
from lssdet_edge.limits import check_choice, check_ranges
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.train import distributed
from lssdet_edge.train.loop import CHECKPOINT, train
from lssdet_edge.train.parts import Parts, load_parts
from lssdet_edge.train.recipe import Recipe
from lssdet_edge.train.request import TrainingRequest

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def train_model(
    data: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    loose: PathLike | Sequence[PathLike] = (),
    val: PathLike | None = None,
    model: str | None = None,
    start: PathLike | None = None,
    teacher: PathLike | None = None,
    only: str | Sequence[str] | None = None,
    without: str | Sequence[str] | None = None,
    pooling: str | None = None,
    convolution: str | None = None,
    optimizer: str = "backprop",
    particles: int = 16,
    pixel_size: float | None = None,
    steps: int | None = None,
    batch: int | None = None,
    lr: float | None = None,
    conf: float | None = None,
    seed: int = 0,
    tile: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    unit: str | None = None,
    notify: Callable[[str], None] = log.info,
) -> Bundle | None:
    """Trains a model and makes its bundle. The same call resumes a run that was stopped. It needs the `train` extra.

    docs/training.md has the label formats and the defaults.

    Args:
        data: One or more labelled sets whose labels are exact.
        output: The folder for the checkpoint, the curves and the bundle.
        loose: Sets of ships whose boxes are drawn roughly, or which miss some ships.
        val: Labels to validate on. By default it is each set's val part, or a tenth of its images.
        model: The architecture: "lssdet-edge", "lssdet", "dscnn-slim", "dscnn" or "unet".
        start: A trained model to fine-tune, as `--from` on the command line.
        teacher: A trained detector to imitate.
        only: The parts of the network to train, such as "refiner".
        without: The parts to leave out of the network.
        pooling: DS-CNN's: "ms", "max" or "mean".
        convolution: DS-CNN's: "separable", "dilated" or "plain".
        optimizer: "backprop" or, for sonar, "qpso".
        particles: The size of QPSO's swarm.
        pixel_size: The side in metres of a pixel of the training images. Inputs are then resampled to suit the model.
        steps: The number of training steps.
        batch: The pixels of one step, counted in crops of 192 px.
        lr: The peak learning rate.
        conf: The model's threshold. By default the validation images choose it.
        seed: The seed of all random choices.
        tile: The side of the tiles that the model will run on.
        device: "cpu", "cuda" or "cuda:N". By default it is a GPU if there is one.
        threads: CPU threads, or None for every core.
        unit: What the images' values are, where they do not show it.
        notify: Is given a line of progress.

    Returns:
        The bundle, which serves wherever a model's path does. Its `manifest` has the validation figures. Under
        torchrun, only the first process has one, and the others get None.

    Raises:
        InputError: The labels, an image or an argument cannot be used, or the run diverged.
        ModelError: The folder holds another run's checkpoint, or `start` or `teacher` cannot be opened.
        OutputError: The folder cannot be written.
    """
    check_choice("optimizer", optimizer, ("backprop", "qpso"))
    check_ranges(conf=conf, threads=threads)
    options = {"pooling": pooling, "convolution": convolution}
    request = TrainingRequest(
        model=model,
        start=os.fspath(start) if start else None,
        teacher=os.fspath(teacher) if teacher else None,
        only=_listed(only) or None,
        without=_listed(without) or None,
        options={name: value for name, value in options.items() if value},
        particles=particles if optimizer == "qpso" else None,
        pixel_size=pixel_size,
        steps=steps,
        batch=batch,
        lr=lr,
        seed=seed,
        tile=tile,
    )
    origin = Bundle.open(request.start).manifest if request.start else None
    recipe = request.recipe(origin)
    chosen_device = _device(device)
    folder = Path(output)
    check_writable(folder / CHECKPOINT)
    tell = notify if distributed.rank() == 0 else log.debug

    exact_sets, loose_sets = ([Path(each) for each in _listed(sets)] for sets in (data, loose))
    parts = load_parts(exact_sets, loose_sets, Path(val) if val else None, unit, recipe.task)
    if origin and request.only == [REFINER]:  # its network stays, and so do its classes
        parts = parts.numbered_like(origin.classes)
    images = len(parts.training.samples)
    where = f"{chosen_device}, {distributed.size()} processes" if distributed.size() > 1 else chosen_device
    tell(
        f"{parts.training.source}: training on {images} images, validating on {len(parts.validation.samples)} ({where})"
    )

    with _tuned(threads):
        with distributed.joined(chosen_device) as own_device:
            if origin and recipe.task == "detect":
                recipe = request.fine_tuning(recipe, images, folder / CHECKPOINT)
            elif origin:
                recipe = request.as_begun(recipe, folder / CHECKPOINT)
            network, refiner = _networks(recipe, parts, folder, own_device, tell)
        if distributed.rank():
            return None
        tell("Making the bundle")
        draft = _draft(recipe, request, origin, parts.training.classes)
        is_trained = request.only != [REFINER]
        make_bundle(network, draft, *parts, folder / "model", refiner, conf, calibrate=is_trained)
    return Bundle.open(folder / "model")


def _networks(
    recipe: Recipe, parts: Parts, folder: Path, device: torch.device, tell: Callable[[str], None]
) -> tuple[TileNetwork, TileNetwork | None]:
    """The network and its refiner, each trained or else as the model to fine-tune has it."""
    stages = recipe.stages()
    if stages.network:
        network = train(stages.network, *parts, folder, device)
    else:
        assert recipe.start
        network = models.load(recipe.start)
    refiner = models.load_refiner(recipe.start) if recipe.start else None
    exact = Parts(*(part.exact_only() for part in parts))  # only they say where a ship's edges are
    if stages.refiner and all(any(len(sample.xyxy) for sample in part.samples) for part in exact):
        tell("Training the refiner")
        refiner = train(stages.refiner, *exact, folder / REFINER, device)
    elif not stages.network:
        raise InputError("the refiner learns from exact labels alone, and there are none")
    return network, refiner


def _draft(recipe: Recipe, request: TrainingRequest, origin: Manifest | None, classes: list[str]) -> Manifest:
    """The manifest, less what making the bundle finds out."""
    if origin and request.only == [REFINER]:
        return replace(origin, tile=recipe.tile, pixel_size=request.pixel_size or origin.pixel_size)
    # A label format with no names numbers its classes, and masks have none.
    is_nameless = classes[0].isdecimal() or recipe.task == "segment"
    if origin and len(classes) == len(origin.classes) == 1 and is_nameless:
        classes = origin.classes
    # A detector that was tuned to one sensor's pixels runs on them as they are, unless it is told their size.
    inherited = origin.pixel_size if origin and recipe.task == "segment" else None
    return Manifest(
        recipe.architecture,
        classes,
        recipe.tile,
        threshold=0.5,
        without=list(recipe.without),
        task=recipe.task,
        options=recipe.options or {},
        pixel_size=request.pixel_size or inherited,
        terms=f"fine-tuned from {origin.terms}" if origin and origin.terms else None,
    )


def _listed(values: PathLike | Sequence[PathLike] | None) -> list[str]:
    if isinstance(values, str | os.PathLike):
        return [os.fspath(values)]
    return [os.fspath(value) for value in values or ()]


def _device(name: str | None) -> torch.device:
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(known) > 1:
        known.insert(0, "cuda")
    if name not in (None, *known):
        raise InputError(f"there is no device {name} here: choose from {', '.join(known)}")
    return torch.device(name or known[0])


@contextmanager
def _tuned(threads: int | None) -> Iterator[None]:
    """PyTorch's settings for a run, which are the whole process's and so are put back."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    torch.set_flush_denormal(True)  # gradients of confident cells sink to denormals, which CPUs are slow at
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
