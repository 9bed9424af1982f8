"""The networks. This package is their only description: every export is derived from it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from lssdet_edge.bundle import WEIGHTS, Bundle
from lssdet_edge.errors import InputError
from lssdet_edge.models.base import DetectionNetwork
from lssdet_edge.models.edge import LssDetEdge
from lssdet_edge.models.lssdet import LssDet

SWITCHES = ("csat", "l-pafpn", "focus")


def build(architecture: str, classes: int = 1, without: Sequence[str] = ()) -> DetectionNetwork:
    """An untrained network. `without` names the additions of the paper's Table 7 to leave out of `lssdet`."""
    if architecture == "lssdet" and set(without) <= set(SWITCHES):
        return LssDet(classes, *(switch not in without for switch in SWITCHES))
    if architecture not in ("lssdet", "lssdet-edge"):
        raise InputError(f"no architecture is called {architecture!r}: choose lssdet-edge or lssdet")
    if without:
        raise InputError(
            f"{architecture} cannot go without {', '.join(without)}: lssdet can drop {', '.join(SWITCHES)}"
        )
    return LssDetEdge(classes)


def load(model: str | os.PathLike[str]) -> DetectionNetwork:
    """The trained network of a shipped name or a bundle, ready for inference."""
    import safetensors.torch  # benchmarks/gpu_check.sh builds networks on machines that lack it

    bundle = Bundle.open(model)
    network = build(bundle.manifest.architecture, len(bundle.manifest.classes), bundle.manifest.without)
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network.eval()
