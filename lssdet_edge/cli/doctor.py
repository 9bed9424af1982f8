"""`lssdet doctor`."""

from __future__ import annotations

import importlib.util
import itertools
import json
import platform
from argparse import Namespace
from importlib import metadata
from typing import Any

from lssdet_edge import __version__, backends
from lssdet_edge.backends.base import cores
from lssdet_edge.bundle import Bundle, shipped
from lssdet_edge.errors import BackendError, ModelError

NEEDED = ("numpy", "openvino", "onnxruntime", "rasterio", "shapely", "basemap-data-hires", "pyxtf", "bluerobotics-ping")
OPTIONAL = ("cupy-cuda12x", "cupy-cuda13x", "tensorrt", "tensorrt-rtx", "onnx", "torch", "ray")


def run(args: Namespace) -> int:
    versions = _versions()
    lacks = {name: kind.missing() for name, kind in backends.BACKENDS.items()}
    usable = [name for name, lack in lacks.items() if not lack]
    models = {name: _examine(name, usable) for name in args.models or shipped()}
    healthy = all(versions[name] for name in NEEDED) and all(model["ok"] for model in models.values())
    if args.json:
        print(json.dumps({"ok": healthy, "versions": versions, "unavailable": lacks, "models": models}))
        return int(not healthy)

    print("Versions")
    for name, version in versions.items():
        print(f"  {name:<22}{version or 'not installed'}")
    print("Back ends, fastest first")
    for name, lack in lacks.items():
        print(f"  {name:<22}{f'not available: {lack}' if lack else 'available'}")
    for name, model in models.items():
        print(f"{name}{': refused: ' + model['refused'] if 'refused' in model else ', on its golden tile'}")
        for runner, result in model.get("golden", {}).items():
            print(f"  {runner:<22}{result}")
    print("All is well." if healthy else "Something above is wrong.")
    return int(not healthy)


def _versions() -> dict[str, str | None]:
    def installed(name: str) -> str | None:
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            return None

    return {
        "lssdet-edge": __version__,
        "CUDA kernels": "built" if importlib.util.find_spec("lssdet_edge._C") else None,
        "Python": platform.python_version(),
        "machine": f"{platform.system()} {platform.machine()}, {cores()} cores",
    } | {name: installed(name) for name in (*NEEDED, *OPTIONAL)}


def _examine(model: str, usable: list[str]) -> dict[str, Any]:
    """Every file's checksum, and then every graph on every back end that can run it."""
    golden = {}
    try:
        bundle = Bundle.open(model)
        for file in bundle.checksums:
            bundle.read(file)
        for (part, suffix), name in itertools.product(((bundle, ""), (bundle.for_chips(), " chips")), usable):
            for precision, file in backends.BACKENDS[name].files.items():
                try:
                    if file in part.checksums and (part is bundle or name == backends.OpenVino.name):
                        backends.load(part, name, precision)
                        golden[f"{name} {precision}{suffix}"] = "passes"
                except BackendError as error:
                    fault = str(error).removeprefix(f"{bundle.folder}: {name} {precision} ")
                    golden[f"{name} {precision}{suffix}"] = fault
    except ModelError as error:
        return {"ok": False, "refused": str(error)}
    return {"ok": set(golden.values()) == {"passes"}, "golden": golden}
