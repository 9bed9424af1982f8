"""`lssdet train`."""

from __future__ import annotations

from argparse import Namespace

import torch

from lssdet_edge.bundle import Manifest
from lssdet_edge.cli import say
from lssdet_edge.errors import InputError
from lssdet_edge.export.package import make_bundle
from lssdet_edge.files import check_writable
from lssdet_edge.models.base import TILE_MULTIPLE
from lssdet_edge.train import labels
from lssdet_edge.train.loop import CHECKPOINT, Recipe, train


def run(args: Namespace) -> int:
    if args.tile % TILE_MULTIPLE:
        raise InputError(f"--tile must be a multiple of {TILE_MULTIPLE}, not {args.tile}")
    device = _device(args.device)
    check_writable(args.output / CHECKPOINT)
    torch.set_flush_denormal(True)  # gradients of confident cells sink to denormals, which CPUs are slow at
    if args.threads:
        torch.set_num_threads(args.threads)

    data = labels.load(args.data, ("train",), args.unit)
    validation = (
        labels.load(args.val, ("val",), args.unit) if args.val else labels.load_part(args.data, "val", args.unit)
    )
    data, validation = (data, validation.numbered_like(data.classes)) if validation else data.split()
    for part in (data, validation):
        if not any(len(sample.xyxy) for sample in part.samples):
            raise InputError(f"{part.source}: has no labelled box")
    say(f"{data.source}: training on {len(data.samples)} images, validating on {len(validation.samples)} ({device})")

    recipe = Recipe(args.model, args.steps, args.batch, args.lr, args.seed, args.tile, tuple(args.without))
    network = train(recipe, data, validation, args.output, device)
    say("Making the bundle")
    draft = Manifest(args.model, data.classes, args.tile, threshold=0.5, without=args.without)
    manifest = make_bundle(network, draft, data, validation, args.output / "model")
    figures = manifest.validation.get("int8") or manifest.validation["fp32"]
    scores = f"validation AP {figures['AP']}, AP50 {figures['AP50']}"
    print(f"{args.output / 'model'}: {scores}, threshold {manifest.threshold}")
    return 0


def _device(name: str | None) -> torch.device:
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(known) > 1:
        known.insert(0, "cuda")
    if name not in (None, *known):
        raise InputError(f"there is no device {name} here: choose from {', '.join(known)}")
    return torch.device(name or known[0])
