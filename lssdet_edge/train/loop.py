"""The training loop."""

from __future__ import annotations

import copy
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from lssdet_edge import models
from lssdet_edge.errors import InputError
from lssdet_edge.models.base import DetectionNetwork
from lssdet_edge.train.batches import Batches
from lssdet_edge.train.checkpoint import State
from lssdet_edge.train.curves import draw_curves
from lssdet_edge.train.labels import Dataset
from lssdet_edge.train.loss import detection_loss
from lssdet_edge.train.optim import make_optimisers, schedule
from lssdet_edge.train.scoring import on_arrays, score

CHECKPOINT = "checkpoint.safetensors"
SAVE_SECONDS = 30
LOG_STEPS = 100
VALIDATIONS = 12
# A batch of a few large tiles has statistics far from the running ones, so the run ends as it will be used.
FROZEN_NORM_FROM = 0.85


@dataclass(frozen=True)
class Recipe:
    architecture: str
    steps: int
    batch: int
    lr: float
    seed: int
    tile: int
    without: tuple[str, ...] = ()


def train(recipe: Recipe, data: Dataset, validation: Dataset, folder: Path, device: torch.device) -> DetectionNetwork:
    """Trains, or goes on from the checkpoint in `folder`. Returns the network that scored best on `validation`."""
    torch.manual_seed(recipe.seed)
    live = models.build(recipe.architecture, len(data.classes), recipe.without)
    live.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average, best = copy.deepcopy(live).eval(), copy.deepcopy(live).eval()
    settings = asdict(recipe) | {"without": sorted(recipe.without), "data": data.fingerprint()}
    networks = nn.ModuleDict({"live": live, "average": average, "best": best})
    state = State(settings, networks, make_optimisers(live, recipe.lr))
    checkpoint = folder / CHECKPOINT
    if checkpoint.exists():
        state.resume(checkpoint)

    # Read once and now, so that a bad image stops the run before its first step.
    held_out = [replace(sample, image=sample.pixels()) for sample in validation.samples]
    batches = torch.utils.data.DataLoader(
        Batches(data.samples, recipe.batch, recipe.seed),
        batch_size=None,
        sampler=range(state.step, recipe.steps),
        num_workers=min(torch.get_num_threads(), 12) if device.type == "cuda" else 0,
        pin_memory=device.type == "cuda",
    )
    live_tensors, average_tensors = _float_state(live), _float_state(average)
    losses: list[Tensor] = []
    saved = time.monotonic()
    status: dict[str, str] = {}
    with tqdm(batches, initial=state.step, total=recipe.steps, unit="step", mininterval=1, smoothing=0.02) as bar:
        for tiles, targets in bar:
            losses.append(_step(live, state, recipe, tiles.to(device), targets.to(device)))
            state.step += 1
            torch._foreach_lerp_(average_tensors, live_tensors, max(10 / (state.step + 10), 1e-3))

            last = state.step == recipe.steps
            validate = last or state.step % (LOG_STEPS * max(recipe.steps // VALIDATIONS // LOG_STEPS, 1)) == 0
            if validate or state.step % LOG_STEPS == 0:
                row = _summary(losses, state.step)
                losses.clear()
                if validate:
                    coco = score(on_arrays(average), held_out, recipe.tile).coco
                    row |= {name: coco[name] or 0.0 for name in ("AP", "AP50", "AP75")}
                    if row["AP"] >= max((past.get("AP", 0) for past in state.history), default=0):
                        best.load_state_dict(average.state_dict())
                state.history.append(row)
                status |= {name: f"{value:.3g}" for name, value in row.items() if name != "step"}
                bar.set_postfix(status, refresh=False)
            if validate:
                draw_curves(state.history, folder / "curves.png")
            if validate or time.monotonic() - saved > SAVE_SECONDS:
                state.save(checkpoint)
                saved = time.monotonic()
    return best.cpu()


def _step(network: DetectionNetwork, state: State, recipe: Recipe, tiles: Tensor, targets: Tensor) -> Tensor:
    frozen = state.step >= FROZEN_NORM_FROM * recipe.steps
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.training = not frozen
    boxes, scores = network(tiles)
    parts = detection_loss(boxes, scores, *network.cells(tiles.shape[-1], tiles.device), targets)
    network.zero_grad()
    (parts[0] + parts[1]).backward()
    nn.utils.clip_grad_norm_(network.parameters(), 10.0, foreach=True)
    for optimiser in state.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = recipe.lr * schedule(state.step, recipe.steps)
        optimiser.step()
    return torch.stack(parts).detach()


def _summary(losses: list[Tensor], step: int) -> dict[str, float]:
    mean = torch.stack(losses).mean(0)
    if not mean.isfinite().all():
        raise InputError(f"training diverged by step {step}: start again in another folder with a lower --lr")
    return {"step": step, "score loss": float(mean[0]), "box loss": float(mean[1])}


def _float_state(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if value.is_floating_point()]
