"""Gives the wrecks and aircraft of SeabedObjects-KLSG and of SCTD's training part model-labelled masks.

    python -m scripts.label_wrecks DATA OUTPUT

A small classifier on DINOv2's patch features learns from the pictures that have boxes and from the empty seabed,
and then labels every picture. It needs `pip install transformers`, and downloads facebook/dinov2-small.
"""

from __future__ import annotations

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm
from transformers import AutoModel

from lssdet_edge.datasets.sonar_boxes import ellipse_in
from lssdet_edge.imaging.strips import paint
from scripts.wreck_pictures import Picture, seabeds, wrecks

PATCH = 14  # px
PATCHES = 330  # about how many a picture is resized to
MEAN, DEVIATION = 0.45, 0.225
SHADOW = 0.35  # of the level of the seabed around a wreck
STEPS = 1500


@torch.no_grad()
def describe(encoder: nn.Module, image: np.ndarray, patches: int) -> Tensor:
    """Features (rows, columns, 768): those of the last layer and of a middle one."""
    rows, columns = (max(2, round(side * (patches / image.size) ** 0.5)) for side in image.shape)
    low, high = np.quantile(image, [0.002, 0.998])
    grey = torch.from_numpy((image - low) / max(high - low, 1)).float().clamp(0, 1)[None, None]
    grey = F.interpolate(grey, (rows * PATCH, columns * PATCH), mode="bilinear", antialias=True)
    layers = encoder(((grey - MEAN) / DEVIATION).expand(1, 3, -1, -1), output_hidden_states=True).hidden_states
    features = [F.layer_norm(layers[index][0, 1:], (384,)) for index in (8, 12)]
    return torch.cat(features, 1).reshape(rows, columns, -1)


def filled(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    inside = np.zeros(shape, bool)
    for x1, y1, x2, y2 in boxes.clip(0).round().astype(int):
        inside[y1:y2, x1:x2] = True
    return inside


def ellipses(picture: Picture) -> np.ndarray:
    blobs = [ellipse_in(picture.image, box) for box in picture.boxes]
    return paint(blobs, 0, 0, *picture.image.shape, bool).values


def in_shadow(image: np.ndarray, target: np.ndarray) -> np.ndarray:
    seabed = np.quantile(image if target.all() else image[~target], 0.6)
    return cv2.GaussianBlur(image, (0, 0), max(image.shape) / 250) < SHADOW * seabed


def labels_of(picture: Picture, grid: tuple[int, ...]) -> Tensor:
    """1 for a patch that is lit and in a box's ellipse, 0 outside every box, and NaN for the rest."""

    def share(mask: np.ndarray) -> Tensor:
        return torch.from_numpy(cv2.resize(mask.astype(np.float32), grid[1::-1], interpolation=cv2.INTER_AREA))

    inside = filled(picture.boxes, picture.image.shape)
    shadow = share(in_shadow(picture.image, inside))
    core = share(ellipses(picture)) > 0.9
    labels = torch.zeros(grid[:2]).masked_fill(share(inside) > 0.2, torch.nan)
    labels[~core & (shadow > 0.8)] = 0
    labels[core & (shadow < 0.6)] = 1
    return labels


def fit(features: Tensor, labels: Tensor) -> nn.Module:
    torch.manual_seed(0)
    probe = nn.Sequential(nn.Dropout(0.3), nn.Linear(features.shape[1], 1), nn.Flatten(-2))
    optimiser = torch.optim.AdamW(probe.parameters(), 2e-3, weight_decay=0.1)
    rates = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, STEPS)
    for batch in torch.randint(len(labels), (STEPS, 512)):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(probe(features[batch]), labels[batch]).backward()
        optimiser.step()
        rates.step()
    return probe.eval()


def main_regions(mask: np.ndarray) -> np.ndarray:
    """The largest region, and any of at least a third of its area, with holes filled."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(map(cv2.contourArea, outlines), default=0)
    kept = [outline for outline in outlines if cv2.contourArea(outline) >= largest / 3]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), kept, -1, 1, cv2.FILLED) > 0


@torch.no_grad()
def mask_of(probe: nn.Module, features: Tensor, picture: Picture) -> np.ndarray:
    """What the classifier marks, less the shadow at its edge. A box in which it marks little gets its ellipse."""
    shape = picture.image.shape
    odds = cv2.resize(cv2.GaussianBlur(probe(features).numpy(), (0, 0), 0.5), shape[::-1], None, 0, 0, cv2.INTER_CUBIC)
    marked = odds > 0
    reach = int(marked.sum() ** 0.5 / 5) * 2 + 1
    lit = (marked & ~in_shadow(picture.image, marked)).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))
    marked &= cv2.morphologyEx(lit, cv2.MORPH_CLOSE, disc) > 0
    if not len(picture.boxes):
        return main_regions(marked)
    mask = np.zeros(shape, bool)
    for box in picture.boxes:
        ellipse = ellipses(picture._replace(boxes=box[None]))
        own = main_regions(marked & filled(box[None], shape))
        mask |= own if own.sum() > 0.3 * ellipse.sum() else ellipse
    return mask


def main(data: Path, output: Path) -> None:
    encoder = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    targets = wrecks(data)
    empty = [picture for picture in seabeds(data)[::5] if not picture.is_held_out]
    features = {picture.name: describe(encoder, picture.image, PATCHES) for picture in tqdm(targets)}
    features |= {picture.name: describe(encoder, picture.image, PATCHES // 4) for picture in empty}

    boxed = [picture for picture in targets if len(picture.boxes) and not picture.is_held_out]
    x = torch.cat([features[picture.name].flatten(0, 1) for picture in boxed + empty])
    y = torch.cat([labels_of(picture, features[picture.name].shape).flatten() for picture in boxed + empty])
    probe = fit(x[y.isfinite()], y[y.isfinite()])

    output.mkdir(parents=True, exist_ok=True)
    for picture in targets:
        mask = mask_of(probe, features[picture.name], picture)
        cv2.imwrite(str(output / f"{picture.name}.png"), mask * np.uint8(255))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
